"""StyleGAN2's synthesis network (Karras et al. 2020), under stylegan2-ada-pytorch's tensor names.

Styles scale the activations, not the weights, so a whole batch shares one convolution.
"""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ticl.ops.fir import blur, upsample
from ticl.ops.styled_activation import styled_activation


class Dense(nn.Module):
    """A linear layer stored without its gains (equalised learning rate)."""

    def __init__(self, inputs: int, outputs: int, bias: float = 0.0, lr: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs) / lr)
        self.bias = nn.Parameter(torch.full((outputs,), bias))
        self.lr = lr

    def forward(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias, x, self.weight.T, beta=self.lr, alpha=self.lr / math.sqrt(x.shape[1]))


class StyledConv(nn.Module):
    noise_const: Tensor

    def __init__(self, inputs: int, outputs: int, w_dim: int, side: int, clamp: float | None) -> None:
        super().__init__()
        self.affine = Dense(w_dim, inputs, bias=1.0)
        self.weight = nn.Parameter(torch.randn(outputs, inputs, 3, 3))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.noise_strength = nn.Parameter(torch.zeros(()))
        self.register_buffer("noise_const", torch.randn(side, side))
        self.clamp = clamp

    def forward(self, styled: Tensor, style: Tensor, next_style: Tensor | None = None) -> Tensor:
        """`styled` is the input already times `style`. It is doubled in size if this layer is larger."""
        weight = self.weight / math.sqrt(9 * self.weight.shape[1])
        demodulation = (style.square() @ weight.square().sum(dim=(2, 3)).T + 1e-8).rsqrt()
        if styled.shape[-1] < len(self.noise_const):
            x = blur(F.conv_transpose2d(styled, weight.transpose(0, 1), stride=2))
        else:
            x = F.conv2d(styled, weight, padding=1)
        noise = self.noise_const * self.noise_strength
        return styled_activation(x, demodulation, noise, self.bias, self.clamp, next_style)


class ToRgb(nn.Module):
    def __init__(self, inputs: int, w_dim: int, clamp: float | None) -> None:
        super().__init__()
        self.affine = Dense(w_dim, inputs, bias=1.0)
        self.weight = nn.Parameter(torch.randn(3, inputs, 1, 1))
        self.bias = nn.Parameter(torch.zeros(3))
        self.clamp = clamp

    def forward(self, x: Tensor, w: Tensor) -> Tensor:
        weight = self.weight.flatten(1) * self.affine(w)[:, None] / math.sqrt(x.shape[1])  # [B, 3, I]
        image = torch.baddbmm(self.bias[:, None], weight, x.flatten(2)).unflatten(2, x.shape[2:])
        return image if self.clamp is None else image.clamp(-self.clamp, self.clamp)


class Block(nn.Module):
    """One resolution. The first has a learned constant where the others double their input."""

    def __init__(self, inputs: int | None, outputs: int, w_dim: int, side: int, clamp: float | None) -> None:
        super().__init__()
        if inputs is None:
            self.const = nn.Parameter(torch.randn(outputs, side, side))
        else:
            self.conv0 = StyledConv(inputs, outputs, w_dim, side, clamp)
        self.conv1 = StyledConv(outputs, outputs, w_dim, side, clamp)
        self.torgb = ToRgb(outputs, w_dim, clamp)


class Synthesis(nn.Module):
    """W+ [B, rows, w_dim] to images [B, 3, R, R] in about −1..1, with the stored noise."""

    def __init__(self, channels: Sequence[int], w_dim: int, clamp: float | None) -> None:
        super().__init__()
        self.blocks = [
            Block(channels[i - 1] if i else None, width, w_dim, 4 << i, clamp)
            for i, width in enumerate(channels)
        ]
        for i, block in enumerate(self.blocks):
            self.add_module(f"b{4 << i}", block)

    def convolutions(self) -> list[StyledConv]:
        """In order. Convolution j reads row j of W+."""
        return [module for module in self.modules() if isinstance(module, StyledConv)]

    def forward(self, ws: Tensor) -> Tensor:
        rows = ws.unbind(dim=1)
        first, *rest = self.blocks
        style = first.conv1.affine(rows[0])
        x = first.conv1(first.const * style[:, :, None, None], style)
        image = first.torgb(x, rows[1])
        for i, block in enumerate(rest, start=1):
            up_style, style = block.conv0.affine(rows[2 * i - 1]), block.conv1.affine(rows[2 * i])
            x = block.conv0(x * up_style[:, :, None, None], up_style, next_style=style)
            x = block.conv1(x, style)
            image = upsample(image) + block.torgb(x, rows[2 * i + 1])
        return image
