"""Sensor grain. Darkening a photo scales its noise away, which leaves a night too clean to be real."""

import functools

import torch
from torch import Tensor

_LEVEL, _TILE_HEIGHT = 0.0095, 257


@functools.lru_cache(maxsize=1)
def _tile(width: int, seed: int, device: torch.device) -> Tensor:
    noise = torch.randn(4, _TILE_HEIGHT, width, generator=torch.Generator().manual_seed(seed))
    return (_LEVEL * (0.7 * noise[:1] + 0.7 * noise[1:])).to(device)


def grain(top: int, rows: Tensor, seed: int) -> Tensor:
    """[3, h, W] for the strip `rows` that starts at row `top`."""
    index = torch.arange(top, top + rows.shape[2], device=rows.device) % _TILE_HEIGHT
    return _tile(rows.shape[3], seed, rows.device).index_select(1, index)
