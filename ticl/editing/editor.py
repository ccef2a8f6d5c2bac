"""What every editor takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from torch import Tensor

from ticl.editing.guide import Guide
from ticl.generators.base import Painter
from ticl.images.photo import Photo
from ticl.sun import Light

if TYPE_CHECKING:
    from ticl.generators.relight.masks import Masks
    from ticl.images.video import Frame

OnStep = Callable[[int, int], None]
"""Progress: steps done and steps in all."""


@dataclass(frozen=True)
class Request:
    source: Photo | int  # a photo, or a seed for the generator to draw
    light: Light
    latent: Tensor | None = None  # a saved inversion of the photo
    keep_frames: bool = False
    masks: "Masks | None" = None  # corrected ones


@dataclass(frozen=True, kw_only=True)
class Edit:
    source: Tensor  # [1, 3, h, w] in 0..1, at the editor's working size
    result: Tensor | None = None  # the same shape; None when it is `paint` that does the work
    paint: Painter | None = None  # None when `result` is itself the output: seeds and --raw
    hours_before: float | None = None  # the source's estimated time, if the editor needed it
    light_before: Light | None = None  # and its light, which is given along with it
    frames: Sequence[Tensor] = ()  # intermediate renders, if asked for
    latent: Tensor | None = None  # the inversion of a photo, to save
    masks: "Masks | None" = None  # those that the edit used
    facts: dict[str, str | float] = field(default_factory=dict)  # reported to the user


@dataclass(frozen=True, kw_only=True)
class LatentSpace:
    """Whose latents these are. In other weights, the same numbers draw another scene."""

    generator: str
    fingerprint: str


class Editor(ABC):
    """An editor overrides `sweep`, `clip` and `latent_space` if its settings list those abilities."""

    guide: Guide
    batch_size: int

    @abstractmethod
    def edit(self, requests: Sequence[Request], on_step: OnStep | None = None) -> list[Edit]:
        """One edit per request, in order, whatever their sizes. An edit does not depend on its batch."""

    def read_time(self, picture: Tensor) -> tuple[float, Light]:
        """The hours and the light that a picture [1, 3, h, w] seems to show."""
        estimate = self.guide.estimate(picture)
        return estimate.hours, estimate.light

    def sweep(
        self, photo: Photo, lights: Sequence[Light], on_step: OnStep | None = None
    ) -> Iterator[Painter]:
        """One painter per light, without flicker from one to the next."""
        raise NotImplementedError

    def clip(self, frames: "Iterable[Frame]", light: Light) -> "Iterator[tuple[Frame, Painter]]":
        """Each frame of a video with its painter, in order, without flicker. Reads only a little ahead."""
        raise NotImplementedError

    def latent_space(self) -> LatentSpace:
        raise NotImplementedError
