import struct
import subprocess
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.PngImagePlugin import PngInfo

from ticl.errors import TiclError
from ticl.images.convert import as_photo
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
    [
        ("a.jxl", b"\xff\x0a", "export it as"),
        ("a.jpg", b"", "is empty"),
        ("a.png", b"<svg/>", "not an image"),
        ("a.NEF", b"II*\0", "camera raw"),
    ],
)
def test_other_files_are_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(TiclError, match=message):
        read_photo(tmp_path / name)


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


# sRGB's (220, 30, 30) and (120, 180, 60) in Adobe RGB, by the matrices in Adobe's specification.
IN_ADOBE_RGB, IN_SRGB = [(189, 35, 35), (139, 179, 72)], [(220, 30, 30), (120, 180, 60)]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
@pytest.mark.parametrize(
    ("space", "index", "expected"),
    [(0xFFFF, "R03", IN_SRGB), (2, None, IN_SRGB), (0xFFFF, "R98", IN_ADOBE_RGB), (1, "R03", IN_ADOBE_RGB)],
)
def test_adobe_rgb_declared_in_exif_alone(tmp_path, suffix, space, index, expected):
    exif = Image.Exif()
    exif[IFD.Exif] = {Base.ColorSpace: space} | ({IFD.Interop: {Base.InteropIndex: index}} if index else {})
    patches = np.array([IN_ADOBE_RGB], np.uint8).repeat(16, axis=0).repeat(16, axis=1)
    lossless = {".jpg": {"quality": 100, "subsampling": 0}, ".webp": {"lossless": True}}.get(suffix, {})
    Image.fromarray(patches).save(path := tmp_path / f"a{suffix}", exif=exif.tobytes(), **lossless)
    write_photo(read_photo(path), tmp_path / "out.png")
    for photo in map(as_photo, [path, tmp_path / "out.png", Image.open(path)]):
        assert np.abs(photo.pixels[8, [8, 24]].astype(int) - expected).max() <= 3


def test_a_png_is_read_by_its_declared_primaries(tmp_path):
    info = PngInfo()
    info.add(b"gAMA", (45471).to_bytes(4))
    info.add(b"cHRM", struct.pack(">8I", 31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000))
    Image.fromarray(np.array([IN_ADOBE_RGB], np.uint8)).save(tmp_path / "a.png", pnginfo=info)
    assert np.abs(read_photo(tmp_path / "a.png").pixels.astype(int) - IN_SRGB).max() <= 3


def test_a_pngs_exif_may_follow_its_pixels(tmp_path):
    (exif := Image.Exif())[Base.Orientation] = 6
    (info := PngInfo()).add(b"exIf", exif.tobytes()[6:], after_idat=True)  # Pillow moves only private chunks
    Image.new("RGB", (6, 4)).save(path := tmp_path / "a.png", pnginfo=info)
    path.write_bytes(path.read_bytes().replace(b"exIf", b"eXIf"))
    assert read_photo(path).size == (6, 4)


def test_a_damaged_profile_is_ignored(tmp_path):
    Image.new("RGB", (4, 4), "teal").save(tmp_path / "a.png", icc_profile=bytes(16) + b"RGB " + bytes(200))
    assert read_photo(tmp_path / "a.png").pixels[0, 0].tolist() == [0, 128, 128]


def test_a_heic_with_as_many_tiles_as_a_200_megapixel_photo(tmp_path):
    picture = Image.linear_gradient("L").resize((64 * 32, 64 * 24)).convert("RGB")
    pillow_heif.from_pillow(picture).save(
        tmp_path / "a.heic", tile_size=64, enc_params={"preset": "ultrafast"}
    )
    assert (tmp_path / "a.heic").read_bytes().count(b"hvc1") >= 768
    assert np.abs(read_photo(tmp_path / "a.heic").pixels.astype(int) - picture).mean() < 2


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp"])
def test_an_animation_cut_off_anywhere_is_refused(tmp_path, suffix):
    first, *rest = map(Image.fromarray, np.random.default_rng(0).integers(0, 256, (3, 8, 8), np.uint8))
    first.save(path := tmp_path / f"a{suffix}", save_all=True, append_images=rest, lossless=True)
    whole = path.read_bytes()
    path.write_bytes(whole + b"trailing bytes")
    assert np.array_equal(read_photo(path).pixels[..., 0], first)
    for length in range(16, len(whole) - 4, 3):
        path.write_bytes(whole[:length])
        with pytest.raises(TiclError, match="truncated"):
            read_photo(path)


FORKING = """
import multiprocessing, sys
import numpy as np
from ticl.images.photo import Photo
from ticl.images.read import read_photo
from ticl.images.write import write_photo

def round_trips():
    for suffix in ("jpg", "png", "tif", "webp", "avif", "heic"):
        for dtype in (np.uint8, np.uint16):
            write_photo(Photo(np.zeros((200, 300, 3), dtype)), f"{sys.argv[1]}/a.{suffix}", force=True)
            assert read_photo(f"{sys.argv[1]}/a.{suffix}").size == (200, 300)

round_trips()
child = multiprocessing.get_context("fork").Process(target=round_trips, daemon=True)
child.start()
child.join(120)
sys.exit(child.exitcode != 0)
"""


def test_every_codec_works_in_a_forked_process_after_the_parent_used_it(tmp_path):
    subprocess.run([sys.executable, "-c", FORKING, tmp_path], check=True)
