"""Files that keep their colours or their metadata in a way that few programs use."""

import datetime as dt
import io

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image, PngImagePlugin
from PIL.ExifTags import IFD, Base

from tests.images.drawn import SCENE
from ticl.errors import TiclError
from ticl.images.read import read_header, read_photo
from ticl.images.write import write_photo


def exif_of(taken="2024:06:21 12:00:00"):
    exif = Image.Exif()
    exif[Base.Artist] = "Zoe"
    exif[IFD.Exif] = {Base.DateTimeOriginal: taken}
    return exif


def test_a_heif_with_premultiplied_alpha_keeps_its_colours(tmp_path):
    samples = np.dstack([SCENE // 2, np.full(SCENE.shape[:2], 128, np.uint8)])
    pillow_heif.from_bytes("RGBa", SCENE.shape[1::-1], samples.tobytes()).save(
        tmp_path / "a.heic", quality=95
    )
    photo = read_photo(tmp_path / "a.heic")
    assert np.abs(photo.pixels.astype(int) - SCENE).mean() < 3 and photo.alpha.mean() == 128


def test_a_pngs_metadata_is_read_as_hex_and_after_the_pixels(tmp_path):
    exif = exif_of()
    exif[Base.Orientation] = 6
    Image.fromarray(np.rot90(SCENE)).save(png := io.BytesIO(), "PNG")
    blob, end = exif.tobytes(), png.getvalue()[-12:]
    png.seek(-12, io.SEEK_END)
    PngImagePlugin.putchunk(
        png, b"tEXt", f"Raw profile type exif\0\nexif\n{len(blob)}\n{blob.hex()}".encode()
    )
    PngImagePlugin.putchunk(png, b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0<late/>")
    photo = read_photo("a.png", png.getvalue() + end)
    assert np.array_equal(photo.pixels, SCENE)
    assert (photo.taken, photo.metadata.xmp) == (dt.datetime(2024, 6, 21, 12), b"<late/>")


def test_a_bigtiff_keeps_its_date_and_credit(tmp_path):
    Image.fromarray(SCENE).save(tmp_path / "a.tif", big_tiff=True, exif=exif_of().tobytes())
    assert (tmp_path / "a.tif").read_bytes()[:3] == b"II+"
    write_photo(read_photo(tmp_path / "a.tif"), tmp_path / "b.jpg")
    assert read_header(tmp_path / "b.jpg").taken == dt.datetime(2024, 6, 21, 12)
    assert Image.open(tmp_path / "b.jpg").getexif()[Base.Artist] == "Zoe"


@pytest.mark.parametrize("taken", ["0001:01:01 00:00:00", "9999:12:31 23:59:59"])
def test_a_placeholder_is_no_date(tmp_path, taken):
    Image.fromarray(SCENE).save(tmp_path / "a.jpg", exif=exif_of(taken))
    assert read_header(tmp_path / "a.jpg").taken is None


def test_a_whole_file_that_no_decoder_takes_is_not_called_damaged():
    with pytest.raises(TiclError, match="a kind of JPEG that ticl cannot read"):
        read_photo("a.jpg", imagecodecs.jpeg8_encode(SCENE * np.uint16(16), bitspersample=12))
