"""ExifTool writes the metadata that goes in, and reads what comes out."""

import json
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.images.drawn import phone_photo
from ticl.images.exif import Exif
from ticl.images.read import read_header, read_photo
from ticl.images.write import write_photo

pytestmark = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs ExifTool")

CREDITS = {
    "EXIF:Artist": "Zoë Å",
    "EXIF:Copyright": "© 2020 Zoë",
    "EXIF:LensModel": "35mm f/2",
    "EXIF:DateTimeOriginal": "2020:01:02 15:04:05",
    "XMP:UsageTerms": "Ask <first>",
}
POSITIONS = {
    "EXIF:GPSLatitude": 33.5,
    "EXIF:GPSLatitudeRef": "S",
    "EXIF:GPSLongitude": 70.25,
    "EXIF:GPSLongitudeRef": "W",
    "EXIF:GPSDateStamp": "2020:01:02",
    "EXIF:GPSTimeStamp": "18:03:50",
    "XMP-exif:GPSLatitude": -33.5,
    "XMP-drone-dji:Latitude": -33.5,
    "XMP-iptcExt:LocationCreatedCity": "Santiago",
    "IPTC:City": "Santiago",
}


def exiftool(*arguments):
    return subprocess.run(["exiftool", *map(str, arguments)], capture_output=True, check=True).stdout


def tags(*paths):
    return json.loads(exiftool("-json", "-G", "-a", "-n", "--System:all", *paths))


@pytest.fixture(scope="module", params=["jpg", "tif"])
def tagged(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("tagged") / f"photo.{request.param}"
    Image.new("RGB", (64, 48), "teal").save(path)
    values = CREDITS | POSITIONS | {"IPTC:By-line": "Zoë"}
    exiftool(*(f"-{name}={value}" for name, value in values.items()), path)
    return path


def test_time_zone_and_place_are_read(tagged):
    header = read_header(tagged)
    assert (header.taken.hour, header.utc_offset) == (15, -3)
    assert (header.place.latitude, header.place.longitude) == (-33.5, -70.25)


def test_credits_stay_and_positions_go_in_every_format(tagged, tmp_path):
    paths = [tmp_path / f"out.{suffix}" for suffix in ("jpg", "png", "tif", "webp", "avif", "heic")]
    for path in paths:
        write_photo(read_photo(tagged), path, mark={"target": "22:00"})
    for found in tags(*paths):
        assert (
            CREDITS | {"XMP:Creator": "Zoë", "ICC_Profile:ProfileDescription": "sRGB built-in"}
        ).items() <= found.items()
        assert found["EXIF:Software"].startswith("ticl") and "Algorithmic" in found["XMP:DigitalSourceType"]
        assert not any(word in str(found) for word in ("GPS", "Latitude", "Santiago"))
    assert tags(paths[0])[0]["File:YCbCrSubSampling"] == "1 1"


def test_positions_stay_if_asked(tagged, tmp_path):
    write_photo(read_photo(tagged), tmp_path / "out.jpg", keep_gps=True)
    (found,) = tags(tmp_path / "out.jpg")
    assert (found["EXIF:GPSLongitude"], found["XMP:GPSLatitude"], found["XMP:City"]) == (
        70.25,
        -33.5,
        "Santiago",
    )


def test_old_pictures_and_maker_notes_go(tmp_path):
    source = phone_photo(tmp_path / "phone.jpg", kind="MPO")
    write_photo(read_photo(source), tmp_path / "out.jpg")
    before, after = tags(source, tmp_path / "out.jpg")
    for word in ("MPF:", "Maker", "Thumbnail", "GPS"):
        assert word in str(list(before)) and word not in str(list(after))
    assert after["EXIF:Model"] == before["EXIF:Model"]


def test_gps_zero_zero_is_no_place(tmp_path):
    assert read_header(phone_photo(tmp_path / "a.jpg", place=(0.0, 0.0))).place is None


@pytest.mark.parametrize("suffix", [".jpg", ".webp", ".png"])
def test_the_thumbnail_stays_only_if_asked(tmp_path, suffix):
    for name in ("photo.jpg", "thumbnail.jpg"):
        Image.new("RGB", (len(name), 8), "teal").save(tmp_path / name)
    exiftool(f"-ThumbnailImage<={tmp_path / 'thumbnail.jpg'}", tmp_path / "photo.jpg")
    for keep, expected in ((True, (tmp_path / "thumbnail.jpg").read_bytes()), (False, b"")):
        write_photo(
            read_photo(tmp_path / "photo.jpg"), out := tmp_path / f"{keep}{suffix}", keep_thumbnail=keep
        )
        assert exiftool("-b", "-ThumbnailImage", out) == expected


def test_a_cameras_tiff_declares_adobe_rgb_in_exif(tmp_path):
    Image.new("RGB", (4, 4), (189, 35, 35)).save(path := tmp_path / "a.tif")
    exiftool("-EXIF:ColorSpace=Uncalibrated", "-InteropIFD:InteropIndex#=R03", path)
    assert read_photo(path).pixels[0, 0] == pytest.approx([220, 30, 30], abs=1)


@given(st.data())
def test_damaged_exif_never_stops_a_photo(tagged, data):
    blob = bytearray(read_header(tagged).metadata.exif)
    for _ in range(8):
        blob[data.draw(st.integers(6, len(blob) - 1))] = data.draw(st.integers(0, 255))
    exif = Exif.parse(bytes(blob))
    assert Exif.parse(exif.blob()).when_and_where() == exif.when_and_where()
