"""Photos bound to one diffusion step, which then depends only on the text embedding."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.generators.diffusion.networks import Networks

# A panorama is at most this many training sides long, which bounds the padding of a thin one.
_LONGEST = 8


def working_size(size: tuple[int, int], side: int) -> tuple[int, int]:
    """Height and width with the photo's shape and the area of a training image."""
    scale = min(side / math.sqrt(size[0] * size[1]), _LONGEST * side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


@dataclass(frozen=True)
class BoundStep:
    networks: Networks
    start: Tensor  # [B, 77, D]: the prompts' embeddings
    latents: Tensor  # [B, 4, h, w]: z_t
    timesteps: Tensor  # [B]
    skips: tuple[Tensor, ...]  # none for SD-Turbo
    height: int
    width: int

    def render(self, parameters: Tensor) -> Tensor:
        clean = self.networks.denoise(self.latents, self.timesteps, parameters)
        return self.networks.decode(clean, self.skips)[:, :, : self.height, : self.width]


def bind(networks: Networks, images: Tensor, embeddings: Tensor, noise: float, seed: int) -> BoundStep:
    """`noise`, up to 1, is SD-Turbo's image-to-image strength. CycleGAN-Turbo adds none."""
    device, count = networks.alphas.device, len(networks.alphas)
    height, width = images.shape[2:]
    # Padded, not stretched, so that nothing moves.
    padding = (0, -width % networks.stride, 0, -height % networks.stride)
    mean, deviation, skips = networks.encode(F.pad(images.to(device), padding, mode="replicate"))

    # Random numbers in diffusers' order. All pictures share them, so batching changes nothing.
    random = torch.Generator().manual_seed(seed)
    spread, added = (torch.randn(1, *mean.shape[1:], generator=random).to(device) for _ in range(2))
    latents, timestep = mean + deviation * spread, count - 1
    if not networks.translates:
        timestep = max(1, round(noise * count)) - 1
        alpha = networks.alphas[timestep]
        latents = alpha.sqrt() * latents + (1 - alpha).sqrt() * added
    timesteps = torch.full((len(images),), timestep, device=device)
    return BoundStep(
        networks=networks,
        start=embeddings.to(device),
        latents=latents,
        timesteps=timesteps,
        skips=skips,
        height=height,
        width=width,
    )
