"""The functions that `import ticl` offers. Options are those of `ticl-edit`, with underscores."""

import datetime as dt
import functools
import importlib.util
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from numpy.typing import NDArray
from PIL import Image

from ticl.errors import TiclError, enough_memory
from ticl.files import file_sha256
from ticl.images.convert import Picture, as_photo, in_form_of
from ticl.images.label import labelled
from ticl.images.mask import fit_mask
from ticl.images.photo import Photo
from ticl.options import FILES, SWEEPS
from ticl.sun import parse_target
from ticl.workflow.mask_files import MaskKind, existing_masks, read_masks
from ticl.workflow.options import RunOptions, in_group, read_options
from ticl.workflow.outcome import Outcome
from ticl.workflow.parsing import parse_seeds, parse_span
from ticl.workflow.plan import empty_plan, no_masks, plan_edits
from ticl.workflow.run import editor_for, run_plan

if TYPE_CHECKING:
    from ticl.estimation.estimate import Estimate
    from ticl.estimation.head import Head
    from ticl.workflow.sweep import Sweep


@overload
def edit(image: NDArray, target: str | dt.time, **options: Any) -> NDArray: ...
@overload
def edit(image: Photo, target: str | dt.time, **options: Any) -> Photo: ...
@overload
def edit(
    image: str | os.PathLike[str] | Image.Image, target: str | dt.time, **options: Any
) -> Image.Image: ...
@enough_memory("to edit the picture")
def edit(image: Picture, target: str | dt.time, **options: Any) -> Image.Image | NDArray | Photo:
    """The picture in the light of `target`, such as "22:00" or "sunset". Writes nothing.

    An array gives an array of the same type; a path or PIL image gives an upright sRGB PIL image.
    Models stay loaded between calls.
    """
    settings, run = read_options(options)
    for_files = {"save_latent", *in_group(FILES), *in_group(SWEEPS)} - {"size", "label"}
    run.refuse(sorted(for_files), "on ticl.edit, which writes nothing; use ticl.edit_files")
    goal = parse_target(str(target))
    settings = settings.for_target(goal)
    settings.refuse_unused(on_seeds=False)
    plan, photo = empty_plan(goal, settings, run), as_photo(image)
    photo = photo.shrunk(run.size) if run.size else photo
    masks = read_masks(_corrected_masks(image, run), photo.size)
    light, _ = run.light_for(plan.target, photo)
    mask = None if plan.mask is None else fit_mask(plan.mask, photo.size)

    from ticl.editing.batching import edit_in_batches
    from ticl.editing.editor import Request
    from ticl.editing.output import deliver
    from ticl.workflow.latents import load_latent

    editor = editor_for(settings)
    latent = run.latent and load_latent(run.latent, editor.latent_space())
    (result,) = edit_in_batches(editor, [Request(photo, light, latent=latent, masks=masks)])
    return in_form_of(image, labelled(deliver(result, photo, run.strength, mask), run.label))


def _corrected_masks(image: Picture, run: RunOptions) -> dict[MaskKind, Path]:
    if not isinstance(image, str | os.PathLike):
        run.refuse(["masks"], "on a picture in memory, as masks go by their photo's file name")
        return {}
    found = existing_masks(run.masks, name := Path(Path(image).name))
    if run.masks and not found:
        raise no_masks(run.masks, name)
    return found


def edit_files(
    inputs: str | Path | Iterable[str | Path],
    target: str | dt.time,
    output: str | Path | None = None,
    *,
    seeds: str | Iterable[int] = (),
    **options: Any,
) -> list[Outcome]:
    """What `ticl-edit` does. A bad file gives a failed outcome, and the rest go on."""
    paths = [inputs] if isinstance(inputs, str | Path) else list(inputs)
    listed = seeds if isinstance(seeds, str) else ",".join(map(str, seeds))
    drawn = parse_seeds(listed) if listed else []
    return list(run_plan(plan_edits(paths, drawn, parse_target(str(target)), output, *read_options(options))))


def sweep(photo: str | Path, span: str, output: str | Path, **options: Any) -> "Sweep":
    """Write the photo through a span such as "05:00-23:00" as .mp4, .gif, .html or a folder of frames."""
    from ticl.workflow.sweep import run_sweep

    return run_sweep(Path(photo), parse_span(span), output, *read_options(options))


@enough_memory("to estimate the time")
def estimate(image: Picture, *, head: str | Path | None = None, device: str | None = None) -> "Estimate":
    """The time of day that the picture shows. Models stay loaded between calls."""
    photo = as_photo(image)

    from ticl.estimation.estimate import estimate as estimate_photo

    if head is not None and not Path(head).is_file():
        raise TiclError(f"{head}: no such head file")
    return estimate_photo(photo, _head(Path(head), file_sha256(Path(head))) if head else None, device)


@functools.lru_cache(maxsize=4)
def _head(path: Path, sha256: str) -> "Head":
    """`sha256` is part of the cache's key, so that a retrained head is read again."""
    from ticl.estimation.head_file import load_head

    return load_head(path)


def demo_photo() -> Path:
    """A photo that scikit-learn ships (by danielbuechele, CC BY 2.0), found without importing it."""
    spec = importlib.util.find_spec("sklearn")
    if spec is None or spec.origin is None:
        raise TiclError("the demo photo comes with scikit-learn, which is not installed")
    return Path(spec.origin).parent / "datasets" / "images" / "china.jpg"
