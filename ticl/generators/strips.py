"""Small maps, applied to a full-size photo one strip at a time."""

import cv2
import torch
import torch.nn.functional as F
from torch import Tensor


def _widened(band: Tensor, width: int) -> Tensor:
    if not band.is_cpu:
        return F.interpolate(band, (band.shape[2], width), mode="bilinear")
    rows = band.detach().flatten(0, 2).numpy()  # OpenCV does this several times faster
    return torch.from_numpy(cv2.resize(rows, (width, len(rows)))).view(*band.shape[:3], width)


def enlarge_rows(values: Tensor, top: int, count: int, size: tuple[int, int]) -> Tensor:
    """`count` rows from `top` of a map [1, C, h, w], as if all of it were resized to `size` bilinearly."""
    if values.shape[2:] == size:
        return values[:, :, top : top + count]
    last = values.shape[2] - 1
    centres = torch.arange(top, top + count, dtype=torch.float64) + 0.5
    position = (centres * (last + 1) / size[0] - 0.5).clamp(0, last)
    lower = position.long()
    first = int(lower[0])
    # Widening only the few rows that the strip lies between is most of the saving.
    band = values[:, :, first : int(lower[-1]) + 2]
    band = _widened(band, size[1])
    above, below = ((index - first).to(values.device) for index in (lower, (lower + 1).clamp(max=last)))
    blend = (position - lower).float().to(values)[:, None]
    return band.index_select(2, above).lerp_(band.index_select(2, below), blend)
