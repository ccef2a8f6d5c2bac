"""`ticl bench`: the speed of the editors and of the kernels."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from ticl.cli.app import err, new_app, out
from ticl.cli.options import Device
from ticl.errors import TiclError
from ticl.evals.bench.cases import CASES, QUICK_CASE, find_cases

app = new_app()

_CASES_HELP = f"Any of {', '.join(CASES)}, their beginnings, or all. Default: all on CUDA, else {QUICK_CASE}."


@app.command()
def bench(
    cases: Annotated[list[str] | None, typer.Argument(help=_CASES_HELP)] = None,
    device: Device = None,
    steps: Annotated[int | None, typer.Option(min=2, help="Default: 20 on CUDA, else 3.")] = None,
    batch_size: Annotated[int | None, typer.Option(min=1, help="Of the -batch cases and kernels.")] = None,
    baseline: Annotated[bool, typer.Option(help="Also time float32 without kernels or graphs.")] = True,
    compiled: Annotated[bool, typer.Option("--compile", help="Use torch.compile, on CUDA.")] = False,
    kernels: Annotated[bool, typer.Option("--kernels", help="Time kernels against PyTorch instead.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of rows as JSON.")] = False,
) -> None:
    """Time the editors at true size on random weights. Downloads nothing."""
    find_cases(cases or ())
    if kernels and (cases or steps or compiled or not baseline):
        raise TiclError("--kernels takes only --device, --batch-size and --json")
    if kernels:
        from ticl.evals.bench.kernels import bench_kernels

        rows, cells = bench_kernels(device, batch_size), _kernel_cells
    else:
        from ticl.evals.bench.run import bench as run

        rows = run(
            cases or (), device, steps, batch_size, baseline, compiled, lambda name: err.print(f"{name}…")
        )
        cells = _case_cells
    out.print(json.dumps(rows, indent=2) if as_json else _markdown([cells(row) for row in rows]))
    if not (kernels or as_json):
        out.print(f"\n{rows[0]['device']}")
    failures = [f"{row['case']}: {row[key]}" for row in rows for key in row if key.endswith("error")]
    if failures:
        raise TiclError("; ".join(failures))


def _case_cells(row: dict[str, Any]) -> dict[str, Any]:
    fast, plain = row["ms_per_image_step"], row.get("baseline_ms_per_image_step")
    return {
        "case": row["case"],
        "batch": row.get("batch"),
        "ms/image-step": fast,
        "H100 target": row["h100_target"],
        "float32 eager": plain,
        "speed-up": fast and plain and plain / fast,
        "peak GB": row.get("peak_gb"),
        "first step s": row.get("first_step_seconds"),
        "graph": "yes" if row.get("graph") else "no",
        "photos/s": row.get("photos_per_second"),
    }


def _kernel_cells(row: dict[str, Any]) -> dict[str, Any]:
    fast, plain = row["kernel_ms"], row["definition_ms"]
    return {
        "op": row["op"],
        "input": f"{'×'.join(map(str, row['shape']))} {row['dtype']}",
        "definition ms": plain,
        "kernel ms": fast,
        "speed-up": fast and plain / fast,
    }


def _markdown(rows: Sequence[dict[str, Any]]) -> str:
    from ticl.tables import markdown_table

    def text(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.0f}" if value >= 100 else f"{value:.3g}"
        return "-" if value is None else str(value)

    return markdown_table(list(rows[0]), [[text(value) for value in row.values()] for row in rows]).rstrip()
