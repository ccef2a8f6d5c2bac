"""Everything about a run besides the editor's own settings, and the checks on both. Loads no torch."""

import datetime as dt
import difflib
import numbers
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from ticl.editing.settings import EditSettings, Loss, Method, Perceptual, Recipe
from ticl.errors import TiclError
from ticl.sun import ORDINARY_DAY, Light, Place, Target, parse_place
from ticl.tables.cells import parse_moment

if TYPE_CHECKING:
    from ticl.images.convert import Picture
    from ticl.images.photo import Photo


@dataclass(frozen=True)
class RunOptions:
    strength: float = 1.0
    protect: "Picture | None" = None
    date: dt.date | None = None
    place: Place | None = None
    utc_offset: float | None = None
    latent: Path | None = None
    # Only where files are written
    save_latent: Path | None = None
    compare: bool = False
    progress_strip: bool = False
    format: str | None = None
    quality: int = 95
    keep_gps: bool = False
    keep_thumbnail: bool = False
    force: bool = False

    def light_for(self, target: Target, photo: "Photo | None") -> tuple[Light, str]:
        """The options' date and place win over the photo's. Half of the pair would change nothing."""
        date, place, offset = self.date, self.place, self.utc_offset
        if photo:
            date, place = date or (photo.taken.date() if photo.taken else None), place or photo.place
            # The camera's zone says nothing about a place on the other side of the world.
            if offset is None and photo.utc_offset is not None and place:
                offset = photo.utc_offset if _zone_fits(photo.utc_offset, place) else None
        light, assumption = target.resolve(date, place, offset)
        if self.sets_the_sun and assumption == ORDINARY_DAY:
            if target.name:
                raise TiclError(f"{target.name} is the same light anywhere on any date; give a clock time")
            missing = [name for name, value in (("date", date), ("place", place)) if value is None]
            raise TiclError(
                f"the sun's position needs a date and a place, and there is no {' or '.join(missing)}; "
                f"add {' and '.join(map(flag, missing))}"
            )
        return light, assumption

    @property
    def sets_the_sun(self) -> bool:
        return (self.date, self.place, self.utc_offset) != (None, None, None)


def _zone_fits(utc_offset: float, place: Place) -> bool:
    return abs((utc_offset - place.longitude / 15 + 12) % 24 - 12) <= 3.5


_DEFAULTS = {field.name: field.default for kind in (EditSettings, RunOptions) for field in fields(kind)}
OPTION_NAMES = tuple(_DEFAULTS)
_CHOICES = {
    "method": get_args(Method),
    "recipe": get_args(Recipe),
    "loss": get_args(Loss),
    "perceptual": get_args(Perceptual),
    "direction": ("a2b", "b2a"),
    "format": ("jpg", "jpeg", "png", "tif", "tiff", "webp", "avif", "heic", "heif"),
}
# Whole bounds mean a whole number.
_RANGES: dict[str, tuple[float, float]] = {
    "strength": (0.0, 1.0),
    "noise": (0.001, 1.0),
    "learning_rate": (1e-8, 1000.0),
    "truncation": (0.0, 2.0),
    "utc_offset": (-12.0, 14.0),
    **dict.fromkeys(("ticl_weight", "clip_weight", "l2_weight"), (0.0, 1000.0)),
    **dict.fromkeys(("steps", "inversion_steps"), (0, 100_000)),
    "seed": (0, 2**32 - 1),
    "batch_size": (1, 4096),
    "quality": (1, 100),
    "frames": (2, 3000),
    "fps": (1, 60),
    "size": (16, 4096),
}
INVERSION_OPTIONS = ("perceptual", "inversion_steps", "latent", "save_latent")
_USED_BY = {
    "lights": ("relight",),
    **dict.fromkeys(("generator", "raw"), ("stylegan", "diffusion")),
    **dict.fromkeys(("recipe", "loss", "truncation", *INVERSION_OPTIONS), ("stylegan",)),
    **dict.fromkeys(("prompt", "noise", "base", "direction"), ("diffusion",)),
    **dict.fromkeys(("ticl_weight", "clip_weight", "l2_weight"), ("relight", "stylegan")),
}


def flag(name: str) -> str:
    return "--no-lights" if name == "lights" else "--" + name.replace("_", "-")


def changed(*groups: EditSettings | RunOptions) -> dict[str, Any]:
    """The options that are not at their defaults."""
    values = {name: value for group in groups for name, value in vars(group).items()}
    return {
        name: value
        for name, value in values.items()
        if (value is not None if _DEFAULTS[name] is None else value != _DEFAULTS[name])
    }


def refuse(given: Collection[str], ignored: Collection[str], where: str) -> None:
    for name in ignored:
        if name in given:
            raise TiclError(f"{flag(name)} has no effect {where}")


def read_options(given: Mapping[str, Any]) -> tuple[EditSettings, RunOptions]:
    """Keyword options, from Python or the command line, checked. None stands for the default."""
    values = {name: _read(name, value) for name, value in given.items() if value is not None}
    settings, options = (
        kind(**{field.name: values[field.name] for field in fields(kind) if field.name in values})
        for kind in (EditSettings, RunOptions)
    )
    assert isinstance(settings, EditSettings) and isinstance(options, RunOptions)
    for name in changed(settings, options).keys() & _USED_BY.keys():
        if settings.method not in _USED_BY[name]:
            methods = " or ".join(_USED_BY[name])
            raise TiclError(f"{flag(name)} is for --method {methods}, and the method is {settings.method}")
    if options.latent:
        refuse(changed(settings, options), ("perceptual", "inversion_steps", "save_latent"), "with --latent")
    return settings, options


def _read(name: str, value: Any) -> Any:
    if name not in _DEFAULTS:
        near = difflib.get_close_matches(name.removeprefix("no_"), _DEFAULTS, 1)
        raise TiclError(f"there is no option {name!r}" + (f"; did you mean {near[0]!r}?" if near else ""))
    if name in _RANGES:
        return in_range(name, value)
    if name in _CHOICES:
        if (choice := str(value).lower().lstrip(".")) not in _CHOICES[name]:
            raise TiclError(f"{flag(name)} must be one of {', '.join(_CHOICES[name])}, not {value!r}")
        return choice
    if name == "date":
        return parse_moment(str(value)).date
    if name == "place" and not isinstance(value, Place):
        return parse_place(",".join(map(str, value)) if isinstance(value, tuple | list) else str(value))
    if name in ("head", "latent", "save_latent"):
        if name != "save_latent" and not Path(value).exists():
            raise TiclError(f"{flag(name)} {value}: no such file")
        return Path(value)
    return str(value) if name in ("generator", "base", "device") else value


def in_range(name: str, value: Any) -> Any:
    low, high = _RANGES[name]
    whole = isinstance(low, int)
    if not (isinstance(value, numbers.Integral if whole else numbers.Real) and low <= float(value) <= high):
        kind = "a whole number" if whole else "a number"
        raise TiclError(f"{flag(name)} must be {kind} from {low:.10g} to {high:.10g}, not {value}")
    return int(float(value)) if whole else float(value)
