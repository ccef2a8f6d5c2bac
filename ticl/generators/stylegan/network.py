"""The whole generator: seeds to W+, and W+ to pictures."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ticl.errors import TiclError
from ticl.generators.stylegan.synthesis import Dense, Synthesis


@dataclass(frozen=True)
class Architecture:
    channels: tuple[int, ...]  # at 4, 8, 16, ... px
    mapping_widths: tuple[int, ...] = (512,) * 9  # z, then each layer's output; the last is w
    conv_clamp: float | None = 256.0
    mapping_lr: float = 0.01
    z_epsilon: float = 1e-8

    @classmethod
    def published(cls, resolution: int, channel_base: int = 32768) -> "Architecture":
        """NVIDIA's config-f; a base of 16384 gives the half-width models."""
        sides = [4 << i for i in range(resolution.bit_length() - 2)]
        return cls(tuple(min(channel_base // side, 512) for side in sides))


class Mapping(nn.Module):
    w_avg: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.z_dim, self.epsilon = architecture.mapping_widths[0], architecture.z_epsilon
        for i, (inputs, outputs) in enumerate(itertools.pairwise(architecture.mapping_widths)):
            self.add_module(f"fc{i}", Dense(inputs, outputs, lr=architecture.mapping_lr))
        self.register_buffer("w_avg", torch.zeros(architecture.mapping_widths[-1]))

    def forward(self, z: Tensor) -> Tensor:
        x = z * (z.square().mean(dim=1, keepdim=True) + self.epsilon).rsqrt()
        for layer in self.children():
            x = F.leaky_relu(layer(x), 0.2) * math.sqrt(2)
        return x

    @torch.no_grad()
    def population(self, count: int = 10_000) -> Tensor:
        """Untruncated w [count, w_dim], the same every time."""
        z = torch.randn(count, self.z_dim, generator=torch.Generator().manual_seed(123))
        return self(z.to(self.w_avg.device))


class StyleGan(nn.Module):
    """Built with random weights. `load_stylegan` gives a trained one, frozen; deep-copy it to train."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.w_dim, self.rows = architecture.mapping_widths[-1], 2 * len(architecture.channels)
        self.resolution = 2 << len(architecture.channels)
        self.mapping = Mapping(architecture)
        self.synthesis = Synthesis(architecture.channels, self.w_dim, architecture.conv_clamp)

    @property
    def device(self) -> torch.device:
        return self.mapping.w_avg.device

    def broadcast(self, w: Tensor) -> Tensor:
        """[B, w_dim] to W+ [B, rows, w_dim]."""
        return w[:, None].repeat(1, self.rows, 1)

    @torch.no_grad()
    def latents(self, seeds: Sequence[int], truncation: float = 1.0) -> Tensor:
        """W+ of seeds, which draw the same pictures as in NVIDIA's tools."""
        if not all(0 <= seed < 2**32 for seed in seeds):
            raise TiclError(f"seeds run from 0 to {2**32 - 1}")
        z = np.stack([np.random.RandomState(seed).randn(self.mapping.z_dim) for seed in seeds])
        w = self.mapping(torch.from_numpy(z).float().to(self.device))
        return self.broadcast(self.mapping.w_avg.lerp(w, truncation))

    def forward(self, ws: Tensor) -> Tensor:
        """W+ to [B, 3, R, R], nominally in 0..1."""
        return self.synthesis(ws) * 0.5 + 0.5


@dataclass(frozen=True)
class BoundLatents:
    """The paper's parameters: all of W+, or its rows after those that are `held`."""

    network: StyleGan
    start: Tensor
    held: Tensor | None = None

    def render(self, parameters: Tensor) -> Tensor:
        return self.network(parameters if self.held is None else torch.cat([self.held, parameters], dim=1))
