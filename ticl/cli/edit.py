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
from ticl.errors import TiclError

if TYPE_CHECKING:
    from ticl.workflow.plan import Plan
    from ticl.workflow.sweep import Sweep

app = new_app()

_LIGHT, _FILES, _SWEEP = "Light", "Files", "Sweeps"
_TUNING, _GENERATORS = "Method and optimisation", "StyleGAN2 and diffusion"
_STYLEGAN, _DIFFUSION = "StyleGAN2 only", "Diffusion only"


class _Grouped(TyperCommand):
    """Plain help that lists options under their headings."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                groups.setdefault(getattr(parameter, "rich_help_panel", None) or _FILES, []).append(record)
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def _option(group: str, metavar: str | None, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=group, show_default=False)


def _flag(group: str, name: str, help: str) -> Any:
    return _option(group, None, help, name)


@app.command(cls=_Grouped, no_args_is_help=True, context_settings={"help_option_names": ["-h", "--help"]})
def edit(
    context: typer.Context,
    inputs: Annotated[list[str] | None, typer.Argument(metavar="PHOTO", hidden=True)] = None,
    target: Annotated[str | None, _option(
        _LIGHT, "TIME", "22:00, 10pm, 22h, sunrise, noon, golden hour, sunset, blue hour, night.",
        "--target", "-t")] = None,
    strength: Annotated[float | None, _option(_LIGHT, "0..1", "How far to go; 0 returns the photo.")] = None,
    no_lights: Annotated[bool, _flag(_LIGHT, "--no-lights", "Add nothing that was not there.")] = False,
    protect: Annotated[str | None, _option(_LIGHT, "MASK", "Leave what is white in MASK as it is.")] = None,
    date: Annotated[str | None, _option(_LIGHT, "DAY", "The sun of this day, not the photo's.")] = None,
    place: Annotated[str | None, _option(_LIGHT, "LAT,LON", "The sun here, not at the photo's GPS.")] = None,
    utc_offset: Annotated[float | None, _option(_LIGHT, "HOURS", "The clock's zone: 2, -5, 5.5.")] = None,

    output: Annotated[str | None, _option(
        _FILES, "PATH", "A file or a folder. Default: photo_2200.jpg beside photo.jpg.",
        "--output", "-o")] = None,
    demo: Annotated[bool, _flag(_FILES, "--demo", "Edit a sample photo, into the current folder.")] = False,
    compare: Annotated[bool, _flag(_FILES, "--compare", "Also save before and after, side by side.")] = False,
    progress_strip: Annotated[bool, _flag(_FILES, "--progress-strip", "Also save steps in a row.")] = False,
    format: Annotated[str | None, _option(_FILES, "TYPE", "jpg, png, tif, webp, avif or heic.")] = None,
    quality: Annotated[int | None, _option(_FILES, "1..100", "Of lossy formats. Default: 95.")] = None,
    keep_gps: Annotated[bool, _flag(_FILES, "--keep-gps", "Keep the position and place names.")] = False,
    keep_thumbnail: Annotated[bool, _flag(_FILES, "--keep-thumbnail", "Keep the old thumbnail.")] = False,
    force: Annotated[bool, _flag(_FILES, "--force", "Replace existing files, but never an input.")] = False,
    as_json: Annotated[bool, _flag(_FILES, "--json", "Print a line of JSON per picture.")] = False,

    sweep: Annotated[str | None, _option(
        _SWEEP, "FROM-TO", "Such as 05:00-23:00, with -o day.mp4, day.gif, day.html or a folder.")] = None,
    frames: Annotated[int | None, _option(_SWEEP, "N", "Default: 48 to 144, by kind of output.")] = None,
    fps: Annotated[int | None, _option(_SWEEP, "N", "Frames a second. Default: 24, or 12 in a GIF.")] = None,
    size: Annotated[int | None, _option(_SWEEP, "PIXELS", "Longest side. Default: 640 to 1920.")] = None,

    method: Annotated[str | None, _option(_TUNING, "NAME", "relight (default), stylegan, diffusion.")] = None,
    steps: Annotated[int | None, _option(_TUNING, "N", "Optimisation steps; 0 is quickest.")] = None,
    seed: Annotated[int | None, _option(_TUNING, "N", "For the edit's random choices. Default: 0.")] = None,
    learning_rate: Annotated[float | None, _option(_TUNING, "X", "Adam's step size.")] = None,
    ticl_weight: Annotated[float | None, _option(_TUNING, "X", "Weight of the TICL loss.")] = None,
    clip_weight: Annotated[float | None, _option(_TUNING, "X", "Weight of the CLIP text loss.")] = None,
    l2_weight: Annotated[float | None, _option(_TUNING, "X", "Weight of the pull toward the start.")] = None,
    head: Annotated[str | None, _option(_TUNING, "FILE", "Another TICL head than the shipped one.")] = None,
    device: Annotated[str | None, _option(_TUNING, "NAME", "cuda, mps or cpu. Default: the best.")] = None,
    batch_size: Annotated[int | None, _option(_TUNING, "N", "Pictures optimised together.")] = None,

    generator: Annotated[str | None, _option(
        _GENERATORS, "NAME", "lhq, church, bedroom; sd-turbo, day2night, night2day; or a path.")] = None,
    raw: Annotated[bool, _flag(_GENERATORS, "--raw", "Save the generator's own image.")] = False,

    seeds: Annotated[str | None, _option(_STYLEGAN, "LIST", "Edit generated scenes: 3, 0-99, 1,5-7.")] = None,
    recipe: Annotated[str | None, _option(_STYLEGAN, "NAME", "default, or paper for its Table 11.")] = None,
    loss: Annotated[str | None, _option(_STYLEGAN, "NAME", "ticl (default), directional or clip.")] = None,
    truncation: Annotated[float | None, _option(_STYLEGAN, "PSI", "Truncation of the seeds.")] = None,
    perceptual: Annotated[str | None, _option(_STYLEGAN, "NAME", "Invert with lpips or dinov2.")] = None,
    inversion_steps: Annotated[int | None, _option(_STYLEGAN, "N", "Steps to invert a photo.")] = None,
    save_latent: Annotated[str | None, _option(_STYLEGAN, "PATH", "Save the inversion here.")] = None,
    latent: Annotated[str | None, _option(_STYLEGAN, "PATH", "Start from a saved inversion.")] = None,

    prompt: Annotated[str | None, _option(_DIFFUSION, "TEXT", "The prompt to start from.")] = None,
    noise: Annotated[float | None, _option(_DIFFUSION, "0..1", "SD-Turbo's img2img strength.")] = None,
    base: Annotated[str | None, _option(_DIFFUSION, "PATH", "The SD-Turbo under CycleGAN-Turbo.")] = None,
    direction: Annotated[str | None, _option(_DIFFUSION, "NAME", "a2b or b2a, for your own file.")] = None,
) -> None:  # fmt: skip
    """Change the time of day in photos: files, or folders at any depth.

    \b
      ticl-edit --target 22:00 photo.jpg
      ticl-edit --target sunset holiday/ -o evening/
      ticl-edit --sweep 05:00-23:00 photo.jpg -o day.mp4
    """
    from ticl.sun import parse_target
    from ticl.workflow.options import OPTION_NAMES, read_options, refuse
    from ticl.workflow.parsing import parse_seeds, parse_span

    given = {name: value for name, value in context.params.items() if value is not None}
    chosen = read_options({name: given.get(name) for name in OPTION_NAMES} | {"lights": not no_lights})
    photos = _photos(inputs or [], demo)
    if sweep is not None:
        refuse(given, ["target", "seeds"], "with --sweep")
        if len(photos) != 1 or Path(photos[0]).is_dir() or output is None:
            raise TiclError("--sweep takes one photo, and -o with a .mp4, .gif or .html file or a folder")
        span = parse_span(sweep)

        from ticl.workflow.sweep import run_sweep

        return _sweep(partial(run_sweep, Path(photos[0]), span, output, *chosen, frames, fps, size), as_json)
    refuse(given, ["frames", "fps", "size"], "without --sweep")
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


def _edit(plan: "Plan", as_json: bool) -> None:
    from ticl.workflow.run import run_plan

    if plan.earlier_edits:
        err.print(f"leaving out {len(plan.earlier_edits)} edited before, such as {plan.earlier_edits[0]}")
    counts: Counter[str] = Counter()
    with _bars() as update:

        def on_step(done: int, total: int) -> None:
            if len(plan.jobs) > 1:
                update("pictures", counts.total(), len(plan.jobs))
            update("steps", done, total)

        for outcome in run_plan(plan, on_step):
            counts[outcome.status] += 1
            if outcome.error:
                err.print(f"error: {outcome}")
            # Plain print, which the bars make room for.
            if as_json:
                print(json.dumps(outcome.record() | {"target": plan.target.label}), flush=True)
            elif not outcome.error:
                print(outcome, flush=True)
    if len(plan.jobs) > 1:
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
