"""Finding the W+ latent that draws a photo."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.editing.optimise.loop import Schedule, optimise
from ticl.editing.stylegan.settings import Perceptual
from ticl.errors import TiclError
from ticl.generators.stylegan.network import StyleGan
from ticl.generators.stylegan.offsets import BoundOffsets
from ticl.images.photo import Photo
from ticl.losses.perceptual import DinoDistance, PerceptualDistance, load_lpips
from ticl.losses.scene import shrunk

STEPS = 100
_SIDE = 256
_PIXEL_WEIGHT = 20.0
_PRIOR_WEIGHT = 0.03  # a latent far from those the generator learned on no longer edits well


def load_perceptual(name: Perceptual, device: torch.device) -> PerceptualDistance:
    if name == "dinov2":
        from ticl.backbones.dino import load_dino

        return DinoDistance(load_dino(device))
    try:
        return load_lpips(device, "vgg")
    except TiclError as error:
        raise TiclError(f"{error}; or invert with --perceptual dinov2") from error


def squashed(photo: Photo, network: StyleGan) -> Tensor:
    """The whole frame as a square, at the size where it is compared: a crop would leave parts unlit."""
    side = min(network.resolution, _SIDE)
    preview = torch.from_numpy(photo.preview(4 * side))
    return F.interpolate(preview, (side, side), mode="bilinear", antialias=True).to(network.device)


def psnr(render: Tensor, square: Tensor) -> float:
    """In dB, of one render against `squashed` of its photo."""
    return -10 * F.mse_loss(shrunk(render.clamp(0, 1), _SIDE), square).log10().item()


@dataclass(frozen=True)
class _Objective:
    generator: BoundOffsets
    perceptual: PerceptualDistance
    squares: Tensor
    embedded: Tensor

    def __call__(self, parameters: Tensor) -> Tensor:
        images = shrunk(self.generator.render(parameters), _SIDE)
        return (
            self.perceptual.to_embedded(images, self.embedded)
            + _PIXEL_WEIGHT * (images - self.squares).square().mean(dim=(1, 2, 3))
            + _PRIOR_WEIGHT * parameters.square().mean(dim=(1, 2))
        )


def invert(
    network: StyleGan,
    spread: Tensor,
    perceptual: PerceptualDistance,
    squares: Tensor,
    steps: int,
    after_step: Callable[[int, Tensor], None] | None = None,
) -> tuple[Tensor, Tensor]:
    """W+ [B, rows, w_dim] for `squashed` photos, and the perceptual distance [B] that remains."""
    mean = network.broadcast(network.mapping.w_avg.expand(len(squares), -1))
    generator = BoundOffsets(network=network, spread=spread, origin=mean, start=torch.zeros_like(mean))
    objective = _Objective(
        generator=generator, perceptual=perceptual, squares=squares, embedded=perceptual.embed(squares)
    )
    found = optimise(objective, generator.start, Schedule(steps, 0.15, ramp_down=0.4), after_step)
    images = shrunk(generator.render(found).clamp(0, 1), _SIDE)
    return generator.latents(found), perceptual.to_embedded(images, objective.embedded)
