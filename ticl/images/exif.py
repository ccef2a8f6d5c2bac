"""EXIF: when and where a photo was taken, and which tags an edit inherits."""

import datetime as dt
import re
import struct
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from ticl.sun import Place

# Lists of what is kept, so that a tag nobody thought of cannot carry a position or an old picture.
_MAIN_TAGS = {
    *(Base.Make, Base.Model, Base.Artist, Base.Copyright, Base.ImageDescription, Base.DateTime, Base.Rating),
    *(Base.XPTitle, Base.XPComment, Base.XPAuthor, Base.XPKeywords, Base.XPSubject),
}
_CAMERA_TAGS = set(Base) - {
    *(Base.MakerNote, Base.ExifImageWidth, Base.ExifImageHeight, Base.ExifInteroperabilityOffset),
    *(Base.ColorSpace, Base.Gamma, Base.SubjectLocation, 0x9214),  # the last two point into unrotated pixels
}
_DAMAGED = (SyntaxError, ValueError, TypeError, KeyError, OSError, ZeroDivisionError, struct.error)

# Pillow warns about each damaged tag that it skips. Cameras write many, and the picture is unharmed.
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")

Tags = dict[int, Any]


def _parse(blob: bytes) -> tuple[Tags, Tags, Tags]:
    """The main, camera and GPS directories."""
    exif = Image.Exif()
    with suppress(*_DAMAGED):
        exif.load(blob)
        return dict(exif), exif.get_ifd(IFD.Exif), exif.get_ifd(IFD.GPSInfo)
    return {}, {}, {}


def exif_of_tiff(path: Path) -> bytes:
    """A TIFF file keeps these tags among its own."""
    exif = Image.Exif()
    with path.open("rb") as file, suppress(*_DAMAGED):
        exif.load_from_fp(file)
        return _assemble(dict(exif), exif.get_ifd(IFD.Exif), exif.get_ifd(IFD.GPSInfo)).tobytes()
    return b""


def inherited_exif(blob: bytes, keep_gps: bool) -> Image.Exif:
    main, camera, gps = _parse(blob)
    return _assemble(main, camera | {Base.ColorSpace: 1}, gps if keep_gps else {})


def _assemble(main: Tags, camera: Tags, gps: Tags) -> Image.Exif:
    exif = Image.Exif()
    exif.endian = "<"
    exif.update(_writable({tag: main[tag] for tag in _MAIN_TAGS & main.keys()}, None))
    camera = {tag: camera[tag] for tag in _CAMERA_TAGS & camera.keys()}
    for directory, tags in ((IFD.Exif, camera), (IFD.GPSInfo, gps)):
        if tags:
            exif[directory] = _writable(tags, directory)
    return exif


def _writable(tags: Tags, directory: int | None) -> Tags:
    """Without values of the wrong type for their tag, any one of which would stop Pillow."""
    kept = {}
    for tag, value in tags.items():
        # Pillow reads text as Latin-1 and would write ? for each byte of a UTF-8 "©".
        value = value.encode("latin-1") if isinstance(value, str) else value
        trial = Image.Exif()
        trial.update({directory: {tag: value}} if directory else {tag: value})
        with suppress(*_DAMAGED, AttributeError):
            trial.tobytes()
            kept[tag] = value
    return kept


def when_and_where(blob: bytes) -> tuple[dt.datetime | None, float | None, Place | None]:
    """Local time, hours ahead of UTC, and place."""
    _, camera, gps = _parse(blob)
    taken = _moment(camera.get(Base.DateTimeOriginal)) or _moment(camera.get(Base.DateTimeDigitized))
    return taken, _utc_offset(camera, gps, taken), _place(gps)


def _moment(text: object) -> dt.datetime | None:
    with suppress(ValueError):
        year, month, day, hour, minute, second = map(int, re.findall(r"\d+", str(text))[:6])
        return dt.datetime(year, month, day, hour, minute, second)
    return None


def _utc_offset(camera: Tags, gps: Tags, taken: dt.datetime | None) -> float | None:
    if match := re.match(r"([+-])(\d\d):(\d\d)", str(camera.get(Base.OffsetTimeOriginal))):
        return int(f"{match[1]}1") * (int(match[2]) + int(match[3]) / 60)
    # GPS time is UTC. A fix that is not within minutes of a quarter-hour zone is an old one.
    if taken and (midnight := _moment(f"{gps.get(GPS.GPSDateStamp)} 0 0 0")):
        with suppress(*_DAMAGED):
            ahead = (taken - midnight) / dt.timedelta(hours=1) - _sexagesimal(gps[GPS.GPSTimeStamp])
            if abs(ahead) <= 14.1 and abs(ahead - round(ahead * 4) / 4) < 0.05:
                return round(ahead * 4) / 4
    return None


def _place(gps: Mapping[int, Any]) -> Place | None:
    with suppress(*_DAMAGED):
        south, west = gps.get(GPS.GPSLatitudeRef) == "S", gps.get(GPS.GPSLongitudeRef) == "W"
        latitude, longitude = _sexagesimal(gps[GPS.GPSLatitude]), _sexagesimal(gps[GPS.GPSLongitude])
        if latitude <= 90 and longitude <= 180 and (latitude or longitude):  # 0, 0 is a placeholder
            return Place(-latitude if south else latitude, -longitude if west else longitude)
    return None


def _sexagesimal(parts: tuple) -> float:
    return sum(float(part) / 60**position for position, part in enumerate(parts))
