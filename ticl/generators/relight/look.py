"""The look of an edit: the prior for its light, and the bounded changes that the optimiser may make."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ticl.sun import Light

_KEYS = list(tomllib.loads(Path(__file__).with_name("prior.toml").read_text("utf-8")).values())
_CITY_SKY = (0.034, 0.032, 0.036)
_DAWN_TINT = (0.97, 1.0, 1.09)  # clean morning air reddens the light less

# The parameters θ: how far each may move from the prior, as a natural log of its gain.
LIMITS = {
    "exposure": 0.35,
    "warmth": 0.10,
    "saturation": 0.25,
    "contrast": 0.25,
    "sky_exposure": 0.35,
    "sky_warmth": 0.10,
    "horizon": 0.2,
    "sun_glow": 0.3,
    "clouds": 0.3,
    "lamplight": 0.35,
    "lamp_warmth": 0.08,
    "windows": 0.3,
    "bloom": 0.6,
    "city_sky": 0.6,
}


@dataclass(frozen=True)
class Look:
    """Every value is [B, 1 or 3, 1, 1]."""

    amount: Tensor  # 0 when source and target light are the same
    twilight: Tensor
    ambient: Tensor
    tone: Tensor
    saturation: Tensor
    flatten: Tensor
    zenith: Tensor
    midsky: Tensor
    horizon: Tensor
    sun_glow: Tensor
    cloud: Tensor
    lamps: Tensor
    stars: Tensor
    added_lamps: Tensor
    dimming: Tensor  # how far daylight has gone
    lamp_colour: Tensor
    windows: Tensor
    bloom: Tensor
    city_sky: Tensor
    kept_lamps: Tensor  # lamps that are on in both source and target
    cast: Tensor  # how much of the source's colour is its light's
    floor: Tensor  # the least exposure
    lift: Tensor  # how far a dark source may be brightened


def key_weights(light: Light, elevations: Sequence[float]) -> np.ndarray:
    """How much each of the rising `elevations` counts when interpolating between them."""
    return np.array([np.interp(light.elevation, elevations, row) for row in np.eye(len(elevations))])


def _prior(light: Light) -> dict[str, np.ndarray]:
    weights = key_weights(light, [key["elevation"] for key in _KEYS])
    values = {
        name: np.atleast_1d(weights @ [key[name] for key in _KEYS])
        for name in _KEYS[0]
        if name != "elevation"
    }
    if light.rising:
        for name in ("ambient", "midsky", "horizon", "cloud"):
            values[name] *= np.array(_DAWN_TINT) ** (values["twilight"] * (1 - values["lamps"]))
    return values


def look_between(source: Light, target: Light) -> Look:
    before, after = _prior(source), _prior(target)
    travel = after.pop("phase") - before["phase"]
    # A photo taken around sunset may have its lamps on already, and real ones beat invented ones.
    lit_already = np.maximum(before["lamps"], np.interp(source.elevation, (-3, 3), (1, 0)))
    added_lamps = (after["lamps"] - lit_already).clip(0)
    brightening = (-travel).clip(0, 1)
    values = after | {
        "amount": np.minimum(1, np.abs(travel) / 0.9),
        "twilight": np.maximum(before["twilight"], after["twilight"]),
        "added_lamps": added_lamps,
        "dimming": (after["twilight"] - before["twilight"]).clip(0),
        "lamp_colour": np.ones(3),
        "windows": added_lamps,
        "bloom": added_lamps,
        "city_sky": np.array(_CITY_SKY),
        "kept_lamps": 0.85 * np.minimum(lit_already, after["lamps"]),
        # A darker photo is already exposed for its light, and an earlier hour must not dim it.
        "ambient": after["ambient"] / after["ambient"][1] ** brightening,
        "floor": brightening,
        "cast": 0.55 * before["twilight"],
        "lift": 1.15 + 1.2 * (-travel).clip(0, 2),
    }
    return Look(
        **{name: torch.tensor(value, dtype=torch.float32).view(1, -1, 1, 1) for name, value in values.items()}
    )


def adjust(look: Look, parameters: Tensor) -> Look:
    """Apply θ [B, len(LIMITS)]. tanh bounds it, since CLIP would paint rainbows with any more freedom."""
    bounded = parameters.tanh()[..., None, None, None].unbind(1)
    logs = {name: limit * value for (name, limit), value in zip(LIMITS.items(), bounded, strict=True)}
    gain = {name: value.exp() for name, value in logs.items()}

    def warmer(name: str) -> Tensor:
        return torch.cat([gain[name], torch.ones_like(gain[name]), 1 / gain[name]], dim=1)

    # A bright sky has no headroom: it would clip to one flat colour.
    headroom = 1 - 0.8 * look.horizon.amax(dim=1, keepdim=True)
    sky = (gain["sky_exposure"] * warmer("sky_warmth")) ** headroom
    return replace(
        look,
        ambient=look.ambient * gain["exposure"] ** (1 - 0.7 * look.ambient[:, 1:2]) * warmer("warmth") ** 0.6,
        tone=look.tone + logs["contrast"],
        saturation=look.saturation * gain["saturation"],
        zenith=look.zenith * sky,
        midsky=look.midsky * sky,
        horizon=look.horizon * sky * gain["horizon"] ** headroom,
        sun_glow=look.sun_glow * gain["sun_glow"],
        cloud=look.cloud * sky * gain["clouds"] ** headroom,
        lamp_colour=look.lamp_colour * gain["lamplight"] * warmer("lamp_warmth"),
        windows=look.windows * gain["windows"],
        bloom=look.bloom * gain["bloom"],
        city_sky=look.city_sky * gain["city_sky"],
    )
