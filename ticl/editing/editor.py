"""What every editor takes and gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from torch import Tensor

from ticl.editing.guide import Guide
from ticl.generators.base import Painter
from ticl.images.photo import Photo
from ticl.sun import Light

OnStep = Callable[[int, int], None]
"""Progress: steps done and steps in all."""


@dataclass(frozen=True)
class Request:
    source: Photo | int  # a photo, or a seed for the generator to draw
    light: Light
    latent: Tensor | None = None  # a saved inversion of the photo
    keep_frames: bool = False


@dataclass(frozen=True)
class Edit:
    source: Tensor  # [1, 3, h, w] in 0..1, at the editor's working size
    result: Tensor  # the same shape
    paint: Painter | None = None  # None when `result` is itself the output: seeds and --raw
    hours_before: float | None = None  # the source's estimated time, if the editor needed it
    frames: Sequence[Tensor] = ()  # intermediate renders, if asked for
    latent: Tensor | None = None  # the inversion of a photo, to save
    facts: dict[str, str | float] = field(default_factory=dict)  # reported to the user


class Editor(Protocol):
    guide: Guide
    batch_size: int

    def edit(self, requests: Sequence[Request], on_step: OnStep | None = None) -> list[Edit]:
        """One edit per request, in order, whatever their sizes. An edit does not depend on its batch."""
