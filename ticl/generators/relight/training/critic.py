"""The relighter's critic: small heads on pixels and on a frozen ResNet-18."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval
from torch.nn.utils.parametrizations import spectral_norm

from ticl.backbones.resnet import load_resnet
from ticl.generators.relight.regions import REGIONS

_WIDTH = 64


class Textures(nn.Module):
    """The picture, and the first three stages of ResNet-18 on it. Frozen."""

    def __init__(self) -> None:
        super().__init__()
        net = load_resnet("resnet18")
        for parent in net.modules():  # folding each batch norm into its convolution saves a pass
            for index in (1, 2):
                if isinstance(norm := getattr(parent, f"bn{index}", None), nn.BatchNorm2d):
                    setattr(parent, f"conv{index}", fuse_conv_bn_eval(getattr(parent, f"conv{index}"), norm))
                    setattr(parent, f"bn{index}", nn.Identity())
        first = nn.Sequential(net.conv1, net.maxpool, nn.ReLU(), net.layer1)
        self.stages = nn.ModuleList([first, net.layer2, net.layer3])
        self.eval().requires_grad_(False).to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> list[Tensor]:
        # The noise hides JPEG's traces, which differ between bright and dark photos.
        noisy = images + 0.008 * torch.randn_like(images)
        states = [((noisy - 0.3) / 0.22).contiguous(memory_format=torch.channels_last)]
        for stage in self.stages:
            states.append(stage(states[-1]))
        return states


def _layer(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - stride + 1) // 2)
    return nn.Sequential(spectral_norm(convolution), nn.LeakyReLU(0.2, inplace=True))


class Critic(nn.Module):
    scales: Tensor

    def __init__(self, real: list[Tensor]) -> None:
        """`real` is a sample of real nights' textures, which sets the scale of each."""
        super().__init__()
        self.register_buffer("scales", torch.stack([part.square().mean().sqrt() for part in real]))
        self.heads = nn.ModuleList(
            [
                nn.Sequential(_layer(3, 16, 4, 2), _layer(16, 32, 4, 2), _layer(32, _WIDTH, 4, 2)),
                nn.Sequential(_layer(64, _WIDTH, 2, 2), _layer(_WIDTH, _WIDTH, 3)),
                nn.Sequential(_layer(128, _WIDTH, 1), _layer(_WIDTH, _WIDTH, 3)),
                nn.Sequential(_layer(256, _WIDTH, 1), _layer(_WIDTH, _WIDTH, 3)),
            ]
        )
        self.readouts = nn.ModuleList(
            spectral_norm(nn.Conv2d(len(REGIONS) + 9, _WIDTH, 1)) for _ in self.heads
        )

    def forward(self, textures: list[Tensor], regions: Tensor, colours: Tensor) -> list[Tensor]:
        """A map of scores per head, high where it looks real. `colours` is [B, 9, 1, 1]."""
        context = torch.cat([regions, (colours - 0.3).expand(-1, -1, *regions.shape[2:])], dim=1)
        scores = []
        for texture, scale, head, readout in zip(
            textures, self.scales, self.heads, self.readouts, strict=True
        ):
            state = head(texture / scale)
            scores.append(
                (state * readout(F.adaptive_avg_pool2d(context, state.shape[2:]))).sum(dim=1).float()
            )
        return scores
