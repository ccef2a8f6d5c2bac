"""One scene in the kinds of file that people bring. No ticl code takes part in writing them."""

import io
import struct

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import tifffile
from PIL import Image, ImageOps
from PIL.ExifTags import GPS, IFD, Base

_PATCHES = [[(90, 140, 235), (230, 220, 180), (200, 60, 50)], [(70, 160, 80), (30, 30, 30), (150, 90, 160)]]
SCENE = np.array(_PATCHES, np.uint8).repeat(64, axis=0).repeat(64, axis=1)
GREY = SCENE[..., [1, 1, 1]]
ALPHA = np.where(SCENE[..., 0] == 30, 0, 255).astype(np.uint8)
_LIGHT = ((SCENE / 255 + 0.055) / 1.055) ** 2.4

# White, primaries and gamma, then the published matrix from linear sRGB.
_SPACES = {
    "p3": ([0.3127, 0.329], [0.68, 0.32, 0.265, 0.69, 0.15, 0.06], 2.2,
           [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]]),
    "adobe": ([0.3127, 0.329], [0.64, 0.33, 0.21, 0.71, 0.15, 0.06], 2.2,
              [[0.7152, 0.2848, 0], [0, 1, 0], [0, 0.0412, 0.9588]]),
    "prophoto": ([0.3457, 0.3585], [0.7347, 0.2653, 0.1596, 0.8404, 0.0366, 0.0001], 1.8,
                 [[0.5293, 0.3301, 0.1406], [0.0984, 0.8735, 0.0281], [0.0169, 0.1177, 0.8654]]),
}  # fmt: skip
_TO_BT2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]


def _in_space(name, dtype=np.uint8):
    white, primaries, gamma, matrix = _SPACES[name]
    primaries = np.insert(primaries, [2, 4, 6], 1).tolist()
    profile = imagecodecs.cms_profile("rgb", whitepoint=[*white, 1], primaries=primaries, gamma=gamma)
    return ((_LIGHT @ np.transpose(matrix)) ** (1 / gamma) * np.iinfo(dtype).max).round().astype(
        dtype
    ), profile


def _jpeg(image, **options):
    image.save(file := io.BytesIO(), "JPEG", quality=98, **options)
    return file.getvalue()


def phone_photo(path, place=(60.1467, 24.9068), kind="JPEG"):
    """Taken in Helsinki at 14:12 on 14 August 2022, with a thumbnail and a maker note."""
    exif = Image.Exif()
    exif[Base.Model] = "Phone"
    exif[IFD.Exif] = {
        Base.DateTimeOriginal: "2022:08:14 14:12:31",
        Base.OffsetTimeOriginal: "+03:00",
        Base.MakerNote: b"the maker's secrets",
    }
    exif[IFD.GPSInfo] = {
        GPS.GPSLatitudeRef: "N",
        GPS.GPSLatitude: (place[0], 0.0, 0.0),
        GPS.GPSLongitudeRef: "E",
        GPS.GPSLongitude: (place[1], 0.0, 0.0),
    }
    # Pillow writes no thumbnail, so link a second directory to the first one.
    tiff, image = bytearray(exif.tobytes()[6:]), Image.fromarray(SCENE)
    thumbnail = _jpeg(image.reduce(8))
    struct.pack_into(">I", tiff, 10 + 12 * int.from_bytes(tiff[8:10]), len(tiff))
    tiff += struct.pack(">H" + "HHII" * 2 + "I", 2, 513, 4, 1, len(tiff) + 30, 514, 4, 1, len(thumbnail), 0)
    second_picture = {"save_all": True, "append_images": [image.convert("L")]} if kind == "MPO" else {}
    image.save(path, kind, quality=98, exif=b"Exif\0\0" + tiff + thumbnail, **second_picture)
    return path


def _oriented(orientation):
    """Stored so that the tag turns it upright. Each turn undoes itself, apart from the two quarter turns."""
    image = Image.fromarray(SCENE)
    image.getexif()[Base.Orientation] = {6: 8, 8: 6}.get(orientation, orientation)
    (exif := Image.Exif())[Base.Orientation] = orientation
    return Image.fromarray(np.asarray(ImageOps.exif_transpose(image))), exif.tobytes()


def _hdr_avif():
    power = (_LIGHT @ np.transpose(_TO_BT2020) * 203 / 10000) ** 0.1593017578125
    signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    samples = (signal * 1023).round().astype(np.uint16)
    return imagecodecs.avif_encode(
        samples, 95, speed=10, bitspersample=10, primaries=9, transfer=16, matrix=9
    )


def write_ordinary_files(folder):
    """Each name in `FILES`."""
    rgb, rgba, deep = (
        Image.fromarray(SCENE),
        Image.fromarray(np.dstack([SCENE, ALPHA])),
        SCENE * np.uint16(257),
    )
    for orientation in range(1, 9):
        image, exif = _oriented(orientation)
        image.save(folder / f"orientation_{orientation}.jpg", quality=98, exif=exif)
    image, exif = _oriented(6)
    for suffix in ("avif", "webp", "png"):
        image.save(folder / f"portrait.{suffix}", quality=98, exif=exif)
    pillow_heif.from_pillow(image).save(folder / "portrait.heic", quality=90, exif=exif)
    for space in ("p3", "adobe"):
        samples, profile = _in_space(space)
        Image.fromarray(samples).save(
            folder / f"{space}.jpg", quality=100, subsampling=0, icc_profile=profile
        )
    samples, profile = _in_space("prophoto", np.uint16)
    tifffile.imwrite(folder / "prophoto16.tif", samples, iccprofile=profile, compression="deflate")
    rgb.save(folder / "progressive.jpg", quality=98, progressive=True)
    rgb.convert("CMYK").save(folder / "cmyk.jpg", quality=98)
    rgb.getchannel("G").save(folder / "grey.jpg", quality=98)
    rgb.quantize().save(folder / "palette.png")
    rgb.save(folder / "animated.gif", save_all=True, append_images=[ImageOps.invert(rgb)])
    rgb.save(folder / "plain.bmp")
    rgba.quantize().save(folder / "palette_alpha.png")
    rgba.save(folder / "alpha.png")
    rgba.save(folder / "alpha.webp", quality=98, exact=True)
    cv2.imwrite(folder / "colour16.png", deep[..., ::-1])
    cv2.imwrite(folder / "grey16.png", deep[..., 1])
    (folder / "hdr16.avif").write_bytes(_hdr_avif())
    phone_photo(folder / "gps.jpg")
    phone_photo(folder / "gain_map.jpg", kind="MPO")


FILES = [
    *(f"orientation_{orientation}.jpg" for orientation in range(1, 9)),
    *(f"portrait.{suffix}" for suffix in ("avif", "webp", "png", "heic")),
    *("p3.jpg", "adobe.jpg", "prophoto16.tif", "progressive.jpg", "cmyk.jpg", "grey.jpg", "palette.png"),
    *("animated.gif", "plain.bmp", "palette_alpha.png", "alpha.png", "alpha.webp", "colour16.png"),
    *("grey16.png", "hdr16.avif", "gps.jpg", "gain_map.jpg"),
]
