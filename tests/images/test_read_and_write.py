import struct
import zlib

import numpy as np
import pytest
import pyvips
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from ticl.errors import TiclError
from ticl.images.find import find_images
from ticl.images.photo import Photo
from ticl.images.read import read_photo
from ticl.images.write import write_photo


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(1, 1), (5, 7)])
def test_lossless_formats_keep_every_bit_and_alpha(tmp_path, suffix, dtype, shape):
    samples = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (*shape, 4), dtype)
    write_photo(Photo(samples[..., :3], samples[..., 3]), tmp_path / f"a{suffix}")
    assert np.array_equal(read_photo(tmp_path / f"a{suffix}").samples(), samples)


@pytest.mark.parametrize("suffix", [".avif", ".heic"])
def test_heif_formats_keep_depth_and_alpha(tmp_path, suffix):
    samples = np.full((64, 64, 4), (50000, 20000, 9000, 30000), np.uint16)
    write_photo(Photo(samples[..., :3], samples[..., 3]), tmp_path / f"a{suffix}")
    assert np.abs(read_photo(tmp_path / f"a{suffix}").samples() - samples.astype(int)).max() < 300


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        ("RGB", "a.bmp"),
        ("RGB", "a.ppm"),
        ("RGB", "a.jp2"),
        ("LA", "a.png"),
        ("1", "a.tif"),
        ("CMYK", "a.jpg"),
    ],
)
def test_other_kinds_are_read_whatever_they_are_called(tmp_path, mode, name):
    Image.new("RGB", (9, 6), "white").convert(mode).save(tmp_path / name)
    photo = read_photo((tmp_path / name).rename(tmp_path / "café [1].gif"))
    assert photo.pixels.shape == (6, 9, 3) and photo.pixels.min() > 250


def test_a_float_tiff_is_linear_light(tmp_path):
    pyvips.Image.new_from_array(np.full((4, 4, 3), 0.18, np.float32), interpretation="scrgb").tiffsave(
        tmp_path / "a.tif"
    )
    assert read_photo(tmp_path / "a.tif").eight_bit().pixels.mean() == pytest.approx(118, abs=1)


def test_the_pixel_limit_is_checked_on_the_header(tmp_path):
    Image.new("L", (1, 1)).save(path := tmp_path / "huge.png")
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", 20000, 16000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(TiclError, match="20000 × 16000 pixels; the limit is 300 million"):
        read_photo(path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [("a.jpg", b"", "is empty"), ("a.png", b"<svg/>", "not an image"), ("a.NEF", b"II*\0", "camera raw")],
)
def test_other_files_are_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(TiclError, match=message):
        read_photo(tmp_path / name)


def test_folders_give_each_visible_image_once(tmp_path):
    for name in ("b.JPG", "a.png", "sub/c.heic", "._b.JPG", ".cache/d.png", "notes/e.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found = find_images([tmp_path / "*.JPG", tmp_path, tmp_path / "missing.jpg"])
    assert [path.name for path in found] == ["b.JPG", "a.png", "c.heic", "missing.jpg"]
    with pytest.raises(TiclError, match="holds no images"):
        find_images([tmp_path / "notes"])


@pytest.mark.parametrize(
    ("chunks", "expected"),
    [
        ({b"gAMA": (100_000).to_bytes(4)}, 165),  # linear: 96/255 is 0.376
        ({b"gAMA": (100_000).to_bytes(4), b"sRGB": b"\0"}, 96),
        ({b"cICP": bytes([9, 18, 0, 1])}, 100),  # HLG: (0.376² / 3 / 0.265)^1.2 is 0.126
    ],
)
def test_a_png_is_read_by_its_declared_curve(tmp_path, chunks, expected):
    info = PngInfo()
    for name, content in chunks.items():
        info.add(name, content)
    Image.new("RGB", (4, 4), (96, 96, 96)).save(tmp_path / "a.png", pnginfo=info)
    assert read_photo(tmp_path / "a.png").pixels.mean() == pytest.approx(expected, abs=1)
