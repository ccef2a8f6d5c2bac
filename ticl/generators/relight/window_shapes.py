"""Fit a quadrilateral or an arch to one window's chances, and move its sides to the photo's edges.

Points are x and y in pixels, with whole numbers at pixel centres. Corners run clockwise from the top left.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from ticl.generators.relight.filters import Array, luma

_SAMPLES, _SHIFTS = 16, 13  # points along a side, and places that each of its ends may move to
_ARCH_RISES = (0.3, 0.5, 0.85)  # in widths: shallow, round and pointed
_FINENESS = 4  # samples per pixel, each way


def fit_outline(chance: Array, image: Array, unit: float) -> Array:
    """The outline [n, 2] of the one window in `chance`. `unit` is the picture's `length_unit`."""
    corners = rough = _parallelogram(chance > 0.5, image)
    size = float(np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1).min())
    if size > 24 * unit:  # large enough for its sides to converge
        corners = _move_sides(corners, chance, image, 0.2 * size, 0)
    corners = _move_sides(corners, chance, image, 2 * unit + 0.02 * size, unit)
    if size < 7 * unit:
        return corners

    def fit(outline: Array) -> float:
        return overlap(coverage(outline, chance.shape), chance > 0.5)

    # An arch's apex lies above the line that fits its top best.
    tall = _corners_of(np.stack([_sides_of(rough)[0], *_sides_of(corners)[1:]]))
    arches = [_arch(tall, rise) for rise in _ARCH_RISES]
    fits = [fit(arch) for arch in arches]
    best = int(np.argmax(fits))
    # The network rounds every corner a little, so an arch must also beat itself upside down.
    upside_down = _arch(np.roll(tall, 2, axis=0), _ARCH_RISES[best])
    if fits[best] < fit(upside_down) + 0.03:
        return corners
    # The blob and the photo's edges both vote. A small blob's shape says little.
    shown = np.log((_contrast(arches[best], image) + 0.01) / (_contrast(corners, image) + 0.01))
    doubt = 0.5 * unit / size
    return arches[best] if fits[best] - fit(corners) + 0.2 * shown > doubt else corners


def coverage(outline: Array, shape: tuple[int, ...]) -> Array:
    """The share of each pixel that lies inside `outline`."""
    fine = np.zeros((shape[0] * _FINENESS, shape[1] * _FINENESS), np.uint8)
    cv2.fillPoly(fine, [np.round((outline + 0.5) * _FINENESS - 0.5).astype(np.int32)], 255)
    return cv2.resize(fine, (shape[1], shape[0]), interpolation=cv2.INTER_AREA) / np.float32(255)


def overlap(first: NDArray, second: NDArray) -> float:
    """Intersection over union, of soft masks too."""
    return float(np.minimum(first, second).sum() / np.maximum(first, second).sum())


def _contrast(outline: Array, image: Array) -> float:
    """How much the colour changes across `outline`, on average."""
    runs = np.roll(outline, -1, axis=0) - outline
    lengths = np.maximum(np.linalg.norm(runs, axis=1), 1e-3)
    points = outline + np.linspace(0.05, 0.95, _SAMPLES)[:, None, None] * runs
    outwards = runs[:, ::-1] * [1, -1] / lengths[:, None]
    change = _sample(image, points + 1.5 * outwards) - _sample(image, points - 1.5 * outwards)
    return float(np.average(np.abs(change).mean(axis=(0, 2)), weights=lengths))


def _sample(values: Array, points: Array, border: int = cv2.BORDER_REPLICATE) -> Array:
    """`values` at `points` [..., n, 2], as [..., n, channels]."""
    x, y = np.moveaxis(points.reshape(-1, *points.shape[-2:]), 2, 0).astype(np.float32, order="C")
    return cv2.remap(values, x, y, cv2.INTER_LINEAR, borderMode=border).reshape(*points.shape[:-1], -1)


def _parallelogram(blob: NDArray[np.bool_], image: Array) -> Array:
    """Around `blob`, along the photo's lines nearby: a small blob's own slant is mostly noise."""
    grey = cv2.GaussianBlur(luma(image), (0, 0), 0.8)
    across, down = cv2.Scharr(grey, -1, 1, 0), cv2.Scharr(grey, -1, 0, 1)
    strength = np.hypot(across, down)
    points = np.argwhere(blob)[:, ::-1]
    points = points[:: 1 + len(points) // 3000]
    sides = []
    for axis, (along, aside, widest) in enumerate([(across, down, 16), (down, across, 44)]):
        degrees = np.degrees(np.arctan2(aside * np.sign(along), np.abs(along)))
        angles = np.arange(-widest, widest + 1, 2)
        votes, _ = np.histogram(degrees, len(angles), (-widest - 1, widest + 1), weights=strength)
        votes = np.convolve(votes, [1, 2, 3, 2, 1], "same") + 1e-6
        normals = np.stack([np.cos(np.radians(angles)), np.sin(np.radians(angles))])[:: 1 - 2 * axis]
        depths = points @ normals
        low, high = np.quantile(depths, [0.01, 0.99], axis=0)
        extent = (high - low + 1) / normals[axis]
        best = np.argmax(0.15 * np.log(votes) - np.log(extent) - 0.001 * np.abs(angles))
        sides.append([[*normals[:, best], depth] for depth in (low[best] - 0.5, high[best] + 0.5)])
    (left, right), (top, bottom) = sides
    return _corners_of(np.array([top, right, bottom, left]))


def _sides_of(corners: Array) -> Array:
    """Each side as a, b, c with a·x + b·y = c."""
    normals = (np.roll(corners, -1, axis=0) - corners)[:, ::-1] * [1, -1]
    return np.column_stack([normals, (normals * corners).sum(axis=1)])


def _corners_of(sides: Array) -> Array:
    pairs = np.stack([np.roll(sides, 1, axis=0), sides], axis=1)
    return (np.linalg.pinv(pairs[..., :2]) @ pairs[..., 2:])[..., 0]


def _move_sides(corners: Array, chance: Array, image: Array, reach: float, edge_pull: float) -> Array:
    """Shift and tilt each side by up to `reach`, to enclose what is likely and to lie on an edge."""
    runs = np.roll(corners, -1, axis=0) - corners
    lengths = np.maximum(np.linalg.norm(runs, axis=1), 1e-3)
    outwards = runs[:, ::-1] * [1, -1] / lengths[:, None]
    along, shifts = np.linspace(0.1, 0.9, _SAMPLES), np.linspace(-reach, reach, _SHIFTS)
    on_sides = corners[:, None] + along[:, None] * runs[:, None]
    points = on_sides[:, :, None] + shifts[:, None] * outwards[:, None, None]  # [side, sample, shift, 2]
    normals, step = outwards[:, None, None], shifts[1] - shifts[0]
    passed = _sample(chance, points - step / 2 * normals, cv2.BORDER_CONSTANT)
    enclosed = np.cumsum(passed - 0.45, axis=2) * step
    edge = _sample(image, points + 0.7 * normals) - _sample(image, points - 0.7 * normals)
    worth = enclosed[..., 0] + 2.0 * edge_pull * np.sqrt(np.abs(edge).mean(axis=3))

    first, last = np.divmod(np.arange(_SHIFTS**2), _SHIFTS)
    crossed = np.rint(first[:, None] + (last - first)[:, None] * along).astype(int)
    tilt = np.abs(shifts[last] - shifts[first])
    scores = worth[:, np.arange(_SAMPLES), crossed].mean(axis=2) - tilt * (0.02 + 6 / lengths[:, None])
    best = scores.argmax(axis=1)
    starts = corners + shifts[first[best], None] * outwards
    ends = corners + runs + shifts[last[best], None] * outwards
    return _corners_of(np.stack([_sides_of(np.stack(pair))[0] for pair in zip(starts, ends, strict=True)]))


def _arch(corners: Array, rise: float) -> Array:
    top_left, top_right, bottom_right, bottom_left = corners
    width, height = np.linalg.norm(top_right - top_left), np.linalg.norm(bottom_left - top_left)
    across = -np.cos(np.linspace(0, np.pi, 17))[:, None]
    # Above half a width, two arcs meet in a point.
    curve = np.sqrt(1 - across**2) if rise <= 0.5 else np.sqrt((4 - (1 + np.abs(across)) ** 2) / 3)
    down = (1 - curve) * min(rise * width / max(height, 1e-3), 1)
    left, right = top_left + down * (bottom_left - top_left), top_right + down * (bottom_right - top_right)
    return np.vstack([left + (across + 1) / 2 * (right - left), bottom_right, bottom_left])
