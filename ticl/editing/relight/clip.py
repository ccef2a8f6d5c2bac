"""Relighting a clip. Only key frames are analysed; the frames between get their light along the motion."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

import cv2
from torch import Tensor

from ticl.editing.relight.perception import perceive
from ticl.generators.base import Painter
from ticl.generators.relight.carry import ClipMemory, Crossfade
from ticl.generators.relight.filters import Array, ramp
from ticl.generators.relight.generator import LightMaps
from ticl.generators.relight.motion import Link, Tracker, thumbnail
from ticl.generators.relight.setting import Setting
from ticl.generators.relight.stars import moved_stars, scatter_stars
from ticl.images.photo import Photo
from ticl.images.video import Frame
from ticl.sun import Light

if TYPE_CHECKING:
    from ticl.editing.relight.editor import RelightEditor

_LONGEST_GAP, _SHORTEST_GAP = 1.0, 0.2  # seconds between key frames
_MOST_WAITING, _MOST_WAITING_BYTES = 60, 300_000_000  # frames are held until the key frame after them
_LEAST_TRUST = 0.7  # a key frame is due when the last one accounts for less of the frame than this
_SETTLING = 4.0  # seconds in which the light on what stays in view gives way to newer analyses


@dataclass(frozen=True)
class _Seen:
    frame: Frame
    thumbnail: Array
    link: Link  # to the key frame before it


class _Shot:
    """The frames from one cut to the next."""

    def __init__(self, editor: "RelightEditor", target: Light, first: Frame, small: Array) -> None:
        self.editor, self.target, self.memory = editor, target, ClipMemory()
        self.stars = scatter_stars(editor.settings.seed)
        self.source: Light | None = None
        self.setting: Setting | None = None
        self.parameters: Tensor | None = None
        self.maps = self._analyse(first.photo, 1)
        self.start, self.level = first.time, float(small.mean())
        self.key_time, self.tracker = first.time, Tracker(small)
        self.waiting: list[_Seen] = []

    def _analyse(self, photo: Photo, novelty: float) -> LightMaps:
        """What holds for a whole frame moves only by `novelty` towards what this one shows."""
        editor = self.editor
        (seen,) = perceive([photo], editor.guide)
        self.source = _towards(self.source, seen.light, novelty)
        self.setting = _towards(self.setting, seen.setting, novelty)
        scene = replace(seen, setting=self.setting).scene(replace(editor.switches(), memory=self.memory))
        lit = editor.light(scene, self.source, self.target)
        if self.parameters is None:
            self.parameters = editor.tune([lit], [self.source], [self.target], None)[-1]
        return lit.maps(self.parameters)

    def _novelty(self, key: _Seen, gap: float) -> float:
        """The hour and the kind of place are averaged over a shot, unless it fades in or out."""
        before, self.level = self.level, float(key.thumbnail.mean())
        brightening = abs(math.log((self.level + 0.02) / (before + 0.02)))
        averaged = min(key.frame.time - self.start + _LONGEST_GAP, _SETTLING)
        return max(gap / max(gap, averaged), float(ramp(brightening, 0.3, 0.9)))

    def painter(self, maps: LightMaps, frame: Frame, drift: Array | None = None) -> tuple[Frame, Painter]:
        return frame, maps.painter(
            frame.photo.size, self.stars if drift is None else moved_stars(self.stars, drift)
        )

    def key_is_due(self) -> bool:
        last, count = self.waiting[-1], len(self.waiting)
        gap = last.frame.time - self.key_time
        full = count >= _MOST_WAITING or count * last.frame.photo.pixels.nbytes >= _MOST_WAITING_BYTES
        return full or gap >= (_LONGEST_GAP if last.link.trust.mean() > _LEAST_TRUST else _SHORTEST_GAP)

    def catch_up(self) -> Iterator[tuple[Frame, Painter]]:
        """Makes the last waiting frame a key frame, and gives out all that waited for it."""
        if not self.waiting:
            return
        *between, key = self.waiting
        gap = float(key.frame.time - self.key_time)
        news = 1 - key.link.trust * math.exp(-gap / _SETTLING)
        self.memory.move(key.link)
        found = self._analyse(key.frame.photo, self._novelty(key, gap))
        # Cubic, because what stays in view is moved again at every key frame, and would blur.
        maps = Crossfade(self.maps, found).at((key.link, None), news, method=cv2.INTER_CUBIC)
        fade = Crossfade(self.maps, maps)
        self.maps = maps

        back = Tracker(key.thumbnail)
        ahead = [back.follow(one.thumbnail) for one in reversed(between)]
        for count, one in enumerate(between, 1):
            link, progress = ahead.pop(), count / len(self.waiting)
            earlier, later = (1 - progress) * one.link.weight, progress * link.weight
            mixed = fade.at((one.link, link), later / (earlier + later), one.frame.photo.size)
            yield self.painter(mixed, one.frame, one.link.sky_drift)
        self.stars = moved_stars(self.stars, key.link.sky_drift)
        self.key_time, self.tracker, self.waiting = key.frame.time, Tracker(key.thumbnail), []
        yield self.painter(maps, key.frame)


_Reading = TypeVar("_Reading", Light, Setting)


def _towards(old: _Reading | None, new: _Reading, share: float) -> _Reading:
    if old is None:
        return new
    numbers = {name: value for name, value in vars(old).items() if isinstance(value, float)}
    return replace(old, **{name: was + share * (getattr(new, name) - was) for name, was in numbers.items()})


def relight_clip(
    editor: "RelightEditor", frames: Iterable[Frame], target: Light
) -> Iterator[tuple[Frame, Painter]]:
    """Each frame with its painter, in order. Reads up to one key frame ahead."""
    shot = None
    for frame in frames:
        small = thumbnail(frame.photo.pixels)
        if shot and not (link := shot.tracker.follow(small)).crosses_a_cut:
            shot.waiting.append(_Seen(frame, small, link))
            if shot.key_is_due():
                yield from shot.catch_up()
            continue
        if shot:
            yield from shot.catch_up()
        shot = _Shot(editor, target, frame, small)
        yield shot.painter(shot.maps, frame)
    if shot:
        yield from shot.catch_up()
