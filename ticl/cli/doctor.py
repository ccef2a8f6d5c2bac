"""`ticl doctor`: what this computer gives ticl."""

import json
from typing import Annotated

import typer

from ticl.cli.app import new_app, out
from ticl.cli.options import Device

app = new_app()


@app.command()
def doctor(
    device: Device = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show the device, its precision, which kernels are active and which weights are cached."""
    from ticl.evals.doctor import diagnose

    found = diagnose(device)
    if as_json:
        out.print(json.dumps(vars(found), indent=2))
        return
    models = {name: "cached" if here else "not fetched" for name, here in found.models.items()}
    sections = {
        "compute": {"device": found.device, "precision": found.precision, "CUDA graphs": found.graphs},
        "kernels": found.kernels,
        "packages": found.packages,
        f"weights (own cache: {found.cache})": models,
    }
    for heading, lines in sections.items():
        out.print(heading)
        for name, state in lines.items():
            out.print(f"  {name:<19}{state}")
