"""StyleGAN2's synthesis network (Karras et al. 2020), under stylegan2-ada-pytorch's tensor names.

Styles scale the activations, not the weights, so a whole batch shares one convolution. The layers only
hold weights: `Synthesis` works out all styles at once, and applies each while it activates the layer before.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ticl.ops.fir import blur, upsample
from ticl.ops.precision import half_dtype, with_scaled_gradient
from ticl.ops.styled_activation import styled_activation
from ticl.ops.weights import weights_stamp

_FIRST_HALF_LAYER = 5  # at 32 px. Smaller layers cost little, and sum the gradients of very many pixels.
_HALF_CLAMP = 8192.0  # for checkpoints that have no clamp to keep them within float16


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

    def __init__(self, inputs: int, outputs: int, w_dim: int, side: int) -> None:
        super().__init__()
        self.affine = Dense(w_dim, inputs, bias=1.0)
        self.weight = nn.Parameter(torch.randn(outputs, inputs, 3, 3))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.noise_strength = nn.Parameter(torch.zeros(()))
        self.register_buffer("noise_const", torch.randn(side, side))


class ToRgb(nn.Module):
    def __init__(self, inputs: int, w_dim: int) -> None:
        super().__init__()
        self.affine = Dense(w_dim, inputs, bias=1.0)
        self.weight = nn.Parameter(torch.randn(3, inputs, 1, 1))
        self.bias = nn.Parameter(torch.zeros(3))


class Block(nn.Module):
    """One resolution. The first has a learned constant where the others double their input."""

    def __init__(self, inputs: int | None, outputs: int, w_dim: int, side: int) -> None:
        super().__init__()
        if inputs is None:
            self.const = nn.Parameter(torch.randn(outputs, side, side))
        else:
            self.conv0 = StyledConv(inputs, outputs, w_dim, side)
        self.conv1 = StyledConv(outputs, outputs, w_dim, side)
        self.torgb = ToRgb(outputs, w_dim)


@dataclass(frozen=True)
class _Prepared:
    """What depends on the weights alone. Stacks are padded with zeros to the widest layer, C."""

    affine: tuple[Tensor, Tensor]  # [L, 1, C] and [L, w_dim, C]
    rgb_affine: tuple[Tensor, Tensor]
    energies: Tensor  # [L, C, C]: each kernel's sum of squares, inputs first
    rgb_weights: Tensor  # [blocks, 1, 3, C]
    kernels: list[Tensor]
    noises: list[Tensor]
    clamp: float | None


def _stacked(tensors: Sequence[Tensor]) -> Tensor:
    height, width = (max(tensor.shape[axis] for tensor in tensors) for axis in (0, 1))
    return torch.stack([F.pad(t, (0, width - t.shape[1], 0, height - t.shape[0])) for t in tensors])


def _affines(layers: Sequence[StyledConv | ToRgb]) -> tuple[Tensor, Tensor]:
    weights = _stacked([layer.affine.weight.T for layer in layers])
    return _stacked([layer.affine.bias[None] for layer in layers]), weights / math.sqrt(weights.shape[1])


def _first(values: Tensor, count: int) -> Tensor:
    """Even a slice of everything costs a fill and a copy in the backward pass."""
    return values if values.shape[-1] == count else values[..., :count]


class Synthesis(nn.Module):
    """W+ [B, rows, w_dim] to images [B, 3, R, R] in about −1..1, with the stored noise."""

    def __init__(self, channels: Sequence[int], w_dim: int, clamp: float | None) -> None:
        super().__init__()
        self.clamp = clamp
        self.blocks = [
            Block(channels[i - 1] if i else None, width, w_dim, 4 << i) for i, width in enumerate(channels)
        ]
        for i, block in enumerate(self.blocks):
            self.add_module(f"b{4 << i}", block)
        self._stamp: object = None
        self._cache: dict[torch.dtype, _Prepared] = {}

    def convolutions(self) -> list[StyledConv]:
        """In order. Convolution j reads row j of W+."""
        return [module for module in self.modules() if isinstance(module, StyledConv)]

    def forward(self, ws: Tensor) -> Tensor:
        """On a GPU, pictures drawn on the way to a latent use half precision. All others use float32."""
        if any(parameter.requires_grad for parameter in self.parameters()):
            return self._draw(self._prepare(ws.dtype), ws)
        searching = ws.requires_grad and torch.is_grad_enabled()
        if searching and half_dtype(ws.device) == torch.float16:
            return with_scaled_gradient(functools.partial(self._draw, self._prepared(torch.float16)), ws)
        return self._draw(self._prepared(ws.dtype), ws)

    def _draw(self, prepared: _Prepared, ws: Tensor) -> Tensor:
        layers, rows = self.convolutions(), ws.transpose(0, 1)
        stack = torch.baddbmm(prepared.affine[0], rows[:-1], prepared.affine[1])
        # Demodulation undoes any common factor, so styles can be at most 1 and never overflow float16.
        peak = stack.detach().abs().amax(dim=2, keepdim=True).clamp(min=1)
        stack = stack / peak
        demodulations = (stack.square() @ prepared.energies + 1e-8 / peak.square()).rsqrt().unbind()
        rgb_styles = torch.baddbmm(prepared.rgb_affine[0], rows[1::2], prepared.rgb_affine[1])
        rgb_weights = (rgb_styles[:, :, None] * prepared.rgb_weights).unbind()
        styles = [_first(s, layer.weight.shape[1]) for s, layer in zip(stack.unbind(), layers, strict=True)]

        x = self.blocks[0].const * styles[0][:, :, None, None]
        image = None
        for j, (layer, next_style) in enumerate(itertools.zip_longest(layers, styles[1:])):
            kernel, width = prepared.kernels[j], len(layer.weight)
            rest = (
                _first(demodulations[j], width),
                prepared.noises[j],
                layer.bias,
                prepared.clamp,
                next_style,
            )
            if j % 2:
                x, _ = styled_activation(
                    blur(F.conv_transpose2d(x.to(kernel.dtype), kernel, stride=2)), *rest
                )
                continue
            x = F.conv2d(x.to(kernel.dtype), kernel, padding=1)
            styled, rgb = styled_activation(x, *rest, _first(rgb_weights[j // 2], width))
            x = x if styled is None else styled
            rgb = rgb + self.blocks[j // 2].torgb.bias[:, None, None]
            rgb = rgb if self.clamp is None else rgb.clamp(-self.clamp, self.clamp)
            image = rgb if image is None else upsample(image) + rgb
        assert image is not None
        return image

    def _prepared(self, dtype: torch.dtype) -> _Prepared:
        if not torch.compiler.is_compiling() and self._stamp != (stamp := weights_stamp(self)):
            self._stamp, self._cache = stamp, {}
        if dtype not in self._cache:
            with torch.inference_mode(False):
                self._cache[dtype] = self._prepare(dtype)
        return self._cache[dtype]

    def _prepare(self, dtype: torch.dtype) -> _Prepared:
        layers, to_rgbs = self.convolutions(), [block.torgb for block in self.blocks]
        weights = [layer.weight / math.sqrt(9 * layer.weight.shape[1]) for layer in layers]
        kernels = [weight.transpose(0, 1) if j % 2 else weight for j, weight in enumerate(weights)]
        layout = torch.contiguous_format if weights[0].is_mps else torch.channels_last
        colours = [layer.weight.flatten(1) / math.sqrt(layer.weight.shape[1]) for layer in to_rgbs]
        return _Prepared(
            affine=_affines(layers),
            rgb_affine=_affines(to_rgbs),
            energies=_stacked([weight.square().sum(dim=(2, 3)).T for weight in weights]),
            rgb_weights=_stacked(colours)[:, None],
            kernels=[
                kernel.to(dtype if j >= _FIRST_HALF_LAYER else kernel.dtype).contiguous(memory_format=layout)
                for j, kernel in enumerate(kernels)
            ],
            noises=[layer.noise_const * layer.noise_strength for layer in layers],
            clamp=self.clamp or (_HALF_CLAMP if dtype == torch.float16 else None),
        )
