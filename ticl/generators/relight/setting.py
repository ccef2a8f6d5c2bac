"""What kind of place a photo shows: a linear probe on DINOv2's summary of it."""

import functools
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

SETTINGS = ("indoors", "town", "country", "other")
WEIGHTS_FILE = Path(__file__).with_name("setting.safetensors")


@dataclass(frozen=True)
class Setting:
    """Chances, for the picture as a whole."""

    indoors: float
    town: float


def describe(summary: Tensor, patches: Tensor) -> Tensor:
    """[768], from the class token [384] and the patches [384, h, w]."""
    return torch.cat([summary.float(), patches.float().mean(dim=(1, 2))]).cpu()


@functools.cache
def _probe() -> dict[str, Tensor]:
    return load_file(WEIGHTS_FILE)


def read_setting(summary: Tensor, patches: Tensor) -> Setting:
    logits = F.linear(describe(summary, patches), _probe()["weight"], _probe()["bias"])
    chances = dict(zip(SETTINGS, logits.softmax(dim=0).tolist(), strict=True))
    return Setting(indoors=chances["indoors"], town=chances["town"])
