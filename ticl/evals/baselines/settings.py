"""The baselines' settings, with their published defaults. Loads no torch."""

from typing import Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)


class StrictSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class BaselineSettings(StrictSettings):
    prompt: str = "photo taken at {period}"  # {period} is night, sunset, noon and so on
    seed: int = Field(0, ge=0, lt=2**32)


class NadaSettings(BaselineSettings):
    source_prompt: str = "photo"
    steps: NonNegativeInt = 301
    learning_rate: PositiveFloat = 0.0016
    samples: PositiveInt = 2  # per step
    layers: PositiveInt = 18  # convolutions trained per step


class ClipStylerSettings(BaselineSettings):
    source_prompt: str = "a Photo"
    steps: NonNegativeInt = 200
    learning_rate: PositiveFloat = 5e-4
    size: int = Field(512, ge=32, le=4096, multiple_of=8)
    crops: PositiveInt = 64  # each a quarter of `size` wide
    threshold: NonNegativeFloat = 0.7
    content: Literal["vgg19", "dinov2"] = "vgg19"
