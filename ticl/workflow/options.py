"""The options that are the same for every editor. Loads not even NumPy, so that --help is quick."""

import datetime as dt
import os
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from ticl.editing.methods import read_settings, require_ability
from ticl.editing.settings import Ability, EditSettings
from ticl.errors import TiclError
from ticl.options import FILES, LIGHT, SWEEPS, Option, Options, flag, options_of

if TYPE_CHECKING:
    from ticl.images.convert import Picture
    from ticl.images.photo import Photo
    from ticl.sun import Light, Place, Target

Format = Literal["jpg", "jpeg", "png", "tif", "tiff", "webp", "avif", "heic", "heif"]
_LONGEST_LABEL = 300


def _date(value: Any) -> dt.date:
    from ticl.tables.cells import fold, parse_moment

    return dt.date.today() if fold(str(value)) == "today" else parse_moment(str(value)).date


def _place(value: Any) -> "Place":
    from ticl.sun import Place, parse_place

    if isinstance(value, Place):
        return value
    return parse_place(",".join(map(str, value)) if isinstance(value, tuple | list) else str(value))


def _output_path(value: Any) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise TiclError(f"{value!r} is not a path")
    return Path(value)


def _mask_folder(value: Any) -> Path:
    if not (folder := _output_path(value)).is_dir():
        raise TiclError(f"--masks {value}: no such folder")
    return folder


def _label(value: Any) -> str:
    from ticl.images.label import font_for

    text = " ".join(unicodedata.normalize("NFC", value).split()) if isinstance(value, str) else ""
    if not 0 < len(text) <= _LONGEST_LABEL:
        raise TiclError(f"--label must be text of 1 to {_LONGEST_LABEL} letters, not {value!r}")
    font_for(text)  # a missing font fails before any model loads
    return text


@dataclass(frozen=True, kw_only=True)
class RunOptions(Options):
    strength: Annotated[float, Option("How far to go; 0 returns the photo.", "0..1", LIGHT, (0, 1))] = 1.0
    protect: Annotated[
        "Picture | None",  # checked when it is read
        Option(
            "Leave what is white in MASK as it is.", "MASK", LIGHT, read=lambda mask: mask, name_or_path=True
        ),
    ] = None
    masks: Annotated[
        Path | None, Option("Use the corrected masks in this folder.", "DIR", LIGHT, read=_mask_folder)
    ] = None
    date: Annotated[
        dt.date | None, Option("The sun of this day, not the photo's.", "DAY", LIGHT, read=_date)
    ] = None
    place: Annotated[
        "Place | None", Option("The sun here, not at the photo's GPS.", "LAT,LON", LIGHT, read=_place)
    ] = None
    utc_offset: Annotated[
        float | None, Option("Such as 2 or -5.5. Default: the place's.", "HOURS", LIGHT, (-12, 14))
    ] = None
    ordinary_day: Annotated[bool, Option("Sunset at 19:00, whatever the photo's GPS.", group=LIGHT)] = False

    size: Annotated[int | None, Option("Limit the longest side.", "PIXELS", FILES, (16, 65_535))] = None
    label: Annotated[
        str | None, Option("Print this disclosure on the picture.", "TEXT", FILES, read=_label)
    ] = None
    save_look: Annotated[
        Path | None,
        Option("Save the look, for --look.", "FILE", FILES, read=_output_path, shapes_picture=False),
    ] = None
    save_masks: Annotated[
        Path | None,
        Option(
            "Save the sky and windows found, to correct.",
            "DIR",
            FILES,
            read=_output_path,
            shapes_picture=False,
        ),
    ] = None
    compare: Annotated[
        bool, Option("Also save before and after, side by side.", group=FILES, shapes_picture=False)
    ] = False
    progress_strip: Annotated[
        bool, Option("Also save steps in a row.", group=FILES, shapes_picture=False)
    ] = False
    format: Annotated[
        Format | None, Option("jpg, png, tif, webp, avif or heic.", "TYPE", FILES, shapes_picture=False)
    ] = None
    quality: Annotated[int, Option("Of lossy formats. Default: 95.", "1..100", FILES, (1, 100))] = 95
    keep_gps: Annotated[bool, Option("Keep the position and place names.", group=FILES)] = False
    keep_thumbnail: Annotated[bool, Option("Keep the old thumbnail.", group=FILES)] = False
    force: Annotated[
        bool, Option("Replace existing files, but never an input.", group=FILES, shapes_picture=False)
    ] = False

    frames: Annotated[
        int | None, Option("Default: 48 to 144, by kind of output.", "N", SWEEPS, (2, 3000))
    ] = None
    fps: Annotated[
        int | None, Option("Frames a second. Default: 24, or 12 in a GIF.", "N", SWEEPS, (1, 60))
    ] = None

    save_latent: Annotated[
        Path | None, Option("Save the inversion here.", "PATH", read=_output_path, shapes_picture=False)
    ] = None
    latent: Annotated[Path | None, Option("Start from a saved inversion.", "PATH")] = None

    def light_for(self, target: "Target", photo: "Photo | None") -> tuple["Light", str]:
        """The options' date and place win over the photo's. Half of the pair would change nothing."""
        from ticl.sun import ORDINARY_DAY

        date, place = self.date, self.place
        if photo and not self.ordinary_day:
            date, place = date or (photo.taken.date() if photo.taken else None), place or photo.place
        # Not the camera's zone: it is often still set to home, and knows nothing of another --date.
        light, assumption = target.resolve(date, place, self.utc_offset)
        if self.sets_the_sun and assumption == ORDINARY_DAY:
            if target.name:
                raise TiclError(f"{target.name} is the same light anywhere on any date; give a clock time")
            missing = [name for name, value in (("date", date), ("place", place)) if value is None]
            raise TiclError(
                f"the sun's position needs a date and a place, and there is no {' or '.join(missing)}; "
                f"add --{' and --'.join(missing)}"
            )
        return light, assumption

    def refuse_quality_if_lossless(self, suffix: str) -> None:
        if suffix.lower().lstrip(".") in ("png", "tif", "tiff"):
            self.refuse(["quality"], "on PNG and TIFF, which are lossless")

    @property
    def sets_the_sun(self) -> bool:
        return (self.date, self.place, self.utc_offset) != (None, None, None)


RUN_OPTIONS = options_of(RunOptions)
NEEDS: dict[str, Ability] = {
    "latent": "latent",
    "save_latent": "latent",
    "masks": "masks",
    "save_masks": "masks",
    "save_look": "look",
}
"""The options that only some editors can serve."""


def in_group(group: str) -> list[str]:
    return [name for name, option in RUN_OPTIONS.items() if option.group == group]


def read_options(given: Mapping[str, Any]) -> tuple[EditSettings, RunOptions]:
    """Keyword options, from Python or the command line, checked. None stands for the default."""
    settings = read_settings({name: given[name] for name in given if name not in RUN_OPTIONS}, RUN_OPTIONS)
    options = RunOptions(**{name: given[name] for name in given if name in RUN_OPTIONS})
    for name in filter(NEEDS.__contains__, options.changed()):
        require_ability(settings, NEEDS[name], flag(name, RUN_OPTIONS[name]))
    if options.ordinary_day:
        options.refuse(["date", "place", "utc_offset"], "with --ordinary-day")
    if options.format:
        options.refuse_quality_if_lossless(options.format)
    if options.latent:
        settings.refuse(["perceptual", "inversion_steps"], "with --latent")
        options.refuse(["save_latent"], "with --latent")
    return settings, options
