"""The prior: how a photograph looks at each height of the sun. Colours and gains are gamma-encoded sRGB."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ticl.sun import Light

_ELEVATIONS = (-17, -10, -5, 0, 6, 16, 50)

# One column per elevation: night, late dusk, blue hour, sunset, golden hour, low sun, noon.
# fmt: off
_PRIOR = {
    # Position along the day's changes. Lights that are 1 apart share nothing.
    "phase":      (3.4, 3.0, 2.4, 1.6, 1.05, 0.5, 0.0),
    # How far this light's sky differs from any daytime sky.
    "twilight":   (1.0, 1.0, 1.0, 1.0, 0.8, 0.2, 0.0),
    "ambient":    ((.14, .175, .25), (.21, .26, .38), (.37, .40, .54), (.70, .58, .56), (.97, .82, .68), (1.02, .96, .88), (1, 1, 1)),
    # Extra gain on bright tones over dark ones: warm sun, cool shade.
    "tone":       ((.6, .6, .55), (.45, .4, .35), (.4, .25, .15), (.62, .25, -.22), (.5, .25, -.15), (.16, .09, -.03), (0, 0, 0)),
    "saturation": (0.35, 0.45, 0.62, 0.85, 1.0, 1.02, 1.0),
    "flatten":    (0.2, 0.2, 0.2, 0.1, 0.0, 0.0, 0.0),
    "zenith":     ((.025, .042, .10), (.045, .09, .22), (.11, .18, .39), (.27, .34, .52), (.38, .51, .70), (.34, .53, .80), (.30, .52, .84)),
    "midsky":     ((.06, .095, .185), (.11, .19, .37), (.30, .33, .54), (.62, .54, .57), (.74, .72, .72), (.58, .71, .86), (.50, .69, .91)),
    "horizon":    ((.125, .17, .26), (.25, .30, .45), (.62, .45, .48), (.90, .57, .40), (.98, .79, .56), (.88, .86, .82), (.77, .85, .94)),
    "sun_glow":   ((0, 0, 0), (.16, .08, 0), (.36, .17, -.06), (.38, .28, .02), (.22, .2, .1), (.08, .06, .02), (0, 0, 0)),
    "cloud":      ((.19, .22, .30), (.25, .27, .38), (.50, .36, .46), (1.08, .68, .45), (1, .85, .66), (1, .96, .9), (.98, .98, .99)),
    "lamps":      (1.0, 0.95, 0.65, 0.0, 0.0, 0.0, 0.0),
    "stars":      (1.0, 0.25, 0.0, 0.0, 0.0, 0.0, 0.0),
}
# fmt: on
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
    "sun_glow": 0.5,
    "clouds": 0.3,
    "lamplight": 0.35,
    "lamp_warmth": 0.2,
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
    lamp_colour: Tensor
    windows: Tensor
    bloom: Tensor
    city_sky: Tensor
    kept_lamps: Tensor  # lamps that are on in both source and target
    cast: Tensor  # how much of the source's colour is its light's
    lift: Tensor  # how far a dark source may be brightened


def _prior(light: Light) -> dict[str, np.ndarray]:
    values = {
        name: np.array(
            [np.interp(light.elevation, _ELEVATIONS, part) for part in np.atleast_2d(np.array(row).T)]
        )
        for name, row in _PRIOR.items()
    }
    if light.rising:
        for name in ("ambient", "midsky", "horizon", "cloud"):
            values[name] *= np.array(_DAWN_TINT) ** (values["twilight"] * (1 - values["lamps"]))
    return values


def look_between(source: Light, target: Light) -> Look:
    before, after = _prior(source), _prior(target)
    travel = after.pop("phase") - before["phase"]
    added_lamps = (after["lamps"] - before["lamps"]).clip(0)
    values = after | {
        "amount": np.minimum(1, np.abs(travel) / 0.9),
        "twilight": np.maximum(before["twilight"], after["twilight"]),
        "lamp_colour": added_lamps,
        "windows": added_lamps,
        "bloom": added_lamps,
        "city_sky": np.array(_CITY_SKY),
        "kept_lamps": np.minimum(before["lamps"], after["lamps"]),
        "cast": 0.55 * before["twilight"],
        "lift": 1.15 + 0.9 * (-travel).clip(0, 2),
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
