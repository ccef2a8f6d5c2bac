"""Between `Photo` and PyTorch tensors, [3, H, W] or [B, 3, H, W]."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from ticl.errors import TiclError
from ticl.images.photo import Photo

_SLACK = 1e-3  # resizing and other float arithmetic overshoot 0..1 a little


def photos_of(tensor: Tensor) -> list[Photo]:
    """Floats in 0..1, or uint8."""
    if tensor.ndim not in (3, 4) or tensor.shape[-3] != 3 or 0 in tensor.shape:
        raise TiclError(
            f"a tensor must be [3, height, width] or [batch, 3, height, width], not {list(tensor.shape)}"
        )
    pictures = tensor.detach().reshape(-1, *tensor.shape[-3:])
    if tensor.dtype != torch.uint8:
        if not tensor.is_floating_point():
            raise TiclError(f"a tensor must hold floats in 0..1 or uint8, not {tensor.dtype}")
        least, most = map(float, pictures.aminmax())
        if not (least >= -_SLACK and most <= 1 + _SLACK):
            raise TiclError(
                f"a float tensor must lie in 0..1, not {least:.3g} to {most:.3g}; edit before you normalise"
            )
    return [Photo(np.ascontiguousarray(_levels(picture).permute(1, 2, 0).numpy())) for picture in pictures]


def _levels(picture: Tensor) -> Tensor:
    if picture.dtype == torch.uint8:
        return picture.cpu()
    return picture.float().clamp(0, 1).mul(65535).round().cpu().to(torch.uint16)


def tensor_like(source: Tensor, photos: Iterable[Photo]) -> Tensor:
    """The edits of `photos_of(source)`, with the source's number of axes, device and type."""
    results = []
    for picture, photo in zip(source.detach().reshape(-1, *source.shape[-3:]), photos, strict=True):
        levels = torch.from_numpy(photo.pixels).permute(2, 0, 1).contiguous()
        result = (levels / 65535 if source.is_floating_point() else levels).to(picture)
        if result.shape == picture.shape:  # what the edit left alone keeps more than 16 bits
            result = torch.where((levels == _levels(picture)).to(picture.device), picture, result)
        results.append(result)
    return torch.stack(results) if source.ndim == 4 else results[0]
