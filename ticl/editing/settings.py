"""Everything that decides how a picture is edited. Loads no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Method = Literal["relight", "stylegan", "diffusion"]
Recipe = Literal["default", "paper"]
Loss = Literal["clip", "directional", "ticl"]
Perceptual = Literal["lpips", "dinov2"]


@dataclass(frozen=True)
class EditSettings:
    """None leaves a choice to the method and its recipe."""

    method: Method = "relight"
    head: Path | None = None
    device: str | None = None
    seed: int = 0
    steps: int | None = None
    learning_rate: float | None = None
    ticl_weight: float | None = None
    clip_weight: float | None = None
    l2_weight: float | None = None
    batch_size: int | None = None
    # relight
    lights: bool = True
    # stylegan and diffusion
    generator: str | None = None
    raw: bool = False
    # stylegan
    recipe: Recipe = "default"
    loss: Loss = "ticl"
    truncation: float | None = None
    perceptual: Perceptual = "lpips"
    inversion_steps: int | None = None
    # diffusion
    prompt: str | None = None
    noise: float | None = None
    base: str | None = None  # --base: the SD-Turbo folder or hub name that CycleGAN-Turbo files build on
    direction: Literal["a2b", "b2a"] | None = None  # --direction of a user's own CycleGAN-Turbo file
