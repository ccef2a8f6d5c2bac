"""`ticl-edit`, which is also `ticl edit`."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from ticl.cli.app import err, new_app, out, progress_bar, run
from ticl.cli.declared import with_options
from ticl.editing.methods import DEFAULT_METHOD, EDITOR_OPTIONS, METHODS, methods_able_to, methods_taking
from ticl.errors import TiclError
from ticl.options import FILES, LIGHT, SWEEPS, TUNING
from ticl.workflow.options import NEEDS, RUN_OPTIONS, read_options

if TYPE_CHECKING:
    from ticl.workflow.plan import RunPlan
    from ticl.workflow.sweep import Sweep

app = new_app()

_DECLARED = {**EDITOR_OPTIONS, **RUN_OPTIONS}


class _Grouped(TyperCommand):
    """Plain help that lists options under their headings."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {LIGHT: [], FILES: [], SWEEPS: [], TUNING: []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                groups.setdefault(getattr(parameter, "rich_help_panel", None) or FILES, []).append(record)
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def _option(group: str, metavar: str | None, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=group, show_default=False)


def _only(methods: list[str]) -> str:
    return f"Only for {' and '.join(methods)}"


def _heading(name: str) -> str:
    return _DECLARED[name].group or _only(
        methods_able_to(NEEDS[name]) if name in NEEDS else methods_taking(name)
    )


@app.command(cls=_Grouped, no_args_is_help=True, context_settings={"help_option_names": ["-h", "--help"]})
@with_options(_DECLARED, _heading)
def edit(
    inputs: Annotated[list[str] | None, typer.Argument(metavar="PHOTO", hidden=True)] = None,
    target: Annotated[str | None, _option(
        LIGHT, "TIME", "22:00, 10pm, 22h, sunrise, noon, golden hour, sunset, twilight, night.",
        "--target", "-t")] = None,
    output: Annotated[str | None, _option(
        FILES, "PATH", "A file or a folder. Default: photo_2200.jpg beside photo.jpg.",
        "--output", "-o")] = None,
    demo: Annotated[bool, _option(FILES, None, "Edit a sample photo, into this folder.", "--demo")] = False,
    as_json: Annotated[bool, _option(FILES, None, "Print a line of JSON per picture.", "--json")] = False,
    sweep: Annotated[str | None, _option(
        SWEEPS, "FROM-TO", "Such as 05:00-23:00, with -o day.mp4, day.gif, day.html or a folder.")] = None,
    method: Annotated[str | None, _option(
        TUNING, "NAME", f"{', '.join(METHODS)}. Default: {DEFAULT_METHOD}.")] = None,
    seeds: Annotated[str | None, _option(
        _only(methods_able_to("seeds")), "LIST", "Edit generated scenes: 3, 0-99, 1,5-7.")] = None,
    **given: Any,
) -> None:  # fmt: skip
    """Change the time of day in photos, folders of photos and videos.

    \b
      ticl-edit --target 22:00 photo.jpg
      ticl-edit --target sunset holiday/ -o evening/
      ticl-edit --target night clip.mp4
      ticl-edit --sweep 05:00-23:00 photo.jpg -o day.mp4
    """
    from ticl.sun import parse_target
    from ticl.workflow.parsing import parse_seeds, parse_span

    chosen = read_options({"method": method} | given)
    photos = _photos(inputs or [], demo)
    if sweep is not None:
        if (target, seeds) != (None, None):
            raise TiclError(f"--{'seeds' if target is None else 'target'} has no effect with --sweep")
        if len(photos) != 1 or Path(photos[0]).is_dir() or output is None:
            raise TiclError("--sweep takes one photo, and -o with a .mp4, .gif or .html file or a folder")
        span = parse_span(sweep)

        from ticl.workflow.sweep import run_sweep

        return _sweep(partial(run_sweep, Path(photos[0]), span, output, *chosen), as_json)
    if target is None and not demo:
        raise TiclError("say which time you want, like --target 22:00 or --target sunset")
    goal = parse_target("22:00" if target is None else target)
    drawn = [] if seeds is None else parse_seeds(seeds)

    from ticl.workflow.plan import plan_edits

    _edit(plan_edits(photos, drawn, goal, output or ("." if demo else None), *chosen), as_json)


def _photos(inputs: list[str], demo: bool) -> list[str]:
    if not demo:
        return inputs
    if inputs:
        raise TiclError("--demo edits a sample photo; leave it out to edit your own")
    from ticl.api import demo_photo

    return [str(demo_photo())]


@contextmanager
def _bars() -> Iterator[Callable[[str, int, int], None]]:
    """Bars appear at their first update, which leaves the screen to the download bars until then."""
    progress = progress_bar()
    tasks: dict[str, Any] = {}

    def update(name: str, done: int, total: int) -> None:
        if name not in tasks:
            tasks[name] = progress.add_task(name, total=total)
            progress.start()
        progress.update(tasks[name], completed=done, total=total)

    try:
        yield update
    finally:
        if tasks:
            progress.stop()


def _edit(plan: "RunPlan", as_json: bool) -> None:
    from ticl.workflow.run import run_plan

    if plan.earlier_edits:
        err.print(f"leaving out {len(plan.earlier_edits)} edited before, such as {plan.earlier_edits[0]}")
    counts: Counter[str] = Counter()
    with _bars() as update:

        def on_step(done: int, total: int) -> None:
            if len(plan.tasks) > 1:
                update("pictures", counts.total(), len(plan.tasks))
            update("steps", done, total)

        for outcome in run_plan(plan, on_step, partial(update, "frames")):
            counts[outcome.status] += 1
            if outcome.error:
                err.print(f"error: {outcome}")
            # Plain print, which the bars make room for.
            if as_json:
                print(json.dumps(outcome.record() | {"target": plan.target.label}), flush=True)
            elif not outcome.error:
                print(outcome, flush=True)
    if len(plan.tasks) > 1:
        err.print(", ".join(f"{count} {status}" for status, count in sorted(counts.items())))
    if counts["failed"]:
        raise typer.Exit(1)


def _sweep(start: Callable[..., "Sweep"], as_json: bool) -> None:
    with _bars() as update:
        done = start(on_step=partial(update, "steps"), on_frame=partial(update, "frames"))
    if as_json:
        out.print(json.dumps(vars(done), default=str))
    else:
        span = f"{len(done.times)} frames from {done.times[0]} to {done.times[-1]}"
        out.print(f"{done.file}: {span} on {done.assumption}; saved {done.output}")


def main() -> None:
    run(app)
