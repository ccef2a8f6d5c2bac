"""`ticl models`: list, fetch and convert published models."""

from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table

from ticl.catalogue.models import MODELS, find_model
from ticl.cli.app import new_app, out
from ticl.cli.options import Force, check_new_model
from ticl.files import cache_dir

app = new_app("List, fetch and convert the published models that ticl uses.", "models")

Names = Annotated[list[str], typer.Argument(help="Names from `ticl models`.")]


@app.callback(invoke_without_command=True, no_args_is_help=False)
def list_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_models()


@app.command("list")
def list_models() -> None:
    """Show each model's use, size and licence, and whether it is on this computer."""
    table = Table(box=None, pad_edge=False)
    for heading in ("name", "here", "size", "use", "licence"):
        table.add_column(heading, no_wrap=heading in ("name", "here", "size"))
    for model in MODELS.values():
        table.add_row(
            model.name, "yes" if model.is_cached() else "no", model.size, model.purpose, model.licence
        )
    out.print(table, soft_wrap=False)
    out.print(f"Files placed by hand go under {cache_dir() / 'models'}; see `ticl models where NAME`.")


@app.command()
def fetch(names: Names) -> None:
    """Download models now, to work offline later, and print their paths."""
    for model in [find_model(name) for name in names]:
        for path in model.fetch():
            out.print(str(path))


@app.command()
def where(names: Names) -> None:
    """Print each file's address, and where it is or belongs on this computer."""
    for model in [find_model(name) for name in names]:
        for file in model.files:
            path = file.cached()
            out.print(f"{file.url}\n  " + (f"is at {path}" if path else f"goes at {file.manual_path}"))


@app.command()
def convert(
    generator: Annotated[str, typer.Argument(help="A StyleGAN2 name or checkpoint, in any format.")],
    output: Annotated[Path, typer.Argument(help="The .safetensors file to write.")],
    force: Force = False,
) -> None:
    """Save only the generator of a StyleGAN2 checkpoint, as safetensors."""
    check_new_model(output, force, generator)
    import torch

    from ticl.generators.stylegan.loading import load_stylegan, save_stylegan

    network = load_stylegan(generator, torch.device("cpu"))
    save_stylegan(network, output, force=force)
    out.print(f"{output}: {network.resolution} px, {output.stat().st_size / 1e6:.1f} MB")
