"""Taking the day out of a photo's ground: its haze, its exposure, and its patches of sun and shadow."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from ticl.generators.relight.filters import (
    Array,
    blur,
    brightest,
    length_unit,
    luma,
    ramp,
    resize,
    snap,
    square,
    tinted,
    weighted,
)
from ticl.generators.relight.tones import TYPICAL_GROUND

VEIL_REMOVED = 0.55
_FLATTEN = 0.4
_AGAINST_BLUE = np.array([0.35, 0, -0.65], np.float32)


@dataclass(frozen=True)
class Daylight:
    colour: Array  # the ground's mean
    veil: float  # the darkest ground: daylight scattered by haze or the lens
    relief: Array  # [H, W]: log of the broad brightness over its mean
    flare: Array  # [H, W]: log of what a low sun in the frame adds to that

    @functools.cached_property
    def evening_gain(self) -> Array:
        """[H, W]: brings the unveiled ground to an even, typical brightness, ready for lamps."""
        exposure = np.clip((TYPICAL_GROUND / (luma(self.colour) - self.veil + 0.02)) ** 0.85, 0.5, 1.9)
        return exposure * np.minimum(np.exp(-_FLATTEN * self.relief - self.flare), 1.6)

    def surface(self, ground: Array, unshadow: Array | None = None) -> Array:
        """`ground`, of any size, as the relighter sees it."""
        gain = tinted(self.evening_gain, np.ones(3, np.float32)) * (
            1 if unshadow is None else np.exp(unshadow)
        )
        return (ground - VEIL_REMOVED * self.veil).clip(0) * resize(gain, ground.shape)

    def unshadow(self, ground: Array, regions: Mapping[str, Array]) -> Array:
        """[H, W, 3]: log of the gain that brings sun and shadow on one street or wall closer together."""
        # A median keeps a shadow's edge, and leaves out paint, joints and other thin marks.
        base = cv2.medianBlur((255 * ground).astype(np.uint8), 5)
        level = np.log((base / np.float32(255) - VEIL_REMOVED * self.veil).clip(0) + 0.025)
        level -= _FLATTEN * self.relief[..., None]
        kernel = square(26 * length_unit(ground))
        paint, lift = cv2.morphologyEx(luma(level), cv2.MORPH_TOPHAT, kernel), np.zeros_like(level)
        for name, fade, narrow in (("street", 0.9, paint), ("facade", 0.4, 0)):
            share = ramp(regions[name], 0.3, 0.7)
            if (sure := share[::2, ::2] > 0.5).any():
                gap = np.median(level[::2, ::2][sure], axis=0) - level
                bluer = gap[..., 0] - gap[..., 2]
                # Paint and snow are as bright as a patch of sun, but paint is narrow and snow no warmer.
                sunlit = ramp(blur(bluer, 1.5), -0.03, -0.12)
                grey = (luma(gap) + narrow).clip(-0.25 - 0.6 * sunlit, 1.1)
                # Shadows are lit by the blue sky alone. Any other difference of colour is the surface's own.
                blueness = tinted(bluer.clip(0, 0.6) * ramp(grey, 0.1, 0.5), _AGAINST_BLUE)
                lift += weighted(grey[..., None] + blueness, fade * share)
        return lift


def neutral_balance(ground: Array, regions: Mapping[str, Array], sky: Array) -> Array:
    """The gain [3] that makes greyish walls and roads grey. A cool cast would turn lamplight olive."""
    pixels = ground[::2, ::2] + 0.01
    peak = brightest(pixels)
    greyish = ramp(1 + brightest(-pixels) / peak, 0.35, 0.15) * ramp(peak, 0.98, 0.9)
    weights = ((regions["facade"] + regions["street"]) * (1 - sky))[::2, ::2] * greyish
    cast = np.einsum("hwc,hw->c", pixels, weights) + 0.002 * weights.size
    return (luma(cast) / cast).clip(0.85, 1.15)


def measure_daylight(ground: Array, sky: Array) -> Daylight:
    brightness, solid, unit = luma(ground), 1.001 - sky, length_unit(ground)
    colour = np.einsum("hwc,hw->c", ground, solid) / solid.sum()
    broad = snap(brightness, ground, 24 * unit, 0.1)[0]
    relief = np.log((broad + 0.05) / (luma(colour) + 0.05))
    golden = blur(
        ramp(ground[..., 0] - ground[..., 2], 0.3, 0.5) * ramp(ground[..., 0], 0.85, 0.97), 70 * unit
    )
    return Daylight(
        colour=colour,
        veil=float(min(np.quantile(brightness[::4, ::4], 0.01), 0.7 * luma(colour))),
        relief=relief,
        flare=(relief - 0.35).clip(0) * ramp(golden, 0.02, 0.15),
    )
