"""Editing a 360° picture so that its left and right edges still meet.

The editor gets the picture with a margin from the far side added at each edge, so that it sees what lies
across the seam. Each margin is thus edited twice, and the two versions are faded into one another.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ticl.editing.editor import Edit, Editor, OnStep, Request
from ticl.generators.base import Painter
from ticl.images.photo import Photo
from ticl.images.xmp import is_full_circle
from ticl.sun import Light

if TYPE_CHECKING:
    from ticl.generators.relight.masks import Masks

_MARGIN = 1 / 8  # of the width: 45°


def edit_seamlessly(editor: Editor, requests: Sequence[Request], on_step: OnStep | None) -> list[Edit]:
    """`editor.edit`, for any mixture of panoramas and other pictures."""
    margins = [_margin(request.source) for request in requests]
    edits = editor.edit([_widened_request(*pair) for pair in zip(requests, margins, strict=True)], on_step)
    return [
        _joined_edit(edit, margin) if margin else edit for edit, margin in zip(edits, margins, strict=True)
    ]


def sweep_seamlessly(
    editor: Editor, photo: Photo, lights: Sequence[Light], on_step: OnStep | None
) -> Iterator[Painter]:
    margin = _margin(photo)
    for paint in editor.sweep(_widened(photo, margin), lights, on_step):
        yield _joined_painter(paint, margin) if margin else paint


def as_edited(photo: Photo) -> Photo:
    """What an editor gets to see of the photo."""
    return _widened(photo, _margin(photo))


def _margin(source: Photo | int) -> int:
    return (
        int(source.size[1] * _MARGIN)
        if isinstance(source, Photo) and is_full_circle(source.metadata.xmp)
        else 0
    )


def _widened(photo: Photo, margin: int) -> Photo:
    if not margin:
        return photo
    return replace(photo, pixels=np.pad(photo.pixels, [(0, 0), (margin, margin), (0, 0)], "wrap"), alpha=None)


def _widened_request(request: Request, margin: int) -> Request:
    def widened(mask: NDArray) -> NDArray:
        return np.pad(mask, [(0, 0), (round(mask.shape[1] * _MARGIN),) * 2], "wrap")

    if not (margin and isinstance(request.source, Photo)):
        return request
    return replace(request, source=_widened(request.source, margin), masks=_each(request.masks, widened))


def _each(masks: "Masks | None", change: Callable[[NDArray], NDArray]) -> "Masks | None":
    return masks and replace(
        masks, **{name: change(one) for name, one in vars(masks).items() if one is not None}
    )


def _joined_edit(edit: Edit, margin: int) -> Edit:
    def margin_of(width: int) -> int:
        return round(width * _MARGIN / (1 + 2 * _MARGIN))

    def joined(image: Tensor) -> Tensor:
        return _joined(image, margin_of(image.shape[3]))

    def cropped(mask: NDArray) -> NDArray:
        return mask[:, margin_of(mask.shape[1]) : mask.shape[1] - margin_of(mask.shape[1])]

    return replace(
        edit,
        source=joined(edit.source),
        result=None if edit.result is None else joined(edit.result),
        paint=edit.paint and _joined_painter(edit.paint, margin),
        frames=list(map(joined, edit.frames)),
        masks=_each(edit.masks, cropped),
    )


def _joined_painter(paint: Painter, margin: int) -> Painter:
    def paint_circle(rows: Tensor, top: int) -> Tensor:
        return _joined(paint(torch.cat([rows[..., -margin:], rows, rows[..., :margin]], dim=3), top), margin)

    return paint_circle


def _joined(wide: Tensor, margin: int) -> Tensor:
    """Without the margins. The first and the last 2·margin columns both show the stretch around the seam."""
    overlap, width = 2 * margin, wide.shape[3] - 2 * margin
    progress = (torch.arange(overlap, device=wide.device, dtype=wide.dtype) + 0.5) / max(1, overlap)
    seam = wide[..., width:].lerp(wide[..., :overlap], progress.square() * (3 - 2 * progress))
    return torch.cat([seam[..., margin:], wide[..., overlap:width], seam[..., :margin]], dim=3)
