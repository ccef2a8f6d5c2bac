"""No text field of an edit gives away a position or a serial number, and harmless text stays."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.PngImagePlugin import PngInfo

from tests.images.test_metadata import exiftool, tags
from ticl.images.photo import Metadata, Photo
from ticl.images.read import read_header, read_photo
from ticl.images.write import write_photo

SUFFIXES = ("jpg", "png", "tif", "webp", "avif", "heic")
TEXT_FIELDS = [
    *(f"EXIF:{name}" for name in ("ImageDescription", "UserComment", "XPComment", "XPKeywords", "Copyright")),
    *(f"XMP:{name}" for name in ("Description", "Title", "Subject", "HierarchicalSubject", "Instructions")),
    *("XMP:CreatorAddress", "XMP:Label", "IPTC:Headline", "IPTC:Credit", "Comment"),
]
SERIAL_FIELDS = [
    *("EXIF:SerialNumber", "EXIF:LensSerialNumber", "EXIF:ImageUniqueID", "XMP-aux:SerialNumber"),
    *("XMP-aux:LensSerialNumber", "XMP-exifEX:SerialNumber", "XMP-exifEX:LensSerialNumber"),
]


def caption_survives(folder, caption, **options):
    exif = Image.Exif()
    exif[Base.ImageDescription] = caption.encode()
    metadata = Metadata(exif=exif.tobytes(), credits={"dc:description": [caption]})
    write_photo(
        Photo(np.zeros((1, 1, 3), np.uint8), metadata=metadata), folder / "a.png", force=True, **options
    )
    kept = read_header(folder / "a.png").metadata
    assert (caption.encode() in kept.exif) == (b"dc:description" in kept.xmp)
    return caption.encode() in kept.exif


@pytest.mark.parametrize(
    "caption",
    [
        '{"MAPLatitude":48.85837,"MAPLongitude":2.294481}',
        '{"latitudeE7":488583700}',
        "geo:lat=48.8583",
        "Tower (48.858, 2.294)",
        "48,858 2,294",
        "48°51'30\"N 2°17'40\"E",
        "48° 51′ 30″, 2° 17′ 40″",
        "48 deg 51' 30.13\"",
        "48d51m30s",
        "48 51 30 N 2 17 40 E",
        "48.858°N 2.294°E",
        "N48 51.502 E002 17.669",
        "$GPGGA,120000,4851.502,N,00217.669,E",
        "+485130+0021740/",
        "31U 448252 5411935",
        "31U DQ 48251 11932",
        "8FW4V75V+8Q",
        "https://maps.example/@48.8583,2.2944,17z",
        "///index.home.raft",
        "北緯48度51分30秒",
        "４８．８５８３，２．２９４４",
        "48 51.502, 2 17.669",
        "Breite 48,858 Länge 2,294",
        "q=48.858%2C2.294",
        "48.86°, 2.29°",
        '{"x":2.294,"y":48.858}',
        "48 degrees 51 minutes north",
        "48-51-30N 002-17-40E",
        "485130N 0021740E",
        "48/1 51/1 3013/100",
        "48_85837_2_29448.jpg",
        "E 448252 N 5411935",
        "2600000 / 1200000",
        "TQ 30080 80125",
        "JN18du55",
        "48&#176;51&#39;30",
        r"48\u00b051'30",
        "https://maps.apple/p/abc",
    ],
)
def test_a_caption_with_a_position_stays_only_if_asked(tmp_path, caption):
    assert not caption_survives(tmp_path, caption)
    assert caption_survives(tmp_path, caption, keep_gps=True)


@given(
    st.floats(-90, 90), st.floats(-180, 180), st.integers(2, 9), st.sampled_from([", ", ",", " ", "/", ";"])
)
def test_any_decimal_pair_goes(tmp_path_factory, latitude, longitude, digits, separator):
    caption = f"at {latitude:.{digits}f}{separator}{longitude:.{digits}f}"
    assert not caption_survives(tmp_path_factory.getbasetemp(), caption)


@pytest.mark.parametrize(
    "caption",
    [
        "© 2019-2024 Zoë Å, CC BY-SA 4.0",
        "Paris on 21.06.2024 at 12:00:00.123456, 24°C",
        "iPhone 15 Pro back triple camera 6.765mm f/1.78",
        "EF-S18-55mm f/3.5-5.6 IS STM",
        "NIKKOR Z 24-70mm f/2.8 S",
        "Flat 12, a 3 bed serial winner, 1,250,000",
        "+33 1 23 45 67 89",
        "IMG_20240621_120000.jpg, 20240621 120000",
        "1/250 s, f/2.8, ISO 100, 10:30:00 to 11:45:00",
        "Reduced from £1,250,000 to £1,175,000",
        "From $1,250 to $1,400 a month",
        "A 360° view, 2,500 sq ft",
    ],
)
def test_other_captions_stay(tmp_path, caption):
    assert caption_survives(tmp_path, caption)


@pytest.mark.parametrize("caption", ["Body S/N: 4012345", "serial number AB12345"])
def test_a_caption_with_a_serial_number_always_goes(tmp_path, caption):
    assert not caption_survives(tmp_path, caption, keep_gps=True)


@pytest.mark.parametrize("source", ["a.jpg", "a.tif", "a.png"])
def test_no_field_of_any_format_leaks(tmp_path, source):
    info = PngInfo()
    info.add_text("Title", "Tower 48.85837 2.294481")
    Image.new("RGB", (64, 48), "teal").save(path := tmp_path / source, pnginfo=info)
    exiftool(
        *(f"-{name}=Été 48°51′30″N, 48.85837 2.294481" for name in TEXT_FIELDS),
        *(f"-{name}=7654321" for name in SERIAL_FIELDS),
        *("-XMP:Subject=tower", "-XMP:Source=body 7654321", "-XMP:PoseHeadingDegrees=123.456789", path),
    )
    outputs = [tmp_path / f"out.{suffix}" for suffix in SUFFIXES]
    for output in outputs:
        write_photo(read_photo(path), output)
    before, *after = tags(path, *outputs)
    assert str(before).count("85837") >= 12
    for found in after:
        assert "85837" not in str(found) and "7654321" not in str(found)
        assert (found["XMP:Subject"], found["XMP:PoseHeadingDegrees"]) == ("tower", 123.456789)


def test_a_comment_in_utf16_goes(tmp_path):
    exif = Image.Exif()
    exif[IFD.Exif] = {
        Base.UserComment: b"UNICODE\0" + "48°51′30″".encode("utf-16-be"),
        Base.LensModel: "35mm",
    }
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg", exif=exif)
    write_photo(read_photo(tmp_path / "a.jpg"), tmp_path / "out.jpg")
    kept = Image.open(tmp_path / "out.jpg").getexif().get_ifd(IFD.Exif)
    assert Base.UserComment not in kept and kept[Base.LensModel] == "35mm"
