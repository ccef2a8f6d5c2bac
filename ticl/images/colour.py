"""From whatever colour space a file declares to sRGB, at the file's own depth.

Each kind of declaration becomes an ICC profile, and Little CMS converts from that.
"""

import functools
import struct
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Literal

import cv2
import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import ImageCms

ColourModel = Literal["gray", "rgb", "cmyk", "lab"]

Curve = Callable[[NDArray], NDArray]
"""Stored values in 0..1 to linear light, with white at 1."""

Chromaticities = Sequence[float]
"""CIE x and y of white, red, green and blue."""

_SRGB = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
ADOBE_RGB = (0.3127, 0.329, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06)
_BT2020 = (0.3127, 0.329, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046)
_DISPLAY_P3 = (0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06)

_PIXELS_PER_THREAD = 2**21

# Little CMS stamps a new profile with the time. A fixed date keeps equal pictures equal files.
_stamped = imagecodecs.cms_profile("srgb")
SRGB_PROFILE: bytes = _stamped[:24] + struct.pack(">6H", 2000, 1, 1, 0, 0, 0) + _stamped[36:]


def to_srgb(samples: NDArray, model: ColourModel, profile: bytes) -> NDArray:
    """[H, W, channels] of uint8 or uint16 to [H, W, 3]. Like viewers, it ignores a damaged profile."""
    described = profile[16:20].decode("latin-1").strip().lower()
    if model == "lab":
        profile, described = ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes(), model
    if model == "gray" and described == "rgb":
        samples, model = samples.repeat(3, axis=2), "rgb"
    with suppress(imagecodecs.CmsError):
        if described == model and not (model == "rgb" and _is_srgb(profile)):
            return _convert(samples, model, profile)
    if model == "cmyk":
        white = np.iinfo(samples.dtype).max
        return cv2.multiply(~samples[..., :3], (~samples[..., 3:]).repeat(3, axis=2), scale=1 / white)
    return samples.repeat(3, axis=2) if model == "gray" else samples


def _convert(samples: NDArray, model: ColourModel, profile: bytes) -> NDArray:
    # Little CMS's quick tables are off by up to 20 levels in 255 for Lab and for 16-bit samples.
    exact = model == "lab" or samples.dtype == np.uint16
    result = np.empty((*samples.shape[:2], 3), samples.dtype)
    rows = max(1, _PIXELS_PER_THREAD // samples.shape[1])

    def convert_strip(top: int) -> None:
        strip = samples[top : top + rows]
        result[top : top + rows] = imagecodecs.cms_transform(
            np.ascontiguousarray(strip[..., 0] if model == "gray" else strip),
            profile,
            SRGB_PROFILE,
            colorspace=model,
            planar=False,
            outcolorspace="rgb",
            intent=imagecodecs.CMS.INTENT.RELATIVE_COLORIMETRIC,
            flags=imagecodecs.CMS.FLAGS.NOOPTIMIZE if exact else 0,
        )

    with ThreadPoolExecutor() as pool:
        list(pool.map(convert_strip, range(0, len(samples), rows)))
    return result


@functools.lru_cache(maxsize=16)
def _is_srgb(profile: bytes) -> bool:
    """By what it does to a grid of colours: sRGB profiles are many, and their names prove nothing."""
    grid = np.mgrid[0:256:51, 0:256:51, 0:256:51].reshape(3, 1, -1).T.astype(np.uint8)
    return bool(np.abs(_convert(grid, "rgb", profile).astype(int) - grid).max() <= 2)


def gamma_profile(gamma: float | None, chromaticities: Chromaticities | None = None) -> bytes:
    """For light = sample ** gamma. With sRGB's colours, a gamma of 2.2 is how files say sRGB."""
    chromaticities = chromaticities or _SRGB
    if gamma is None or (abs(gamma - 2.2) < 0.05 and np.allclose(chromaticities, _SRGB, atol=0.005)):
        return _profile(srgb_to_light, chromaticities)
    return _profile(lambda signal: signal**gamma, chromaticities)


def coded_profile(primaries: int, transfer: int) -> bytes:
    """For the ITU-T H.273 code points that HEIF, AVIF and PNG declare. Codes not listed pass as sRGB."""
    curves: dict[int, Curve] = {8: lambda linear: linear, 16: _pq_to_light, 18: _hlg_to_light}
    return _profile(curves.get(transfer, srgb_to_light), {9: _BT2020, 12: _DISPLAY_P3}.get(primaries, _SRGB))


def _profile(to_light: Curve, chromaticities: Chromaticities) -> bytes:
    white, *primaries = ([x, y, 1.0] for x, y in np.reshape(chromaticities, (4, 2)))
    table = (to_light(np.linspace(0, 1, 4096)).clip(0, 1) * 65535).round().astype(np.uint16)
    with suppress(imagecodecs.CmsError):  # chromaticities that span no colours
        return imagecodecs.cms_profile(
            "rgb", whitepoint=white, primaries=np.ravel(primaries).tolist(), transferfunction=table
        )
    return b""


def srgb_to_light(signal: NDArray) -> NDArray:
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def light_to_srgb(light: NDArray) -> NDArray:
    return np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


def roll_off(light: NDArray, knee: float = 0.75) -> NDArray:
    """Fit HDR highlights under white, leaving everything below the knee alone."""
    return np.where(light < knee, light, knee + (1 - knee) * np.tanh((light - knee) / (1 - knee)))


def _pq_to_light(signal: NDArray) -> NDArray:
    """SMPTE ST 2084, with white at 203 cd/m²."""
    power = signal ** (1 / 78.84375)
    share = (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
    return roll_off(share * 10000 / 203)


def _hlg_to_light(signal: NDArray) -> NDArray:
    """BT.2100 hybrid log-gamma, with white at a signal of 0.75."""
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return roll_off((np.where(signal <= 0.5, signal**2 / 3, bright) / 0.26496) ** 1.2)
