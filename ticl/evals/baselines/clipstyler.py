"""CLIPstyler (Kwon and Ye 2022): train a small U-Net on one picture until its patches match a text."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision import transforms
from torchvision.transforms.functional import adjust_contrast, normalize, perspective

from ticl.backbones.clip import Clip
from ticl.backbones.dino import PATCH, load_dino
from ticl.evals.baselines.settings import ClipStylerSettings
from ticl.losses.guidance import directional_loss
from ticl.losses.perceptual import load_convolutions
from ticl.ops.resize import IMAGENET_MEAN, IMAGENET_STD, resize

Content = Callable[[Tensor], list[Tensor]]
"""Images to the feature maps that must stay the same."""

_WIDTHS = (16, 32, 64, 128)
_DIRECTIONAL, _PATCH, _CONTENT, _VARIATION = 500, 9000, 150, 0.002
_SAVED_CONTRAST = 1.5


def load_content(name: Literal["vgg16", "vgg19", "dinov2"], device: torch.device) -> Content:
    if name == "dinov2":
        dino = load_dino(device)

        def patches(images: Tensor) -> list[Tensor]:
            side = min(224, images.shape[2] // PATCH * PATCH)
            return [dino(resize(images, side, side))[1]]

        return patches
    vgg = load_convolutions(name).to(device)
    end_of_4_2, end_of_5_2 = (21, 28) if name == "vgg16" else (23, 32)  # those convolutions, with their ReLUs

    def features(images: Tensor) -> list[Tensor]:
        relu4_2 = vgg[:end_of_4_2](normalize(images, IMAGENET_MEAN, IMAGENET_STD))
        return [relu4_2, vgg[end_of_4_2:end_of_5_2](relu4_2)]

    return features


@dataclass(frozen=True)
class ClipStyler:
    clip: Clip
    content: Content
    settings: ClipStylerSettings

    def stylise(self, image: Tensor, direction: Tensor) -> Tensor:
        """[1, 3, H, W] in 0..1 to the same, along a `text_direction`."""
        source = resize(image.to(self.clip.device), self.settings.size, self.settings.size)
        # Initial weights and crops are both drawn on the CPU, from the global generator.
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.default_generator.manual_seed(self.settings.seed)
            network = self._train(source, direction)
        with torch.no_grad():
            return resize(adjust_contrast(network(source), _SAVED_CONTRAST), *image.shape[2:])

    def _train(self, source: Tensor, direction: Tensor) -> nn.Module:
        settings = self.settings
        network = _UNet().to(source.device)
        optimiser = torch.optim.Adam(network.parameters(), settings.learning_rate)
        schedule = torch.optim.lr_scheduler.StepLR(optimiser, 100, 0.5)
        source_embedding, source_content = self.clip.embed_images(source), self.content(source)
        for _ in range(settings.steps):
            styled = network(source)
            patches = torch.cat([_random_patch(styled) for _ in range(settings.crops)])
            prepared = torch.cat([self.clip.prepare(styled), self.clip.prepare(patches)])
            losses = directional_loss(self.clip.embed_prepared(prepared), source_embedding, direction)
            whole, per_patch = losses[0], losses[1:]
            # Patches that already match are left alone, or the text would be written all over them.
            patch = per_patch.masked_fill(per_patch < settings.threshold, 0).mean()
            content = sum(map(F.mse_loss, self.content(styled), source_content))
            loss = (
                _DIRECTIONAL * whole + _PATCH * patch + _CONTENT * content + _VARIATION * _variation(styled)
            )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        return network


def _random_patch(image: Tensor) -> Tensor:
    side = image.shape[2] // 4
    corners = transforms.RandomPerspective.get_params(side, side, 0.5)
    # A pixel exactly on the warp's vanishing line comes back as NaN. It lies outside the patch.
    return perspective(transforms.RandomCrop(side)(image), *corners).nan_to_num()


def _variation(x: Tensor) -> Tensor:
    """The L2 norms of the differences to four neighbours, summed."""
    diagonals = x[..., 1:, 1:] - x[..., :-1, :-1], x[..., 1:, :-1] - x[..., :-1, 1:]
    return torch.stack([step.norm() for step in (x.diff(dim=2), x.diff(dim=3), *diagonals)]).sum()


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.InstanceNorm2d(outputs, affine=True), nn.ReLU())


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.body = nn.Sequential(_layer(inputs, outputs, stride), _layer(outputs, outputs))
        self.shortcut = nn.Conv2d(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return self.shortcut(x) + self.body(x)


class _UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        levels = list(itertools.pairwise(_WIDTHS))
        self.first = _Residual(3, _WIDTHS[0])
        self.down = nn.ModuleList(_Residual(narrow, wide, stride=2) for narrow, wide in levels)
        self.up = nn.ModuleList(_Residual(narrow + wide, narrow) for narrow, wide in reversed(levels))
        self.last = nn.Conv2d(_WIDTHS[0], 3, 3, padding=1)

    def forward(self, image: Tensor) -> Tensor:
        x, skips = self.first(image), []
        for block in self.down:
            skips.append(x)
            x = block(x)
        for block in self.up:
            x = block(torch.cat([skips.pop(), F.interpolate(x, scale_factor=2.0)], dim=1))
        return self.last(x).sigmoid()
