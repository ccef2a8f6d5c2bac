"""The sky and window masks of a photo as files, `photo.jpg.sky.png` and `photo.jpg.windows.png`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from ticl.errors import TiclError
from ticl.images.formats import READ
from ticl.images.mask import check_mask_shape
from ticl.images.photo import Photo
from ticl.images.read import read_photo

if TYPE_CHECKING:
    from ticl.generators.relight.masks import Masks

MaskKind = Literal["sky", "windows"]
MASK_KINDS: tuple[MaskKind, ...] = ("sky", "windows")
_NEARLY_BLACK = 4 / 255  # a colour profile or a soft brush leaves this much of what was painted out


def mask_paths(folder: Path, photo_name: Path) -> dict[MaskKind, Path]:
    return {kind: folder / f"{photo_name}.{kind}.png" for kind in MASK_KINDS}


def existing_masks(folder: Path | None, photo_name: Path) -> dict[MaskKind, Path]:
    paths = mask_paths(folder, photo_name) if folder else {}
    return {kind: path for kind, path in paths.items() if path.is_file()}


def is_mask_name(path: Path) -> bool:
    endings = [suffix.lower() for suffix in path.suffixes[-3:]]
    return len(endings) == 3 and endings[0] in READ and endings[1][1:] in MASK_KINDS and endings[2] == ".png"


def read_masks(paths: Mapping[MaskKind, Path], size: tuple[int, int]) -> "Masks | None":
    """For a photo of that height and width."""
    if not paths:
        return None
    from ticl.generators.relight.masks import Masks

    return Masks(**{kind: _read_mask(path, size) for kind, path in paths.items()})


def _read_mask(path: Path, size: tuple[int, int]) -> NDArray[np.float32]:
    picture = read_photo(path).eight_bit()
    try:
        check_mask_shape(picture.size, size)
    except TiclError as error:
        raise TiclError(f"{path}: {error}") from None
    mask = picture.pixels.max(axis=2) / np.float32(255)
    if picture.alpha is not None:
        # What was erased counts as black, unless black is the very colour that the mask was painted in.
        opacity = picture.alpha / np.float32(255)
        mask = mask * opacity if (mask * opacity > _NEARLY_BLACK).any() else opacity
    return mask * (mask > _NEARLY_BLACK)


def mask_picture(mask: NDArray, size: tuple[int, ...]) -> Photo:
    """A mask in 0..1 as a grey picture of that height and width."""
    grey = cv2.resize((255 * mask.clip(0, 1)).round().astype(np.uint8), (size[1], size[0]))
    return Photo(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB))


def as_stored(mask: NDArray) -> NDArray[np.float32]:
    """The mask as it would come back from its file."""
    rounded = np.ascontiguousarray((255 * mask.clip(0, 1)).round(), np.float32) / np.float32(255)
    return rounded * (rounded > _NEARLY_BLACK)
