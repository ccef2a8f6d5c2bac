"""Stand-ins for diffusers' layers that compute the same, but keep less for the backward pass.

Only the text embedding is optimised, so nothing that serves a weight's gradient has to be stored.
"""

from typing import Any

import torch
import torch.nn.functional as F
from diffusers.models.resnet import ResnetBlock2D
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ticl.ops.group_norm import GROUP_NORM_SILU, group_norm_silu


class _FrozenConvolution(torch.autograd.Function):
    """PyTorch's own convolution keeps its input even when the weight is frozen."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, padding: tuple[int, int]) -> Tensor:
        ctx.save_for_backward(weight)
        ctx.padding = padding
        return F.conv2d(x, weight, bias, padding=padding)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return F.conv_transpose2d(gradient, ctx.saved_tensors[0], padding=ctx.padding), None, None, None


class FrozenConv(nn.Module):
    """For stride 1."""

    def __init__(self, conv: Any) -> None:
        super().__init__()
        self.weight, self.bias, self.padding = conv.weight, conv.bias, conv.padding

    def forward(self, x: Tensor) -> Tensor:
        return _FrozenConvolution.apply(x, self.weight, self.bias, self.padding)


class NormSiluConv(nn.Module):
    def __init__(self, norm: nn.GroupNorm, conv: nn.Conv2d) -> None:
        super().__init__()
        self.norm, self.conv = norm, FrozenConv(conv)

    def forward(self, x: Tensor) -> Tensor:
        groups = self.norm.num_groups
        arguments = x, groups, self.norm.weight, self.norm.bias, self.norm.eps
        if not x.requires_grad or GROUP_NORM_SILU.active(x.device, x.dtype, (x.shape[1], groups)):
            return self.conv(group_norm_silu(*arguments))
        # Unfused, the op keeps the normalised tensor as well as its input. Recomputing it is cheap.
        return self.conv(
            checkpoint(group_norm_silu, *arguments, use_reentrant=False, preserve_rng_state=False)
        )


class Resnet(nn.Module):
    """`ResnetBlock2D` as Stable Diffusion configures it."""

    def __init__(self, block: ResnetBlock2D) -> None:
        super().__init__()
        self.first = NormSiluConv(block.norm1, block.conv1)
        self.second = NormSiluConv(block.norm2, block.conv2)
        self.time = block.time_emb_proj
        self.shortcut = FrozenConv(block.conv_shortcut) if block.conv_shortcut else nn.Identity()

    def forward(self, x: Tensor, temb: Tensor | None = None) -> Tensor:
        hidden = self.first(x)
        if temb is not None:
            hidden += self.time(F.silu(temb))[:, :, None, None]
        return self.second(hidden).add_(self.shortcut(x))


class Upsample(nn.Module):
    """Nearest ×2 then a 3×3 convolution, as one transposed 4×4 convolution: 4/9 of the arithmetic."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        # Each input pixel becomes a 2×2 block, so the new kernel is the old one summed over that block.
        summed = F.avg_pool2d(conv.weight.float(), 2, stride=1, padding=1, divisor_override=1)
        self.weight = nn.Parameter(summed.flip(2, 3).transpose(0, 1).contiguous(), requires_grad=False)
        self.bias = conv.bias

    def forward(self, x: Tensor) -> Tensor:
        return F.conv_transpose2d(x, self.weight, self.bias, stride=2, padding=1)


def swap_resnets(network: nn.Module) -> None:
    for name, module in list(network.named_modules()):
        if isinstance(module, ResnetBlock2D):
            network.set_submodule(name, Resnet(module))
