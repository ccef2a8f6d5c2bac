"""Small maps, applied to a full-size photo one strip at a time."""

import torch
import torch.nn.functional as F
from torch import Tensor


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
    band = F.interpolate(band, (band.shape[2], size[1]), mode="bilinear")
    above, below = ((index - first).to(values.device) for index in (lower, (lower + 1).clamp(max=last)))
    blend = (position - lower).float().to(values)[:, None]
    return band.index_select(2, above).lerp_(band.index_select(2, below), blend)
