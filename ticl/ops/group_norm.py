"""GroupNorm then SiLU, which comes before nearly every convolution of Stable Diffusion."""

import torch.nn.functional as F
from torch import Tensor


def group_norm_silu(x: Tensor, groups: int, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    """`x` is [B, C, H, W]; `weight` and `bias` are [C]."""
    return F.silu(F.group_norm(x, groups, weight, bias, eps))
