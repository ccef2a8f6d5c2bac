"""From whatever colour space a file declares to sRGB, at the file's own depth."""

import functools
from collections.abc import Callable

import numpy as np
import pyvips
from numpy.typing import NDArray

Curve = Callable[[NDArray], NDArray]
"""Stored values in 0..1 to linear light, with white at 1."""

_RGB = {"uchar": "srgb", "ushort": "rgb16"}

# Linear RGB to linear sRGB, by the primaries' code in ITU-T H.273: BT.2020 and Display P3.
_TO_SRGB = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    12: [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]],
}


def _srgb(signal: NDArray) -> NDArray:
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _roll_off(light: NDArray, knee: float = 0.75) -> NDArray:
    """Fit HDR highlights under white, leaving everything below the knee alone."""
    return np.where(light < knee, light, knee + (1 - knee) * np.tanh((light - knee) / (1 - knee)))


def _pq(signal: NDArray) -> NDArray:
    """SMPTE ST 2084, with white at 203 cd/m²."""
    power = signal ** (1 / 78.84375)
    share = (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
    return _roll_off(share * 10000 / 203)


def _hlg(signal: NDArray) -> NDArray:
    """BT.2100 hybrid log-gamma, with white at a signal of 0.75."""
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return _roll_off((np.where(signal <= 0.5, signal**2 / 3, bright) / 0.26496) ** 1.2)


_HDR_CURVES = {16: _pq, 18: _hlg}


def to_srgb(
    image: pyvips.Image, gamma: float | None = None, codes: tuple[int, int] | None = None
) -> pyvips.Image:
    """RGB or RGBA in 8 or 16 bits. A profile wins over `gamma` and H.273 (primaries, transfer) `codes`."""
    profile = image.get("icc-profile-data") if image.get_typeof("icc-profile-data") else b""
    if image.format in ("float", "double") and image.interpretation != "lab":  # linear light, white at 1
        image = (image * 65535).cast("ushort").copy(interpretation="rgb16" if image.bands > 2 else "grey16")
        gamma = 1.0
    space = _RGB.get(image.format, "rgb16")
    if profile and not _is_srgb(profile):
        depth = 8 if space == "srgb" else 16
        return image.icc_transform("srgb", embedded=True, intent="relative", depth=depth)
    image = image.colourspace(space)
    if profile:
        return image
    if gamma and abs(gamma - 1 / 2.2) > 0.01:
        return _from_curve(image, lambda signal: signal ** (1 / gamma))
    primaries, transfer = codes or (1, 13)
    if primaries in _TO_SRGB or transfer in _HDR_CURVES:
        return _from_curve(image, _HDR_CURVES.get(transfer, _srgb), _TO_SRGB.get(primaries))
    return image


def _from_curve(image: pyvips.Image, curve: Curve, matrix: list[list[float]] | None = None) -> pyvips.Image:
    levels = np.linspace(0, 1, 256 if image.format == "uchar" else 65536)
    light = image[:3].maplut(pyvips.Image.new_from_array(curve(levels).astype(np.float32)[None]))
    if matrix:
        light = light.recomb(matrix)
    colour = light.copy(interpretation="scrgb").colourspace(_RGB[image.format])
    return colour.bandjoin(image[3]) if image.bands == 4 else colour


@functools.lru_cache(maxsize=16)
def _is_srgb(profile: bytes) -> bool:
    """By what it does to a grid of colours: sRGB profiles are many, and their names prove nothing."""
    if profile[16:20] != b"RGB ":
        return False
    grid = np.mgrid[0:256:51, 0:256:51, 0:256:51].reshape(3, 1, -1).T.astype(np.uint8)
    probe = pyvips.Image.new_from_array(grid, interpretation="srgb").copy()
    probe.set_type(pyvips.GValue.blob_type, "icc-profile-data", profile)
    converted = probe.icc_transform("srgb", embedded=True, intent="relative").numpy()
    return bool(np.abs(converted.astype(int) - grid).max() <= 2)
