"""Following a clip's frames back to a key frame, so that what was found there can be carried along."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from ticl.generators.relight.filters import Array, blur, ramp, resize

_THUMBNAIL_PIXELS, _SHORTEST_SIDE = 480 * 270, 48
_EDGE = 0.08  # of each side: the analysis is less sure this near a frame's edge
_LEAST_LIKENESS = 0.6  # between neighbouring frames of one shot


def thumbnail(pixels: NDArray) -> Array:
    """RGB samples as the small grey picture, in 0..1, that motion is measured on."""
    scale = min(1, (_THUMBNAIL_PIXELS / (pixels.shape[0] * pixels.shape[1])) ** 0.5)
    size = tuple(max(_SHORTEST_SIDE, round(side * scale)) for side in pixels.shape[:2])
    return resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), size) / np.iinfo(pixels.dtype).max


@functools.lru_cache(maxsize=8)
def grid(height: int, width: int) -> Array:
    """Each pixel's own x and y."""
    return np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)


def sample(values: Array, places: Array, method: int = cv2.INTER_LINEAR) -> Array:
    return cv2.remap(values, places, None, method, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]


@dataclass(frozen=True)
class Link:
    """From a frame to a key frame. Maps are at the thumbnail's size."""

    shift: Array  # [h, w, 2]: how far right and down each pixel lay in the key frame, in pixels
    trust: Array  # [h, w]: 1 where the key frame showed the same thing, 0 where it was hidden or out of view
    in_view: Array  # [h, w]: 0 where it lay outside the key frame
    sky_drift: Array  # how far down and right the sky has moved since, as shares of the frame
    likeness: float  # to the frame next to it, once the motion is taken out

    @property
    def crosses_a_cut(self) -> bool:
        return self.likeness < _LEAST_LIKENESS

    @property
    def weight(self) -> Array:
        """For mixing with another key frame. Where neither is trusted, it falls back on smoother rules."""
        return self.trust + 0.05 * self.in_view + 1e-4

    def places(self, size: tuple[int, ...], key_size: tuple[int, ...]) -> Array:
        """For `sample`: where each pixel of a map of `size` lies in a key frame's map of `key_size`."""
        (height, width), (down, across) = self.trust.shape, np.divide(key_size, size)
        scale = np.diag([key_size[1] / width, key_size[0] / height])
        centres = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2]])
        return resize(cv2.transform(self.shift, scale), size) + cv2.transform(grid(*size), centres)


class Tracker:
    """Takes the frames after a key frame, or before it, one by one.

    Each is compared with the key frame as the last one saw it. So the flow only has one frame's motion to
    find, and yet its errors do not add up.
    """

    def __init__(self, key: Array) -> None:
        self._key = self._expected = key
        self._shift: Array = np.zeros((*key.shape, 2), np.float32)
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._flow.setFinestScale(1)

    def follow(self, frame: Array) -> Link:
        own = grid(*frame.shape)
        step = self._flow.calc(*map(_levels, (frame, self._expected)), None)  # type: ignore[call-overload]
        likeness = _likeness(frame, sample(self._expected, own + step))
        free = own + step + sample(self._shift, own + step)
        camera = _camera(free, frame)
        rigid = cv2.perspectiveTransform(own, camera)
        # Flow trembles, and wanders in a blank sky. It counts only where the camera's motion fails.
        gain = self._error(frame, rigid) - self._error(frame, free)
        moving = ramp(blur(cv2.dilate(gain, np.ones((9, 9), np.uint8)), 3), 0.002, 0.008)
        places = cv2.blendLinear(free, rigid, moving, 1 - moving)
        error, in_view = self._error(frame, places), _in_view(places)
        same = ramp(error, 0.09, 0.035)
        known = same * (in_view > 0)
        self._shift = places - own
        self._expected = known * sample(self._key, places) + (1 - known) * frame
        size = np.array(frame.shape[::-1])
        overhead = size * (0.5, 0.25)
        drift = (overhead - cv2.perspectiveTransform(overhead[None, None], camera)[0, 0]) / size
        # Maps that followed a torn or crumpled flow would look marbled, and patchy trust leaves blotches.
        crumpled = moving * cv2.magnitude(*cv2.split(self._shift - blur(self._shift, 5)))
        sound = same * ramp(blur(crumpled, 3), 2, 0.7)
        sound = np.minimum(blur(sound, 2), ramp(blur(sound, 14), 0.6, 0.95))
        doubt = moving * (1 - sound)
        shift = cv2.blendLinear(blur(self._shift, 12), self._shift, doubt, 1 - doubt)
        return Link(shift, sound * in_view, in_view, drift[::-1], likeness)

    def _error(self, frame: Array, places: Array) -> Array:
        return blur(cv2.absdiff(frame, sample(self._key, places)), 2.5)


def _levels(grey: Array) -> NDArray[np.uint8]:
    return cv2.convertScaleAbs(grey, alpha=255)  # type: ignore[return-value]


def _likeness(first: Array, second: Array) -> float:
    """How well both their shapes and their broad tones agree, whatever the exposure. Blank frames agree."""
    broad = blur(first, 6), blur(second, 6)
    one, other = blur(first, 1.5) - broad[0], blur(second, 1.5) - broad[1]
    blank = 2e-5
    shapes = (2 * (one * other).mean() + blank) / ((one * one + other * other).mean() + blank)
    exposure = (first.mean() + 1e-3) / (second.mean() + 1e-3)
    return float(min(shapes, (np.abs(broad[0] - exposure * broad[1]) < 0.08).mean()))


def _camera(places: Array, frame: Array) -> Array:
    """The homography that most of the frame's corners follow."""
    corners = cv2.goodFeaturesToTrack(_levels(frame), 400, 0.005, 8)
    if corners is None or len(corners) < 12:
        return np.eye(3)
    x, y = corners[:, 0].T.astype(int)
    seen = _in_view(places)[y, x] > 0
    if seen.sum() < 12:
        return np.eye(3)
    camera, _ = cv2.findHomography(corners[seen], places[y, x][seen], cv2.RANSAC, 0.5)
    if camera is None:
        return np.eye(3)
    # Corners that huddle together allow one that folds the rest of the frame.
    depths = grid(2, 2).reshape(4, 2) * frame.shape[::-1] @ camera[2, :2] + camera[2, 2]
    return camera if depths.min() > 0.5 * depths.max() else np.eye(3)


def _in_view(places: Array) -> Array:
    """0 outside the key frame, and 1 where a pixel lay as far from its edges as it does now."""
    height, width = places.shape[:2]

    def depth(positions: Array, side: int) -> Array:
        return (np.minimum(positions + 1, side - positions) / (_EDGE * side)).clip(0, 1)

    across = depth(places[..., 0], width) / depth(np.arange(width, dtype=np.float32), width)
    down = depth(places[..., 1], height) / depth(np.arange(height, dtype=np.float32)[:, None], height)
    return np.minimum(across, 1) * np.minimum(down, 1)
