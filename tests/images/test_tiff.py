"""One scene, stored in every way that TIFF allows, must come back as that scene."""

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from ticl.errors import TiclError
from ticl.images.convert import as_photo
from ticl.images.read import read_photo

COLOURS = np.array([(90, 140, 235), (200, 60, 50), (70, 160, 80), (24, 24, 24)], np.uint8)
INDICES = np.array([[0, 1, 2], [3, 0, 1]], np.uint8).repeat(16, axis=0).repeat(16, axis=1)
SCENE = COLOURS[INDICES]
GREY = SCENE[..., 1]
DEEP = SCENE * np.uint16(257)
UNIT = SCENE / np.float32(255)
LIGHT = ((UNIT + 0.055) / 1.055) ** 2.4
HALF = np.where(INDICES == 0, 128, 255).astype(np.uint8)
CMYK = np.dstack([~SCENE, np.zeros_like(GREY)])
PALETTE = np.pad(COLOURS.T.astype(np.uint16), [(0, 0), (0, 252)])
LINEAR_PROFILE = imagecodecs.cms_profile("linearrgb")


def cielab(light):
    """From the CIE's formulas, with sRGB's matrix adapted to D50."""
    matrix = [
        [0.4360747, 0.3850649, 0.1430804],
        [0.2225045, 0.7168786, 0.0606169],
        [0.0139322, 0.0971045, 0.7141733],
    ]
    x, y, z = np.moveaxis(np.cbrt(light @ np.transpose(matrix) / (0.96422, 1, 0.82521)), 2, 0)
    return np.dstack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def whole(values, dtype):
    return np.round(values).astype(np.int64).astype(dtype)


LAB = cielab(LIGHT)
COLOURED = {
    **{name: (SCENE, {"compression": name}) for name in ("zstd", "lzw", "lzma", "packbits", "deflate")},
    "webp": (SCENE, {"compression": "webp", "compressionargs": {"lossless": True}}),
    "jpeg": (SCENE, {"compression": "jpeg", "compressionargs": {"level": 98}}),
    "tiled big-endian BigTIFF": (DEEP, {"tile": (16, 16), "byteorder": ">", "bigtiff": True}),
    "deep zstd": (DEEP, {"compression": "zstd", "predictor": True}),
    "planar": (np.moveaxis(DEEP, 2, 0), {"planarconfig": "separate"}),
    "32-bit": (SCENE * np.uint32(0x01010101), {}),
    "signed": (SCENE.astype(np.int16), {}),
    "floats to 255": (SCENE.astype(np.float32), {}),
    "floats to 65535": (DEEP.astype(np.float64), {}),
    "encoded floats": (UNIT, {}),
    "half floats": (UNIT.astype(np.float16), {}),
    "linear floats": (LIGHT, {}),
    "linear floats with a profile": (LIGHT * np.float32(1.003), {"iccprofile": LINEAR_PROFILE}),
    "saved selection": (np.dstack([SCENE, HALF]), {"extrasamples": ["unspecified"]}),
    "two saved selections": (np.dstack([SCENE, HALF, HALF]), {"extrasamples": ["unspecified"] * 2}),
    "CMYK": (CMYK, {"photometric": "separated"}),
    "deep CMYK": (CMYK * np.uint16(257), {"photometric": "separated"}),
    "palette": (INDICES, {"photometric": "palette", "colormap": PALETTE * 257}),
    "palette of bytes": (INDICES, {"photometric": "palette", "colormap": PALETTE}),
    "Lab": (whole(LAB * (2.55, 1, 1), np.uint8), {"photometric": "cielab"}),
    "deep Lab": (whole(LAB * (655.35, 256, 256), np.uint16), {"photometric": "cielab"}),
    "ICC Lab": (whole(LAB * (2.55, 1, 1) + (0, 128, 128), np.uint8), {"photometric": "icclab"}),
    "YCbCr": (
        cv2.cvtColor(SCENE, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]],
        {"photometric": "ycbcr", "subsampling": (1, 1)},
    ),
}


def saved(folder, samples, **options):
    tifffile.imwrite(folder / "a.tif", samples, **{"photometric": "rgb"} | options)
    return read_photo(folder / "a.tif").eight_bit()


def gap(pixels, expected):
    """At the middles of the patches."""
    return np.abs(pixels.astype(int) - expected)[8::16, 8::16].max()


@pytest.mark.parametrize("name", COLOURED)
def test_colour(tmp_path, caplog, name):
    samples, options = COLOURED[name]
    photo = saved(tmp_path, samples, **options)
    assert gap(photo.pixels, SCENE) <= 2 and photo.alpha is None
    assert "no colour profile" not in caplog.text


@pytest.mark.parametrize(
    ("samples", "photometric", "expected"),
    [
        (~GREY, "miniswhite", GREY),
        (~DEEP[..., 1], "miniswhite", GREY),
        (GREY < 100, "miniswhite", 255 * (GREY >= 100)),
        (UNIT[..., 1], "minisblack", GREY),
        (GREY.astype(np.int32), "minisblack", GREY),
    ],
)
def test_grey(tmp_path, samples, photometric, expected):
    assert gap(saved(tmp_path, samples, photometric=photometric).pixels, expected[..., None]) == 0


@pytest.mark.parametrize(
    ("channels", "options"),
    [
        ([SCENE, HALF], {"extrasamples": ["unassalpha"]}),
        ([whole(SCENE * (HALF[..., None] / 255), np.uint8), HALF], {"extrasamples": ["assocalpha"]}),
        ([SCENE, ~HALF, HALF], {"extrasamples": ["unspecified", "unassalpha"]}),
        ([UNIT, HALF / np.float32(255)], {"extrasamples": ["unassalpha"]}),
        ([CMYK, HALF], {"photometric": "separated", "extrasamples": ["unassalpha"]}),
    ],
)
def test_alpha(tmp_path, channels, options):
    photo = saved(tmp_path, np.dstack(channels), planarconfig="contig", **options)
    assert gap(photo.pixels, SCENE) <= 1 and np.array_equal(photo.alpha, HALF)


@pytest.mark.parametrize("name", ["zstd", "YCbCr", "tiled big-endian BigTIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(tmp_path, name, orientation):
    samples, options = COLOURED[name]
    Image.fromarray(SCENE).save(tmp_path / "pillow.tif", tiffinfo={274: orientation}, compression="tiff_lzw")
    expected = np.asarray(Image.open(tmp_path / "pillow.tif"))
    assert (
        gap(saved(tmp_path, samples, extratags=[(274, "H", 1, orientation)], **options).pixels, expected) <= 2
    )
    assert gap(as_photo(Image.open(tmp_path / "pillow.tif")).pixels, expected) == 0


def test_lab_as_pillow_writes_it(tmp_path):
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    lab = ImageCms.profileToProfile(Image.fromarray(SCENE), *profiles, outputMode="LAB")
    lab.save(tmp_path / "a.tif")
    assert gap(read_photo(tmp_path / "a.tif").pixels, SCENE) <= 2 >= gap(as_photo(lab).pixels, SCENE)


def test_a_thumbnail_before_the_picture_is_passed_over(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(SCENE[::8, ::8], subfiletype=1)
        file.write(SCENE)
    assert np.array_equal(read_photo(tmp_path / "a.tif").pixels, SCENE)


def test_floats_with_highlights_beyond_white_are_linear(tmp_path):
    light = np.where(INDICES[..., None] == 2, 9, np.full(3, 0.18)).astype(np.float32)
    light[0, 0] = np.nan
    pixels = saved(tmp_path, light).pixels
    assert pixels[8, 8].tolist() == [118] * 3 and pixels[8, 40].tolist() == [255] * 3


def test_floats_that_could_be_either_get_a_note(tmp_path, caplog):
    noisy = UNIT + np.random.default_rng(0).uniform(-0.002, 0.002, UNIT.shape)
    assert gap(saved(tmp_path, noisy).pixels, SCENE) <= 1
    assert "no colour profile, and are read as sRGB" in caplog.text


def test_floats_far_below_the_white_that_is_taken_get_a_note(tmp_path, caplog):
    saved(tmp_path, SCENE.astype(np.float32))
    assert not caplog.text
    saved(tmp_path, SCENE * np.float32(16))
    assert "do not say which value is white, and 65,535 is taken" in caplog.text


def test_24_bit_integers(tmp_path):
    assert gap(saved(tmp_path, SCENE * np.uint32(0x010101), bitspersample=24).pixels, SCENE) == 0


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        (2 * UNIT - 1, {}, "holds values from -0.8"),
        (GREY, {"photometric": "minisblack", "extratags": [(50706, "B", 4, (1, 4, 0, 0))]}, "camera raw"),
        (SCENE, {"photometric": "itulab"}, "a kind of TIFF that ticl cannot read"),
    ],
)
def test_what_cannot_be_shown_is_refused_by_its_cause(tmp_path, samples, options, message):
    with pytest.raises(TiclError, match=message):
        saved(tmp_path, samples, **options)
