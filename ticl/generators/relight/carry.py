"""Carrying a key frame's light, and its random choices, to other frames of the clip."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import Generic

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from ticl.generators.relight.bundles import Bundle, each
from ticl.generators.relight.filters import Array, blur, length_unit, ramp, resize
from ticl.generators.relight.motion import Link, grid, sample
from ticl.generators.relight.night_lights import Memory

_SHEET = 4  # OpenCV moves four interleaved channels as fast as one
_NEARLY_FULL_SIZE = 0.4  # of a frame's pixels


class Crossfade(Generic[Bundle]):
    """Mixes the maps of two key frames, each moved to where the frame between them has its pixels."""

    def __init__(self, earlier: Bundle, later: Bundle) -> None:
        planes: dict[tuple[int, ...], list[Array]] = defaultdict(list)

        def gather(*both: Tensor) -> Tensor:
            pair = _stacked(*both)
            planes[pair.shape[2:]] += list(pair.float().cpu().numpy().swapaxes(0, 1))
            return pair[..., :1, :1].clone().expand(pair.shape)  # only its shape is needed from here on

        self._pairs = each(gather, earlier, later)
        self._sheets = {size: list(_sheets(group)) for size, group in planes.items() if size != (1, 1)}

    def at(
        self,
        links: tuple[Link, Link | None],
        share: Array,
        frame_size: tuple[int, int] | None = None,
        method: int = cv2.INTER_LINEAR,
    ) -> Bundle:
        """`share` [h, w] is the later key frame's. A link of None says that the frame is that key frame.

        Maps that are nearly `frame_size` are given at that size, so that painting need not resample again.
        """

        def mixed(key_size: tuple[int, ...]) -> Iterator[Tensor]:
            large = frame_size and np.prod(key_size) > _NEARLY_FULL_SIZE * np.prod(frame_size)
            size = frame_size if frame_size and large else key_size
            places = [link.places(size, key_size) if link else None for link in links]
            later = resize(share, size)
            earlier = 1 - later
            for sheets in self._sheets[key_size]:
                first, second = (
                    sheet if where is None else sample(sheet, where, method)
                    for sheet, where in zip(sheets, places, strict=True)
                )
                yield from map(torch.from_numpy, cv2.split(cv2.blendLinear(first, second, earlier, later)))

        planes, mean_share = {size: mixed(size) for size in self._sheets}, float(share.mean())

        def field(pair: Tensor) -> Tensor:
            if pair.shape[2:] == (1, 1):
                return pair[:1].lerp(pair[1:], mean_share)
            return torch.stack(list(itertools.islice(planes[pair.shape[2:]], pair.shape[1])))[None].to(pair)

        return each(field, self._pairs)


def _stacked(*both: Tensor) -> Tensor:
    """[2, C, h, w]. A field may be a map in one key frame, and smaller or a single number in the other."""
    size = max(one.shape[2:] for one in both)
    alike = (one if one.shape[2:] == size else F.interpolate(one, size, mode="bilinear") for one in both)
    return torch.cat(torch.broadcast_tensors(*alike))


def _sheets(planes: list[Array]) -> Iterator[list[Array]]:
    """Planes [2, h, w] as pairs of [h, w, `_SHEET`], the last filled up with repeats."""
    for first in range(0, len(planes), _SHEET):
        group = (planes[first : first + _SHEET] * _SHEET)[:_SHEET]
        yield [cv2.merge([plane[key] for plane in group]) for key in (0, 1)]


class Carried:
    """A map that moves in whole pixels, so that it stays sharp however often it is moved."""

    def __init__(self, values: Array) -> None:
        self.values = values
        self._owed = np.zeros((*values.shape[:2], 2), np.float32)  # what rounding has left out so far

    def move(self, link: Link) -> None:
        size = self.values.shape[:2]
        places = link.places(size, size)
        places += sample(self._owed, places)
        nearest = places.round()
        inside = (nearest >= 0).all(axis=2) & (nearest <= grid(*size)[-1, -1]).all(axis=2)
        self.values = sample(self.values, nearest, cv2.INTER_NEAREST) * inside[..., None]
        self._owed = places - nearest


class ClipMemory(Memory):
    """Gives each window, and each far light, the state that it had in earlier key frames."""

    def __init__(self) -> None:
        self._rooms: Carried | None = None  # per pixel: 1 in a known window, whether it is on, and its lamp
        self._far: Carried | None = None  # 1 where the far lights are known, and their light

    def move(self, link: Link) -> None:
        """On to the next key frame."""
        for carried in filter(None, (self._rooms, self._far)):
            carried.move(link)
        if self._far:
            self._far.values[resize(link.trust, self._far.values.shape) < 0.5] = 0

    def windows(self, labels: Array, on: Array, lamps: Array) -> tuple[Array, Array]:
        states = np.column_stack([np.ones(len(on)), on, lamps]).astype(np.float32)
        self._rooms = self._rooms or Carried(np.zeros((*labels.shape, states.shape[1]), np.float32))
        rooms = self._rooms.values
        for label, box in enumerate(ndimage.find_objects(labels), 1):
            if box is not None:
                under = rooms[box][labels[box] == label]
                if len(known := under[under[:, 0] > 0]) > 0.15 * len(under):
                    states[label] = known[len(known) // 2]
        # A window that this frame's analysis missed stays known, in case the next finds it again.
        rooms[labels > 0] = states[labels[labels > 0]]
        return states[:, 1] > 0, states[:, 2:]

    def far_lights(self, lights: Array) -> Array:
        found = np.dstack([np.ones_like(lights[..., 0]), lights])
        self._far = self._far or Carried(found)
        self._far.values = np.where(self._far.values[..., :1] > 0, self._far.values, found)
        # Lights go out where the analysis no longer expects any, as when a building has come near.
        expected = ramp(blur(lights.sum(axis=2), 10 * length_unit(lights)), 0, 0.004)
        return self._far.values[..., 1:] * expected[..., None]
