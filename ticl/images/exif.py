"""EXIF: when and where a photo was taken, and which tags an edit inherits."""

import datetime as dt
import math
import mmap
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from PIL.ExifTags import GPS, IFD, Base

from ticl import __version__
from ticl.clock import YEARS
from ticl.images.colour import ADOBE_RGB, gamma_profile
from ticl.images.directories import (
    ASCII,
    BYTE,
    RATIONAL,
    SHORT,
    UNDEFINED,
    Directory,
    Entry,
    read_directory,
    read_thumbnail,
    write_directories,
)
from ticl.sun import Place

# An edit inherits only what is listed, so that a tag nobody thought of cannot carry a position or a picture.
_INHERITED_MAIN: set[int] = {
    *(Base.Make, Base.Model, Base.Artist, Base.Copyright, Base.ImageDescription, Base.DateTime, Base.Rating),
    *(Base.XPTitle, Base.XPComment, Base.XPAuthor, Base.XPKeywords, Base.XPSubject),
}
_SERIAL_NUMBERS = (Base.BodySerialNumber, Base.LensSerialNumber, Base.ImageUniqueID)
_INHERITED_CAMERA: set[int] = {int(tag) for tag in Base if Base.ExposureTime <= tag < Base.Gamma} - {
    *(Base.MakerNote, Base.DeviceSettingDescription, Base.IPTCNAA, Base.ImageResources),  # opaque blocks
    *(Base.ExifImageWidth, Base.ExifImageHeight, Base.InterColorProfile, IFD.Exif, IFD.Interop, IFD.GPSInfo),
    *(Base.SubjectLocation, 0x9214),  # these two point into the pixels as they were stored, maybe sideways
    *_SERIAL_NUMBERS,
}
_READ_MAIN = _INHERITED_MAIN | {
    *(Base.Orientation, Base.XResolution, Base.ResolutionUnit, Base.WhitePoint, Base.PrimaryChromaticities),
    *(IFD.Exif, IFD.GPSInfo),
}
_READ_CAMERA = _INHERITED_CAMERA | {*_SERIAL_NUMBERS, Base.Gamma, IFD.Interop}
_SRGB_CODE, _ADOBE_RGB_CODE = 1, 2  # of ColorSpace; the second is not in the standard, but cameras write it
_ADOBE_RGB_GAMMA = 563 / 256


@dataclass(frozen=True, kw_only=True)
class Exif:
    main: Directory
    camera: Directory
    gps: Directory
    thumbnail: bytes = b""

    @classmethod
    def parse(cls, blob: bytes | mmap.mmap) -> "Exif":
        tiff = blob[6:] if blob[:6] == b"Exif\0\0" else blob

        def follow(parent: Directory, tag: int, wanted: set[int]) -> Directory:
            return read_directory(tiff, wanted, parent.pop(tag)) if tag in parent else {}

        main = read_directory(tiff, _READ_MAIN)
        camera, gps = follow(main, IFD.Exif, _READ_CAMERA), follow(main, IFD.GPSInfo, set(map(int, GPS)))
        # The camera standard, DCF, declares Adobe RGB as an "uncalibrated" space with this index.
        index = _text(follow(camera, IFD.Interop, {Base.InteropIndex}), Base.InteropIndex)
        if index == "R03" and _numbers(camera, Base.ColorSpace) != [_SRGB_CODE]:
            camera[Base.ColorSpace] = Entry.of(SHORT, _ADOBE_RGB_CODE)
        return cls(main=main, camera=camera, gps=gps, thumbnail=read_thumbnail(tiff))

    def tiff(self, layout: Directory) -> bytes:
        """A TIFF header with these tags, and those of the picture's `layout`."""
        nested: dict[int, Directory] = {IFD.Exif: self.camera, IFD.GPSInfo: self.gps}
        return write_directories(self.main | layout, nested, self.thumbnail)

    def blob(self) -> bytes:
        return b"Exif\0\0" + self.tiff({})

    def inherited(
        self, *, is_private: Callable[[str], bool], keep_gps: bool, keep_thumbnail: bool, dots_per_inch: int
    ) -> "Exif":
        """The tags of an upright sRGB edit."""

        def kept(directory: Directory, tags: set[int]) -> Directory:
            listed = ((tag, entry) for tag, entry in directory.items() if tag in tags)
            return {tag: entry for tag, entry in listed if not any(map(is_private, _readings(entry)))}

        added: Directory = {
            Base.Software: Entry(type=ASCII, data=f"ticl {__version__}\0".encode()),
            Base.XResolution: Entry.of(RATIONAL, dots_per_inch, 1),
            Base.YResolution: Entry.of(RATIONAL, dots_per_inch, 1),
            Base.ResolutionUnit: Entry.of(SHORT, 2),  # inches
        }
        return Exif(
            main=kept(self.main, _INHERITED_MAIN) | added,
            camera=kept(self.camera, _INHERITED_CAMERA) | {Base.ColorSpace: Entry.of(SHORT, _SRGB_CODE)},
            gps=self.gps if keep_gps else {},
            thumbnail=self.thumbnail if keep_thumbnail else b"",
        )

    @property
    def serial_numbers(self) -> list[str]:
        return [_text(self.camera, tag) for tag in _SERIAL_NUMBERS]

    @property
    def orientation(self) -> int:
        return next(iter(_numbers(self.main, Base.Orientation)), 1)

    @property
    def dots_per_inch(self) -> float:
        per_unit = next(iter(_fractions(self.main, Base.XResolution)), 0)
        return per_unit * 2.54 if _numbers(self.main, Base.ResolutionUnit) == [3] else per_unit

    def colour_profile(self) -> bytes:
        """An ICC profile for a colour space that only these tags declare."""
        space = _numbers(self.camera, Base.ColorSpace)
        if space == [_ADOBE_RGB_CODE]:
            return gamma_profile(_ADOBE_RGB_GAMMA, ADOBE_RGB)
        colours = _fractions(self.main, Base.WhitePoint) + _fractions(self.main, Base.PrimaryChromaticities)
        if space != [_SRGB_CODE] and len(colours) == 8:
            return gamma_profile(next(iter(_fractions(self.camera, Base.Gamma)), 2.2), colours)
        return b""

    def when_and_where(self) -> tuple[dt.datetime | None, float | None, Place | None]:
        """Local time, hours ahead of UTC, and place."""
        original, digitised = (
            _text(self.camera, tag) for tag in (Base.DateTimeOriginal, Base.DateTimeDigitized)
        )
        taken = _moment(original) or _moment(digitised)
        return taken, self._utc_offset(taken), self._place()

    def _utc_offset(self, taken: dt.datetime | None) -> float | None:
        if match := re.match(r"([+-])(\d\d):(\d\d)", _text(self.camera, Base.OffsetTimeOriginal)):
            return int(f"{match[1]}1") * (int(match[2]) + int(match[3]) / 60)
        # GPS time is UTC, so its gap to the camera's clock is the zone. Zones are whole quarter hours:
        # any other gap means that the GPS fix is older than the photo.
        if taken and (midnight := _moment(_text(self.gps, GPS.GPSDateStamp) + " 0 0 0")):
            ahead = (taken - midnight) / dt.timedelta(hours=1) - _sexagesimal(self.gps, GPS.GPSTimeStamp)
            if abs(ahead) <= 14.1 and abs(ahead - round(ahead * 4) / 4) < 0.05:
                return round(ahead * 4) / 4
        return None

    def _place(self) -> Place | None:
        latitude, longitude = (_sexagesimal(self.gps, tag) for tag in (GPS.GPSLatitude, GPS.GPSLongitude))
        if not (abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude)):
            return None  # 0, 0 is a placeholder
        south, west = _text(self.gps, GPS.GPSLatitudeRef) == "S", _text(self.gps, GPS.GPSLongitudeRef) == "W"
        return Place(-latitude if south else latitude, -longitude if west else longitude)


def _text(directory: Directory, tag: int) -> str:
    return directory[tag].data.decode("latin-1").strip("\0 ") if tag in directory else ""


def _moment(text: str) -> dt.datetime | None:
    with suppress(ValueError, OverflowError):
        year, month, day, hour, minute, second = map(int, re.findall(r"\d+", text)[:6])
        return dt.datetime(year, month, day, hour, minute, second) if year in YEARS else None
    return None


def _readings(entry: Entry) -> list[str]:
    """A tag that may hold text, in each encoding that programs use."""
    encodings = (
        ("utf-8", "latin-1", "utf-16-le", "utf-16-be") if entry.type in (ASCII, BYTE, UNDEFINED) else ()
    )
    return [entry.data.decode(encoding, "replace") for encoding in encodings]


def _numbers(directory: Directory, tag: int) -> list[int]:
    return directory[tag].numbers if tag in directory else []


def _fractions(directory: Directory, tag: int) -> list[float]:
    numbers = _numbers(directory, tag)
    return [top / (bottom or 1) for top, bottom in zip(numbers[::2], numbers[1::2], strict=False)]


def _sexagesimal(directory: Directory, tag: int) -> float:
    """Three rationals as degrees or hours; NaN if they are not there."""
    parts = _fractions(directory, tag)
    if len(parts) != 3 or not _numbers(directory, tag)[1]:
        return math.nan
    return parts[0] + parts[1] / 60 + parts[2] / 3600
