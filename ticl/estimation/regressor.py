"""Regressors of the time of day: plain scalar, and the circular ones of Braakman and Gielisse."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ticl.backbones.resnet import resnet_trunk
from ticl.clock import class_centres
from ticl.features.probe import Standardise

_OUTPUTS = {"scalar": 1, "cyclic": 2, "von-mises": 3}
_HIDDEN = 256
_RADIANS_PER_HOUR = math.pi / 12


class Regressor(nn.Module):
    """A small network on frozen features [B, width], or if `finetuned` a whole ResNet on prepared images."""

    label = "hour"

    def __init__(
        self, kind: str, width: int, backbone: str, preprocessing: str, finetuned: bool = False
    ) -> None:
        super().__init__()
        self.kind, self.width, self.finetuned = kind, width, finetuned
        self.backbone, self.preprocessing = backbone, preprocessing
        if finetuned:
            self.trunk, self.output = resnet_trunk(backbone), nn.Linear(width, _OUTPUTS[kind])
        else:
            # Frozen features share a large offset, which would saturate the tanh outputs.
            self.trunk = nn.Sequential(Standardise(width), nn.Linear(width, _HIDDEN), nn.ReLU())
            self.output = nn.Linear(_HIDDEN, _OUTPUTS[kind])

    def forward(self, inputs: Tensor) -> Tensor:
        return self.output(self.trunk(inputs)).float()

    def loss(self, outputs: Tensor, hours: Tensor) -> Tensor:
        """One value per sample."""
        if self.kind == "scalar":
            return (outputs[:, 0].sigmoid() - hours / 24).square()
        agreement = (_direction(outputs) * _on_circle(hours)).sum(dim=1)
        if self.kind == "cyclic":
            return 1 - agreement
        # −log of exp(κ cos) / (2π I0(κ)); i0e is I0(κ)·exp(−κ), which does not overflow.
        concentration = F.softplus(outputs[:, 2])
        return concentration * (1 - agreement) + (2 * math.pi * torch.special.i0e(concentration)).log()

    def hours(self, outputs: Tensor) -> Tensor:
        if self.kind == "scalar":
            return outputs[:, 0].sigmoid() * 24 % 24
        cosine, sine = _direction(outputs).unbind(dim=1)
        return torch.atan2(sine, cosine) / _RADIANS_PER_HOUR % 24

    def distribution(self, outputs: Tensor) -> Tensor | None:
        """Probabilities of the 24 hours. Only the von Mises regressor says how sure it is."""
        if self.kind != "von-mises":
            return None
        minutes = _on_circle(torch.from_numpy(class_centres(24 * 12)).to(outputs))
        density = (F.softplus(outputs[:, 2:]) * _direction(outputs) @ minutes.T).softmax(dim=1)
        return density.unflatten(1, (24, -1)).sum(dim=2)


def _direction(outputs: Tensor) -> Tensor:
    return F.normalize(outputs[:, :2].tanh(), dim=1)


def _on_circle(hours: Tensor) -> Tensor:
    angles = hours * _RADIANS_PER_HOUR
    return torch.stack([angles.cos(), angles.sin()], dim=1)
