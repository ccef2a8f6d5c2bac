"""The baselines' settings, with their published defaults unless noted. Loads no torch."""

from typing import Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from ticl.options import nearest


class StrictSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_names_and_booleans(cls, table: Any) -> Any:
        if isinstance(table, dict) and cls.model_config["extra"] == "forbid":
            for name, value in table.items():
                if name not in cls.model_fields:
                    raise ValueError(f"{name}: no such setting here{nearest(name, cls.model_fields)}")
                if isinstance(value, bool):  # pydantic would count it as 0 or 1
                    raise ValueError(f"{name} cannot be true or false")
        return table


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
    content: Literal["vgg16", "vgg19", "dinov2"] = "vgg16"  # published with vgg19
