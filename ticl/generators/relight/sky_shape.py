"""The lie of a photo's sky: its colour between the clouds, where the sun sets, and where stars show."""

import cv2
import numpy as np

from ticl.generators.relight.filters import (
    Array,
    blur,
    brightest,
    grow,
    halved,
    length_unit,
    luma,
    ramp,
    resize,
    rows_around,
    shrink,
    tinted,
    weighted,
)

CLOUD_CHANNELS = (0.55, 0.35, 0.1)  # red tells cloud from blue sky


def cloud_level(image: Array) -> Array:
    return image @ np.array(CLOUD_CHANNELS, np.float32)


def clear_sky(image: Array, sky: Array) -> Array:
    """A smooth surface under the sky's colour, so that clouds stand out from it."""
    factor = max(1, max(sky.shape) / 96)
    colours, known = shrink(image, factor), shrink(sky, factor) > 0.97
    if known.sum() < 12:
        return tinted(np.ones_like(sky), np.einsum("hwc,hw->c", image, sky) / (sky.sum() + 1e-3))
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in known.shape), indexing="ij")
    y, x = (axis.clip(axis[known].min(), axis[known].max()) for axis in (y, x))
    terms = np.dstack([np.ones_like(x), x, y, x * x, x * y, y * y, y**3])
    rows, wanted, weights = terms[known], colours[known], np.ones(known.sum())
    for _ in range(6):
        weighted = rows.T * weights
        fit = np.linalg.solve(
            weighted @ rows + 1e-4 * weights.sum() * np.diag([0, 1, 1, 1, 1, 1, 1]), weighted @ wanted
        )
        error = cloud_level(wanted - rows @ fit)
        weights = np.where(error > 0, 0.35, 0.65) / (np.abs(error) + 0.02)
    surface = (terms @ fit).clip(wanted.min(axis=0), wanted.max(axis=0))
    # A deep blue is clear sky, however far a polariser or the camera has taken it from that surface.
    deep = (known * ramp(colours[..., 2] - colours[..., 0], 0.42, 0.58))[..., None]
    surface += blur(deep * (colours - surface), 1.5) / (blur(known, 1.5)[..., None] + 0.003)
    return resize(surface.clip(0, 1), sky.shape)


def sun_column(clear: Array, sky: Array, horizon: float) -> float:
    """The sun sets where the skyline is low and the sky is already brightest."""
    band = slice(int(0.5 * horizon * len(sky)), int(horizon * len(sky)) + 1)
    score = blur((sky[band] * cloud_level(clear[band]) ** 2).mean(axis=0, keepdims=True), 6)[0]
    columns = np.linspace(0, 1, len(score))
    weights = (score / (score.max() + 1e-6)) ** 8 + 1e-6
    peak = columns[(np.convolve(weights, np.hanning(len(score) // 3 + 3), "same")).argmax()]
    return float(np.clip(peak, 0.12, 0.88))


def hues(image: Array, clear: Array, sky: Array, faded: Array, leaves: Array) -> tuple[Array, Array]:
    """The photo's own colours as a gain [H, W, 3] on the new sky, and where they are of leaves or sand."""
    # By day, hue tells cloud from open sky and leaves from both. At sunset it is the light's own.
    by_day = ramp((clear[::4, ::4, 2] - clear[::4, ::4, 0]).min(), -0.16, -0.04)
    kept = by_day * np.maximum(ramp(sky, 0.85, 1), ramp(faded, 0, 0.5))
    gain, not_cloud, rows = np.ones_like(image), np.zeros_like(sky), rows_around(kept > 0, 0)
    image, clear = image[rows], clear[rows]
    level, clear_level = (cloud_level(colour) + 1e-3 for colour in (image, clear))
    # That of a dark sky or a deep blue one is mostly noise.
    kept = kept[rows] * ramp(clear_level, 0.15, 0.3) * ramp(image[..., 2] - image[..., 0], 0.62, 0.48)
    change = weighted(image, clear_level / level) - clear
    red, green, blue = cv2.split((change / np.maximum(clear, 0.4)).clip(-0.9, 0.45))
    # Without its red, a sunset's peach would be green. A deeper blue must make it mauve.
    hue = cv2.merge(
        [np.maximum(red, -0.3 * np.abs(blue)), np.minimum(green, (-blue).clip(0)), blue.clip(max=0.25)]
    )
    yellow = ramp(clear[..., 2] - image[..., 2], 0.12, 0.45)
    lit = ramp(level - clear_level, -0.1, 0.45) * (1 - yellow)  # lit cloud has a colour of its own
    not_cloud[rows] = kept * yellow
    # A twig may be black, but a dark cloud has lit air in front of it.
    broad = cv2.morphologyEx(level / clear_level, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)).clip(0.25, 1)
    lift = broad ** (-0.65 * ramp(blur(sky, 50 * length_unit(sky))[rows], 0.8, 1))
    gain[rows] = weighted(1 + weighted(hue, 0.75 * kept * (1 - lit)), lift - 0.4 * (not_cloud * leaves)[rows])
    return gain, not_cloud


def _colourful(colours: Array) -> Array:
    peak = brightest(colours)
    return (peak + brightest(-colours)) / (peak + 0.1)


def overcast(clear: Array, sky: Array) -> float:
    grey = ramp(_colourful(clear[::4, ::4]), 0.3, 0.08)
    return float(np.average(grey, weights=sky[::4, ::4] + 1e-6))


def starry(image: Array, sky: Array, clear: Array, altitude: Array) -> Array:
    """How well stars would show. Open sky is smooth. So is an even overcast, but that is grey."""
    image, sky, clear, altitude = map(halved, (image, sky, clear, altitude))
    unit, inner = length_unit(sky), grow(sky > 0.97, -1)

    def around(values: Array, reach: float) -> Array:
        return blur(values * inner, reach * unit) / (blur(inner, reach * unit) + 1e-3)

    streaks = np.abs(around(image[..., 0], 4) - around(image[..., 0], 16))
    smooth = ramp(around(streaks, 22), 0.012, 0.005)
    # Between clouds the sky is a deeper blue than their shaded sides ever are.
    gap = ramp(around((image[..., 2] - image[..., 0]) / (image[..., 2] + 0.1), 8), 0.45, 0.6)
    burnt_out = ramp(luma(clear), 0.86, 0.92)
    open_ = np.maximum(ramp(around(_colourful(image), 120), 0.08, 0.18), burnt_out)
    through_air = ramp(altitude, -0.05, 0.4)
    return np.maximum(gap, open_ * smooth) * through_air * ramp(blur(sky, 5 * unit), 0.4, 0.8)
