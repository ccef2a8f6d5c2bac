"""Image filters for the scene analysis, on float32 arrays [H, W] or [H, W, C]."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]  # float32, which OpenCV's own annotations cannot say
LUMA = (0.30, 0.59, 0.11)
CHANNEL_WEIGHTS = np.array([0.2, 0.3, 0.5], np.float32)


def length_unit(image: NDArray) -> float:
    """Lengths are written in pixels of a 0.7-megapixel picture. This scales them to `image`."""
    return (image.shape[0] * image.shape[1] / 700_000) ** 0.5


def luma(image: Array) -> Array:
    return image @ np.array(LUMA, dtype=np.float32)


def brightest(image: Array) -> Array:
    """Each pixel's largest channel. NumPy's own `max` is ten times slower along so short an axis."""
    return np.maximum(np.maximum(image[..., 0], image[..., 1]), image[..., 2])


def tinted(values: Array, colour: Array) -> Array:
    """[H, W] times [3], much faster than by broadcasting."""
    return cv2.merge([values * part for part in colour])


def weighted(image: Array, weights: Array) -> Array:
    """[H, W, 3] times [H, W], likewise."""
    return image * cv2.merge([np.asarray(weights, np.float32)] * 3)


def ramp(values: ArrayLike, low: float, high: float) -> Array:
    """Smoothstep: 0 at `low` and 1 at `high`, which may be the smaller."""
    t = np.subtract(values, np.float32(low), out=np.empty(np.shape(values), np.float32))
    t *= np.float32(1 / (high - low))
    eased = t.clip(0, 1, out=t) * np.float32(-2)  # in place where it can be, as this runs a hundred times
    eased += 3
    eased *= t
    eased *= t
    return eased


def resize(values: NDArray, shape: tuple[int, ...]) -> Array:
    shrinking = shape[0] < values.shape[0] and values[0, 0].size <= 4  # OpenCV averages four channels at most
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return cv2.resize(np.asarray(values, np.float32), (shape[1], shape[0]), interpolation=method)


def shrink(values: NDArray, factor: float) -> Array:
    return resize(values, tuple(max(1, round(side / factor)) for side in values.shape[:2]))


def halved(values: NDArray) -> Array:
    """To the size of the broad maps: light that changes slowly costs a quarter there."""
    return resize(values, (len(values) // 2, values.shape[1] // 2))


def blur(values: NDArray, sigma: float) -> Array:
    if sigma > 6:  # a wide blur loses nothing by working small
        return resize(blur(shrink(values, sigma / 3), 3), values.shape)
    return cv2.GaussianBlur(np.asarray(values, np.float32), (0, 0), sigma)


def rows_around(mask: NDArray, margin: float) -> slice:
    """The band of rows that holds all of `mask`, so that work on the rest can be skipped."""
    rows = np.flatnonzero(mask.any(axis=1))
    return slice(max(0, int(rows[0] - margin)), int(rows[-1] + 1 + margin)) if rows.size else slice(0, 1)


def square(side: float) -> NDArray[np.uint8]:
    """A kernel for morphology, with an odd side."""
    return np.ones((int(side) | 1,) * 2, np.uint8)


def grow(mask: NDArray, radius: int) -> NDArray[np.bool_]:
    """Dilate, or erode if `radius` is negative."""
    kernel = square(2 * abs(radius))
    return (cv2.dilate if radius > 0 else cv2.erode)(mask.astype(np.uint8), kernel) > 0


def distance_from(mask: NDArray) -> Array:
    return np.minimum(cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 3), sum(mask.shape))


def fill(image: Array, known: NDArray, coarseness: float = 4) -> Array:
    """Spread the colours where `known` over the whole frame, smoothly (push-pull)."""
    weight = known.astype(np.float32)
    levels = [np.dstack([shrink(weighted(image, weight), coarseness), shrink(weight, coarseness)])]
    while max(levels[-1].shape[:2]) > 1:
        levels.append(cv2.pyrDown(levels[-1]))
    filled = levels[-1][..., :-1] / np.maximum(levels[-1][..., -1:], 1e-12)
    for level in reversed(levels[:-1]):
        doubt = 0.02
        filled = (level[..., :-1] + doubt * resize(filled, level.shape)) / (level[..., -1:] + doubt)
    return resize(filled, image.shape)


def snap(values: Array, image: Array, radius: float, tolerance: float = 0.03) -> Array:
    """Move the soft edges of `values` [h, w, C] to the edges of `image` (He's guided filter, in colour)."""
    guide = shrink(image, max(1, radius / 2.5))
    values = resize(values, guide.shape).reshape(*guide.shape[:2], -1)

    def mean(array: Array) -> Array:
        return blur(array.reshape(*guide.shape[:2], -1), 2.5).reshape(array.shape)

    guide_mean, values_mean = mean(guide), mean(values)
    covariance = (
        mean(guide[..., None] * guide[..., None, :]) - guide_mean[..., None] * guide_mean[..., None, :]
    )
    cross = mean(guide[..., None] * values[..., None, :]) - guide_mean[..., None] * values_mean[..., None, :]
    slope = np.linalg.solve(covariance + np.eye(3, dtype=np.float32) * tolerance**2, cross)
    offset = values_mean - (guide_mean[..., None] * slope).sum(axis=2)
    model = mean(np.concatenate([slope, offset[:, :, None]], axis=2))
    pixels, total = cv2.cvtColor(image, cv2.COLOR_RGB2RGBA), np.ones((1, 4), np.float32)
    snapped = [
        cv2.transform(resize(model[..., c], image.shape) * pixels, total) for c in range(values.shape[2])
    ]
    return np.stack(snapped).clip(0, 1)


def difference(image: Array, other: Array) -> Array:
    """Colour distance. Blue counts most: it separates sky from sunlit leaves and walls best."""
    return np.sqrt(np.square(image - other) @ CHANNEL_WEIGHTS)
