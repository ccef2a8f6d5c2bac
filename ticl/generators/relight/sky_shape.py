"""The lie of a photo's sky: its brightness between the clouds, where the sun sets, and where stars show."""

import numpy as np

from ticl.generators.relight.filters import Array, blur, brightest, length_unit, luma, ramp, resize, shrink

CLOUD_CHANNELS = (0.7, 0.3, 0.0)  # red tells cloud from blue sky


def clear_sky(image: Array, sky: Array) -> Array:
    """A smooth surface under the sky's brightness, so that clouds stand out from it."""
    factor = max(1, max(sky.shape) / 96)
    values, known = shrink(image, factor) @ np.array(CLOUD_CHANNELS), shrink(sky, factor) > 0.97
    if known.sum() < 12:
        return np.full_like(sky, (luma(image) * sky).sum() / (sky.sum() + 1e-3))
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in known.shape), indexing="ij")
    y, x = (axis.clip(axis[known].min(), axis[known].max()) for axis in (y, x))
    terms = np.dstack([np.ones_like(x), x, y, x * x, x * y, y * y, y**3])
    rows, wanted, weights = terms[known], values[known], np.ones(known.sum())
    for _ in range(6):
        weighted = rows.T * weights
        fit = np.linalg.solve(
            weighted @ rows + 1e-4 * weights.sum() * np.diag([0, 1, 1, 1, 1, 1, 1]), weighted @ wanted
        )
        error = wanted - rows @ fit
        weights = np.where(error > 0, 0.35, 0.65) / (np.abs(error) + 0.02)
    return resize((terms @ fit).clip(wanted.min(), wanted.max()), sky.shape)


def sun_column(clear: Array, sky: Array, horizon: float) -> float:
    """The sun sets where the skyline is low and the sky is already brightest."""
    band = slice(int(0.5 * horizon * len(sky)), int(horizon * len(sky)) + 1)
    score = blur((sky[band] * clear[band] ** 2).mean(axis=0, keepdims=True), 6)[0]
    columns = np.linspace(0, 1, len(score))
    weights = (score / (score.max() + 1e-6)) ** 8 + 1e-6
    peak = columns[(np.convolve(weights, np.hanning(len(score) // 3 + 3), "same")).argmax()]
    return float(np.clip(peak, 0.12, 0.88))


def cloudless(image: Array, sky: Array) -> Array:
    """Open sky is blue, or at sunset of any colour but smooth. An even overcast is smooth too, but grey."""
    unit, peak = length_unit(sky), brightest(image)
    blue = ramp((image[..., 2] - image[..., 0]) / (image[..., 2] + 0.1), 0.08, 0.22)

    def around(values: Array, reach: float) -> Array:
        return blur(values * sky, reach * unit) / (blur(sky, reach * unit) + 1e-3)

    glowing = ramp(around((peak + brightest(-image)) / (peak + 0.1), 120), 0.1, 0.2)
    streaks = np.abs(around(image[..., 0], 3) - around(image[..., 0], 14))
    return np.maximum(ramp(around(blue, 6), 0.5, 0.95), glowing * ramp(around(streaks, 25), 0.012, 0.006))
