"""EXIF: when and where a photo was taken, and which tags an edit inherits."""

import datetime as dt
import math
import mmap
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PIL.ExifTags import GPS, IFD, Base

from ticl import __version__
from ticl.images.directories import ASCII, SHORT, Directory, Entry, read_directory, write_directories
from ticl.sun import Place

# Lists of what is kept, so that a tag nobody thought of cannot carry a position or an old picture.
_MAIN_TAGS: set[int] = {
    *(Base.Make, Base.Model, Base.Artist, Base.Copyright, Base.ImageDescription, Base.DateTime, Base.Rating),
    *(Base.XPTitle, Base.XPComment, Base.XPAuthor, Base.XPKeywords, Base.XPSubject, IFD.Exif, IFD.GPSInfo),
}
_CAMERA_TAGS: set[int] = {int(tag) for tag in Base if Base.ExposureTime <= tag < Base.Gamma} - {
    *(Base.MakerNote, Base.ExifImageWidth, Base.ExifImageHeight, IFD.Interop, IFD.GPSInfo),
    *(Base.SubjectLocation, 0x9214),  # these two point into the pixels as they were stored, maybe sideways
}


@dataclass(frozen=True)
class Exif:
    main: Directory
    camera: Directory
    gps: Directory

    @classmethod
    def parse(cls, blob: bytes | mmap.mmap) -> "Exif":
        tiff = blob[6:] if blob[:6] == b"Exif\0\0" else blob
        main = read_directory(tiff, _MAIN_TAGS)
        camera, gps = (
            read_directory(tiff, wanted, main.pop(tag)) if tag in main else {}
            for tag, wanted in ((IFD.Exif, _CAMERA_TAGS), (IFD.GPSInfo, set(map(int, GPS))))
        )
        return cls(main, camera, gps)

    @classmethod
    def of_tiff(cls, path: Path) -> "Exif":
        """A TIFF file keeps these tags among its own."""
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as tiff:
            return cls.parse(tiff)

    def tiff(self, layout: Directory) -> bytes:
        return write_directories(self.main | layout, {IFD.Exif: self.camera, IFD.GPSInfo: self.gps})

    def blob(self) -> bytes:
        return b"Exif\0\0" + self.tiff({})

    def inherited(self, keep_gps: bool) -> "Exif":
        main = self.main | {Base.Software: Entry(ASCII, f"ticl {__version__}\0".encode())}
        return Exif(main, self.camera | {Base.ColorSpace: Entry.of(SHORT, 1)}, self.gps if keep_gps else {})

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
        # GPS time is UTC. A fix that is not within minutes of a quarter-hour zone is an old one.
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
        return dt.datetime(year, month, day, hour, minute, second)
    return None


def _sexagesimal(directory: Directory, tag: int) -> float:
    """Three rationals as degrees or hours; NaN if they are not there."""
    numbers = directory[tag].numbers if tag in directory else []
    if len(numbers) != 6 or not numbers[1]:
        return math.nan
    return sum(numbers[2 * part] / (numbers[2 * part + 1] or 1) / 60**part for part in range(3))
