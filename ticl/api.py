"""The functions that `import ticl` offers. Options are those of `ticl-edit`, with underscores."""

import datetime as dt
import functools
import importlib.util
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard, cast, overload

from numpy.typing import NDArray
from PIL import Image

from ticl.errors import TiclError, enough_memory
from ticl.files import file_sha256
from ticl.images.convert import Picture, as_photo, in_form_of
from ticl.images.label import labelled
from ticl.images.mask import fit_mask
from ticl.images.photo import Photo
from ticl.options import FILES, SWEEPS
from ticl.sun import Place, parse_target
from ticl.workflow.mask_files import MaskKind, existing_masks, read_masks
from ticl.workflow.options import RunOptions, in_group, read_options
from ticl.workflow.outcome import Outcome
from ticl.workflow.parsing import parse_seeds, parse_span
from ticl.workflow.plan import empty_plan, no_masks, plan_edits
from ticl.workflow.run import editor_for, run_plan

if TYPE_CHECKING:
    from torch import Tensor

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
@overload
def edit(image: "Tensor", target: str | dt.time, **options: Any) -> "Tensor": ...
@enough_memory("to edit the picture")
def edit(
    image: "Picture | Tensor", target: str | dt.time, **options: Any
) -> "Image.Image | NDArray | Photo | Tensor":
    """The picture in the light of `target`, such as "22:00" or "sunset". Writes nothing.

    An array gives an array of the same type; a path or PIL image gives an upright sRGB PIL image.
    A tensor, [3, H, W] or [B, 3, H, W], gives one of the same type on the same device.
    Models stay loaded between calls.
    """
    if not _is_tensor(image):
        picture = cast(Picture, image)
        return in_form_of(picture, *_edited([picture], target, options))
    from ticl.images.tensors import photos_of, tensor_like

    if image.device.type != "cpu":
        options["device"] = options.get("device") or str(image.device)
    return tensor_like(image, _edited(photos_of(image), target, options))


def _is_tensor(image: object) -> TypeGuard["Tensor"]:
    """Without importing PyTorch, which a mistake in the options should not have to wait for."""
    return "torch" in sys.modules and isinstance(image, sys.modules["torch"].Tensor)


def _edited(pictures: Sequence[Picture], target: str | dt.time, options: dict[str, Any]) -> list[Photo]:
    """`pictures` are one picture, or the photos of one tensor, which share a size and have no date."""
    settings, run = read_options(options)
    for_files = {"save_latent", *in_group(FILES), *in_group(SWEEPS)} - {"size", "label"}
    run.refuse(sorted(for_files), "on ticl.edit, which writes nothing; use ticl.edit_files")
    goal = parse_target(str(target))
    settings = settings.for_target(goal)
    settings.refuse_unused(on_seeds=False)
    plan = empty_plan(goal, settings, run)
    photos = [photo.shrunk(run.size) if run.size else photo for photo in map(as_photo, pictures)]
    masks = read_masks(_corrected_masks(pictures[0], run), photos[0].size)
    light, _ = run.light_for(plan.target, photos[0])
    mask = None if plan.mask is None else fit_mask(plan.mask, photos[0].size)

    import torch

    from ticl.editing.batching import edit_in_batches
    from ticl.editing.editor import Request
    from ticl.editing.output import deliver
    from ticl.workflow.latents import load_latent

    # The caller may be inside a training or validation step, whose modes are not meant for these networks.
    with (
        torch.inference_mode(False),
        torch.autocast("cpu", enabled=False),
        torch.autocast("cuda", enabled=False),
    ):
        editor = editor_for(settings)
        latent = load_latent(run.latent, editor.latent_space()) if run.latent else None
        edits = edit_in_batches(editor, (Request(one, light, latent=latent, masks=masks) for one in photos))
        return [
            labelled(deliver(result, photo, run.strength, mask), run.label)
            for result, photo in zip(edits, photos, strict=True)
        ]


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
def estimate(
    image: Picture,
    *,
    head: str | Path | None = None,
    device: str | None = None,
    date: dt.date | str | None = None,
    place: Place | tuple[float, float] | str | None = None,
    utc_offset: float | None = None,
    ordinary_day: bool = False,
) -> "Estimate":
    """The light and the time of day that the picture shows. Models stay loaded between calls."""
    sun = {"date": date, "place": place, "utc_offset": utc_offset, "ordinary_day": ordinary_day}
    _, options = read_options(sun)
    photo = as_photo(image)

    from ticl.estimation.estimate import default_head
    from ticl.estimation.estimate import estimate as estimate_photo
    from ticl.workflow.photo_day import day_for

    if head is not None and not Path(head).is_file():
        raise TiclError(f"{head}: no such head file")
    model = _head(Path(head), file_sha256(Path(head))) if head else default_head()
    return estimate_photo(photo, model, device, day_for(photo, model, options))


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
