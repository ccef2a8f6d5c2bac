"""The paper's time encoder: a class, as a one-hot vector or a code of its clock time, to an embedding."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from ticl.clock import class_centres

_HIDDEN = ((512, 0.1), (1024, 0.3), (1024, 0.3), (1024, 0.1))  # width, dropout
_CODE_WIDTH = 512


class TimeEncoder(nn.Module):
    """Gives the embeddings of all classes at once, [C, dim]. Parameter names follow the authors' files.

    With the encoding "none" it is one linear layer on the one-hot: a free vector per class.
    """

    def __init__(self, classes: int, dim: int, encoding: str = "one-hot") -> None:
        super().__init__()
        self.code = _CODES[encoding](classes)
        width = self.code().shape[1]
        self.capsule = nn.Sequential()
        for hidden, dropout in () if encoding == "none" else _HIDDEN:
            self.capsule.extend(
                [nn.Linear(width, hidden), nn.BatchNorm1d(hidden), nn.ReLU(), nn.Dropout(dropout)]
            )
            width = hidden
        self.head = nn.Sequential(nn.Linear(width, dim))

    def forward(self) -> Tensor:
        return self.head(self.capsule(self.code()))


class _Fixed(nn.Module):
    codes: Tensor

    def __init__(self, codes: Tensor) -> None:
        super().__init__()
        self.register_buffer("codes", codes, persistent=False)

    def forward(self) -> Tensor:
        return self.codes


class _Time2Vec(nn.Module):
    """Kazemi et al. 2019: one linear and many sine components, with learnt frequencies and phases."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.times = _Fixed(_hour_and_minute(classes))
        self.linear = nn.Linear(2, _CODE_WIDTH)
        nn.init.normal_(self.linear.weight[1:], std=2 * math.pi)

    def forward(self) -> Tensor:
        angles = self.linear(self.times())
        return torch.cat([angles[:, :1], angles[:, 1:].sin()], dim=1)


def _random_fourier(classes: int) -> nn.Module:
    angles = 2 * math.pi * _hour_and_minute(classes) @ torch.randn(2, _CODE_WIDTH // 2)
    return _Fixed(torch.cat([angles.cos(), angles.sin()], dim=1))


def _hour_and_minute(classes: int) -> Tensor:
    """Each class's centre as (hour / 24, minute / 60), [C, 2]."""
    hours = torch.from_numpy(class_centres(classes)).float()
    return torch.stack([hours.floor() / 24, hours.frac()], dim=1)


def _one_hot(classes: int) -> nn.Module:
    return _Fixed(torch.eye(classes))


_CODES: dict[str, Callable[[int], nn.Module]] = {
    "one-hot": _one_hot,
    "none": _one_hot,
    "rff": _random_fourier,
    "time2vec": _Time2Vec,
}
