"""The one way out of every editor: from an edit to full-size pixels."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ticl.editing.editor import Edit
from ticl.editing.optimise.loop import finite
from ticl.generators.base import Painter
from ticl.images.photo import Photo

# A strip's float planes stay in a CPU's cache. A GPU wants few launches instead.
_CPU_STRIP_PIXELS, _GPU_STRIP_PIXELS = 2**17, 2**22
_DITHER_TILE = torch.rand(3, 64, 256, generator=torch.Generator().manual_seed(0))


@torch.no_grad()
def deliver(edit: Edit, photo: Photo | None, strength: float = 1.0, protect: NDArray | None = None) -> Photo:
    """The finished picture. `protect` is uint8 at the photo's size, 255 where nothing may change."""
    if photo is not None and edit.paint is not None:
        return paint_photo(edit.paint, photo, edit.source.device, strength, protect)
    if photo is not None and strength == 0:
        return photo
    assert edit.result is not None
    if protect is not None:  # not in PyTorch, which on Apple GPUs shrinks by area only in whole steps
        protect = cv2.resize(protect, edit.result.shape[:1:-1], interpolation=cv2.INTER_AREA)
    weight = _weight(strength, protect, edit.result.device)
    pixels = to_pixels(edit.source.float().lerp(edit.result.float(), weight))
    return Photo(pixels) if photo is None else replace(photo, pixels=pixels, alpha=None)


@torch.no_grad()
def paint_photo(
    paint: Painter, photo: Photo, device: torch.device, strength: float = 1.0, protect: NDArray | None = None
) -> Photo:
    if strength == 0:
        return photo
    height, width = photo.size
    white = np.iinfo(photo.pixels.dtype).max
    carrier, carrier_tensor = (np.uint8, torch.uint8) if white == 255 else (np.int32, torch.int32)
    step = max(8, (_CPU_STRIP_PIXELS if device.type == "cpu" else _GPU_STRIP_PIXELS) // width)
    dither = _dither(min(step, height), width, device)
    pixels = np.empty(photo.pixels.shape, photo.pixels.dtype)
    for top in range(0, height, step):
        strip = np.s_[top : top + step]
        rows = torch.from_numpy(photo.pixels[strip].astype(carrier)).to(device)
        rows = rows.permute(2, 0, 1)[None].contiguous().float().div_(white)
        painted = finite(paint(rows, top)).float().clamp(0, 1)
        if strength < 1 or protect is not None:
            painted = rows.lerp(
                painted, _weight(strength, None if protect is None else protect[strip], device)
            )
        offset = dither[:, top % _DITHER_TILE.shape[1] :][:, : rows.shape[2]] if white == 255 else 0.5
        levels = painted[0].mul_(white).add_(offset).to(carrier_tensor)
        pixels[strip] = levels.permute(1, 2, 0).contiguous().cpu().numpy()
    return replace(photo, pixels=pixels)


def to_pixels(image: Tensor) -> NDArray[np.uint8]:
    """[1, 3, h, w] in 0..1 to [h, w, 3]."""
    levels = finite(image.detach()[0]).float().clamp(0, 1).mul(255).round().byte()
    return levels.permute(1, 2, 0).contiguous().cpu().numpy()


def _weight(strength: float, protect: NDArray | None, device: torch.device) -> Tensor:
    if protect is None:
        return torch.tensor(float(strength), device=device)
    return strength * (1 - torch.tensor(protect, device=device)[None, None] / 255)


def _dither(rows: int, width: int, device: torch.device) -> Tensor:
    """Added before rounding down, so that dark skies do not band, for a strip that starts on any tile row.

    It stays inside (0, 1), which leaves a pixel that the edit did not change exactly as it was.
    """
    _, tile_height, tile_width = _DITHER_TILE.shape
    tile = (0.01 + 0.98 * _DITHER_TILE).to(device)
    return tile.repeat(1, rows // tile_height + 2, width // tile_width + 1)[..., :width]
