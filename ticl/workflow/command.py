"""From options back to the `ticl-edit` command that has them. Loads no torch."""

import os
import shlex
from pathlib import Path

from ticl.editing.methods import DEFAULT_METHOD
from ticl.editing.settings import EditSettings
from ticl.options import SWEEPS, flag, options_of
from ticl.sun import Place, utc_offset_at
from ticl.workflow.options import RunOptions


def edit_arguments(photo: Path, settings: EditSettings, options: RunOptions) -> str:
    """The photo and the options that shape its picture, quoted for a shell, to be run in the photo's folder.

    Fit to be shown to others: it names no folder above the photo and no place closer than a town.
    """
    words = [_seen_from(photo, photo), *["--method", settings.method] * (settings.method != DEFAULT_METHOD)]
    for group in (settings, options):
        paths = group.input_paths()
        for name, value in group.changed().items():
            option = options_of(type(group))[name]
            if not option.shapes_picture or option.group == SWEEPS:
                continue
            words.append(flag(name, option))
            if name in paths:
                words.append(_seen_from(photo, paths[name]))
            elif isinstance(value, Place):
                words.append(f"{value.town.latitude},{value.town.longitude}")
                words += _zone_lost_in_rounding(value, options)
            elif name == "protect":  # a picture in memory
                words.append("MASK")
            elif option.type is not bool:
                words.append(str(value))
    return shlex.join(words)


def _seen_from(photo: Path, file: Path) -> str:
    relative = (
        Path(os.path.relpath(file, photo.parent)) if file.absolute().drive == photo.absolute().drive else file
    )
    name = file.name if ".." in relative.parts or relative.is_absolute() else relative.as_posix()
    return "./" * name.startswith("-") + name


def _zone_lost_in_rounding(place: Place, options: RunOptions) -> list[str]:
    """Beside a border, the rounded place can lie in the next time zone."""
    if options.utc_offset is not None or options.date is None:
        return []
    exact, rounded = (utc_offset_at(one, options.date, 12) for one in (place, place.town))
    return [] if exact == rounded else ["--utc-offset", f"{exact:g}"]
