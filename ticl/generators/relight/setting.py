"""What kind of place a photo shows, and in what light: linear probes on DINOv2's summary and the colours."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from ticl.sun import Light

SETTINGS = ("indoors", "town", "country", "other")
ELEVATIONS = {"day": 45.0, "sunset": 1.0, "dusk": -6.0, "night": -20.0}
WEIGHTS_FILE = Path(__file__).with_name("setting.safetensors")


@dataclass(frozen=True)
class Setting:
    """Chances, for the picture as a whole."""

    indoors: float
    town: float


def describe(picture: Tensor, summary: Tensor, patches: Tensor) -> Tensor:
    """From the picture [1, 3, H, W], DINOv2's class token [384] and its patches [384, h, w].

    DINOv2 was trained to ignore brightness and colour, so the probes get those of the top and the rest apart.
    """
    bands = F.adaptive_avg_pool2d(picture[0], 32).split([12, 20], dim=1)
    colours = torch.cat([band.flatten(1).quantile(torch.tensor([0.1, 0.5, 0.9]), dim=1) for band in bands])
    return torch.cat(
        [summary.float().cpu(), patches.float().mean(dim=(1, 2)).cpu(), 30 * (colours.flatten() - 0.4)]
    )


@functools.cache
def _probes() -> dict[str, Tensor]:
    return load_file(WEIGHTS_FILE)


def _logits(probe: str, description: Tensor) -> Tensor:
    return F.linear(description, _probes()[f"{probe}.weight"], _probes()[f"{probe}.bias"])


def read_setting(description: Tensor) -> Setting:
    chances = dict(zip(SETTINGS, _logits("setting", description).softmax(dim=0).tolist(), strict=True))
    return Setting(indoors=chances["indoors"], town=chances["town"])


def read_light(description: Tensor, of: Literal["source", "result"]) -> Light:
    """Squaring the chances keeps an unlikely light from pulling the sun far from the likely one."""
    weights = (2 * _logits(of, description)).softmax(dim=0)
    return Light(float(weights @ torch.tensor(list(ELEVATIONS.values()))), rising=False)
