"""The look of an edit: the prior for its light, and the bounded changes that the optimiser may make."""

import itertools
import operator
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ticl.generators.relight.palette import Palette
from ticl.generators.relight.style import Style
from ticl.generators.relight.tones import TYPICAL_GROUND
from ticl.sun import Light

_PRIOR = tomllib.loads(Path(__file__).with_name("prior.toml").read_text("utf-8"))
_KEYS = list(itertools.accumulate(_PRIOR.values(), operator.or_))  # each inherits what it leaves out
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
    "sky_tint": 0.15,
    "lamplight": 0.3,
    "lamp_warmth": 0.15,
    "shade": 0.25,
    "shade_warmth": 0.15,
    "windows": 0.15,
    "sparkle": 0.4,
    "haze": 0.6,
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
    added_stars: Tensor
    dimming: Tensor  # how far daylight has gone
    town: Palette  # what the relighter is asked for
    camera: Tensor  # exposure and white balance, as a gain
    lamp_strength: Tensor
    lamp_gain: Tensor  # gains on the relighter's answer
    shade_gain: Tensor
    sun_at: Tensor  # as a share of the width; negative leaves it to the photo
    haze: Tensor  # the colour of lamp-lit air
    windows: Tensor
    sparkle: Tensor  # of bulbs, far lights and their glow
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


def _styled(prior: dict[str, np.ndarray], style: Style) -> dict[str, np.ndarray]:
    """A style's colours are those of a light after sunset. They take over as the lamps come on."""
    chosen = {name: np.array(colour) for name, colour in vars(style).items() if isinstance(colour, tuple)}
    colours = {
        f"town_{name}": chosen[name] for name in ("zenith", "horizon", "ground", "shade") if name in chosen
    }
    if "zenith" in chosen or "horizon" in chosen:
        zenith, horizon = (chosen.get(name, prior[name]) for name in ("zenith", "horizon"))
        colours |= {"zenith": zenith, "midsky": 0.62 * zenith + 0.38 * horizon, "horizon": horizon}
        colours |= {"cloud": 0.75 * horizon + 0.45 * horizon.mean(), "haze": 0.35 * horizon}
    if "glow" in chosen:
        colours["sun_glow"] = chosen["glow"]
    if "shade" in chosen:
        colours["ambient"] = 0.75 * chosen["shade"] / TYPICAL_GROUND + 0.08
    weight = np.minimum(1, prior["lamps"] / 0.5)
    warmer = np.exp(0.2 * (style.warmth or 0) * np.array([1, 0, -1]))
    return {
        **prior,
        **{name: prior[name] + weight * (colour - prior[name]) for name, colour in colours.items()},
        "camera": 2 ** ((style.exposure or 0) / 2.2) * warmer,  # stops are linear, and pixels are not
        "lamp_strength": np.array([1.0 if style.lamps is None else style.lamps]),
        "sun_at": np.array([-1.0 if style.sun_at is None else style.sun_at]),
    }


def look_between(source: Light, target: Light, style: Style | None = None) -> Look:
    before, after = _prior(source), _styled(_prior(target), style or Style())
    travel = after.pop("phase") - before["phase"]
    # A photo taken after sunset may have its lamps on already, and real ones beat invented ones.
    lit_already = np.maximum(before["lamps"], np.interp(source.elevation, (-6, -1), (1, 0)))
    added_lamps = (after["lamps"] - lit_already).clip(0)
    brightening = (-travel).clip(0, 1)
    values = after | {
        "amount": np.minimum(1, np.abs(travel) / 0.9),
        "twilight": np.maximum(before["twilight"], after["twilight"]),
        "added_lamps": added_lamps,
        "added_stars": (after["stars"] - before["stars"]).clip(0),
        "dimming": (after["twilight"] - before["twilight"]).clip(0),
        "windows": np.array([1.1]),
        "sparkle": np.sqrt(after["lamp_strength"]),
        "kept_lamps": 0.85 * np.minimum(lit_already, after["lamps"]),
        # A darker photo is already exposed for its light, and an earlier hour must not dim it.
        "ambient": after["ambient"] / after["ambient"][1] ** brightening,
        "lamp_gain": np.ones(1),
        "shade_gain": np.ones(1),
        "floor": brightening,
        "cast": 0.55 * before["twilight"],
        "lift": 1.15 + 1.2 * (-travel).clip(0, 2),
    }
    tensors = {name: torch.tensor(value).float().view(1, -1, 1, 1) for name, value in values.items()}
    town = Palette(**{field.name: tensors.pop(f"town_{field.name}") for field in fields(Palette)})
    return Look(town=town, **tensors)


def night_palette() -> Palette:
    return look_between(Light.at(12), Light.at(0)).town


def adjust(look: Look, parameters: Tensor) -> Look:
    """Apply θ [B, len(LIMITS)]. tanh bounds it, since CLIP would paint rainbows with any more freedom."""
    bounded = parameters.tanh()[..., None, None, None].unbind(1)
    logs = {name: limit * value for (name, limit), value in zip(LIMITS.items(), bounded, strict=True)}
    gain = {name: value.exp() for name, value in logs.items()}

    def warmer(name: str) -> Tensor:
        return torch.cat([gain[name], torch.ones_like(gain[name]), 1 / gain[name]], dim=1)

    # A bright sky has no headroom: it would clip to one flat colour.
    headroom = 1 - 0.8 * look.horizon.amax(dim=1, keepdim=True)
    unchanged = torch.ones_like(gain["sky_tint"])
    greener = torch.cat([unchanged, gain["sky_tint"] ** look.lamps, unchanged], dim=1)
    sky = (gain["sky_exposure"] * warmer("sky_warmth") * greener) ** headroom
    town = replace(
        look.town, zenith=look.town.zenith * sky, horizon=look.town.horizon * sky * gain["horizon"]
    )
    sky = sky ** (1 - 0.45 * look.stars)  # unchecked, the guide turns a moonlit sky violet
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
        town=town,
        lamp_gain=gain["lamplight"] * warmer("lamp_warmth"),
        shade_gain=gain["shade"] * warmer("shade_warmth"),
        haze=look.haze * gain["haze"],
        windows=look.windows * gain["windows"],
        sparkle=look.sparkle * gain["sparkle"],
    )
