"""One photo through a span of the day. Loads torch only once the request has been checked."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ticl.clock import format_clock
from ticl.editing.methods import require_ability
from ticl.editing.settings import EditSettings
from ticl.errors import TiclError, enough_memory, require
from ticl.images.animation import fade, write_gif, write_page, write_video
from ticl.images.label import labelled
from ticl.images.mask import fit_mask
from ticl.images.photo import Photo
from ticl.images.read import read_preview
from ticl.sun import ORDINARY_DAY, Light, Target
from ticl.workflow.command import edit_arguments
from ticl.workflow.options import RunOptions
from ticl.workflow.plan import empty_plan, names_folder, overwrite_rule
from ticl.workflow.run import editor_for

if TYPE_CHECKING:
    from ticl.editing.editor import OnStep

# Frames and longest side by default. The page fades between its frames, so it needs fewer.
_DEFAULTS = {"video": (144, 1280), "gif": (72, 640), "page": (48, 1280), "folder": (73, 1920)}
_KINDS = {".mp4": "video", ".mov": "video", ".gif": "gif", ".html": "page", ".htm": "page"}
_FPS = {"video": 24, "gif": 12}
_MOST_PAINTED = 48  # a longer video or GIF fades between these, as the scene stands still
_MAX_SIDE = 4096
_MAX_GIF_PIXELS = 500_000_000  # all frames are held in memory


@dataclass(frozen=True)
class Sweep:
    file: Path
    output: Path
    times: tuple[str, ...]  # of each frame, HH:MM
    assumption: str


@enough_memory("to paint the sweep")
def run_sweep(
    source: Path,
    span: tuple[Target, Target],
    output: str | Path,
    settings: EditSettings,
    options: RunOptions,
    on_step: "OnStep | None" = None,
    on_frame: "OnStep | None" = None,
) -> Sweep:
    kind = _kind(output, settings, options)
    frames, size = options.frames or _DEFAULTS[kind][0], options.size or _DEFAULTS[kind][1]
    output, photo = Path(output), read_preview(source, size)
    if kind == "gif" and frames * photo.size[0] * photo.size[1] > _MAX_GIF_PIXELS:
        raise TiclError(f"a GIF's frames may hold {_MAX_GIF_PIXELS // 10**6} million pixels; use .mp4")
    hours, lights, assumption = _moments(span, frames, kind != "folder", options, photo)
    times = tuple(map(format_clock, hours))
    if kind in _FPS and frames > _MOST_PAINTED:
        _, lights, _ = _moments(span, _MOST_PAINTED, True, options, photo)
    names = (
        f"{index:04d}_{time.replace(':', '')}.{options.format or 'jpg'}" for index, time in enumerate(times)
    )
    paths = [output / name for name in names] if kind == "folder" else [output]
    overwrite_rule([source], settings, options).check(*paths)
    plan = empty_plan(span[0], settings, options)
    mask = None if plan.mask is None else fit_mask(plan.mask, photo.size)

    from ticl.editing.output import paint_photo
    from ticl.editing.panorama import sweep_seamlessly
    from ticl.workflow.save import write_result

    editor = editor_for(settings)

    def pictures() -> Iterator[Photo]:
        for done, paint in enumerate(sweep_seamlessly(editor, photo, lights, on_step), 1):
            yield labelled(
                paint_photo(paint, photo, editor.guide.device, options.strength, mask), options.label
            )
            if on_frame:
                on_frame(done, len(lights))

    flat = (picture.opaque().pixels for picture in pictures())
    if kind == "folder":
        mark = plan.mark(source)
        for picture, path, time in zip(pictures(), paths, times, strict=True):
            write_result(picture, path, mark | {"target": time}, plan)
    elif kind == "page":
        on_ordinary_day = assumption == ORDINARY_DAY and bool(photo.taken and photo.place)
        arguments = edit_arguments(
            source, settings, replace(options, size=None, ordinary_day=on_ordinary_day)
        )
        original = photo.opaque().pixels
        write_page(
            flat,
            output,
            hours=hours,
            original=original,
            title=source.name,
            arguments=arguments,
            force=options.force,
        )
    else:
        write = write_video if kind == "video" else write_gif
        write(fade(flat, len(lights), frames), output, options.fps or _FPS[kind], force=options.force)
    return Sweep(file=source, output=output, times=times, assumption=assumption)


def _kind(output: str | Path, settings: EditSettings, options: RunOptions) -> str:
    require_ability(settings, "sweep", "--sweep")
    settings.refuse_unused(on_seeds=False)
    settings.refuse(["batch_size"], "on a sweep")
    kind = "folder" if names_folder(output) else _KINDS.get(Path(output).suffix.lower())
    if kind is None:
        raise TiclError(f"a sweep is written as .mp4, .mov, .gif, .html or a folder of frames, not {output}")
    ignored = ["compare", "progress_strip", "masks", "save_masks", "save_look"]
    ignored += ["format", "quality", "keep_gps", "keep_thumbnail"] * (kind != "folder")
    ignored += ["fps"] * (kind not in _FPS)
    options.refuse(ignored, f"on a sweep to {output}")
    if (options.size or 0) > _MAX_SIDE:
        raise TiclError(f"--size of a sweep must be from 16 to {_MAX_SIDE}, not {options.size}")
    if kind == "video":
        require("video", "av")
    return kind


def _moments(
    span: tuple[Target, Target], count: int, linger: bool, options: RunOptions, photo: Photo
) -> tuple[list[float], list[Light], str]:
    """Rising hours, past 24 after midnight, and their lights. Equal ends mean a whole day."""
    start, end = span
    # A named end is a time on the ordinary day, so the whole sweep takes place on that day.
    day = replace(start, name=start.name or end.name)

    def light(hours: float) -> Light:
        return options.light_for(replace(day, hours=hours % 24), photo)[0]

    grid = start.hours + np.linspace(0, (end.hours - start.hours) % 24 or 24, 289)
    # Nearly all change happens in twilight, which even steps would cross in a few frames.
    twilight = np.exp(-(((np.array([light(hours).elevation for hours in grid]) + 2) / 9) ** 2))
    density = 1 + 4 * twilight * linger
    elapsed = np.concatenate([[0], np.cumsum(density[1:] + density[:-1])])
    hours = np.interp(np.linspace(0, elapsed[-1], count), elapsed, grid).tolist()
    return hours, list(map(light, hours)), options.light_for(day, photo)[1]
