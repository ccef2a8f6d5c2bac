"""Random views of labelled photos. The cached patches are warped with the pixels, which spares DINOv2."""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.generators.relight.filters import Array
from ticl.generators.relight.parts import PARTS, PIXELS_PER_PATCH, STRIDE
from ticl.generators.relight.training.parts_examples import Example

CELLS = 10
SIDE = CELLS * STRIDE


def random_crop(example: Example, random: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """Pixels [SIDE, SIDE, 3], patches [CELLS, CELLS, 384] and labels [SIDE/2, SIDE/2, 2·len(PARTS)]."""
    view = _random_view(example, random)
    pixels = cv2.warpPerspective(
        example.pixels,
        view,
        (SIDE, SIDE),
        flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )
    packed = cv2.warpPerspective(
        example.labels, view, (SIDE, SIDE), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST
    )
    bits = np.unpackbits(packed.ravel()).reshape(SIDE, SIDE, -1) * np.uint8(252)
    labels = cv2.resize(bits, (SIDE // 2, SIDE // 2))[..., : 2 * len(PARTS)]

    steps = (np.arange(CELLS) + 0.5) * STRIDE - 0.5
    places = cv2.perspectiveTransform(np.dstack(np.meshgrid(steps, steps)), view)
    grid = torch.from_numpy(2 * (places + 0.5) / example.pixels.shape[1::-1] - 1).float()
    patches = F.grid_sample(
        example.patches[None].float(), grid[None], padding_mode="border", align_corners=False
    )
    return _recolour(pixels, random), patches[0].permute(1, 2, 0), torch.from_numpy(labels) / 252


def _random_view(example: Example, random: np.random.Generator) -> Array:
    """The homography from the crop's pixels to the photo's."""
    size = np.array(example.pixels.shape[1::-1])
    scale = size[0] / example.patches.shape[2] / PIXELS_PER_PATCH * np.exp(random.uniform(-0.3, 0.35))
    margin = np.minimum(0.4 * SIDE * scale, size / 2)
    centre = random.uniform(margin, size - margin)
    if example.centres and random.random() < 0.75:
        # Choosing the kind first gives the rare ones their turn.
        things = list(example.centres.values())[random.integers(len(example.centres))]
        centre = things[random.integers(len(things))] + random.uniform(-0.3, 0.3, 2) * SIDE * scale
        centre = centre.clip(margin, size - margin)
    # CMP's facades are rectified, so most of them are turned aside here.
    slant = 1.0 if example.source == "facade" and random.random() < 0.6 else 0.2
    squeeze = np.exp(slant * random.uniform(-0.35, 0.6)) * random.choice([-1, 1])
    lean, rise = slant * random.normal(0, [0.05, 0.2])
    taper = slant * random.normal(0, [0.12, 0.05]) / SIDE
    warp = np.array([[scale * squeeze, scale * lean, 0], [scale * rise, scale, 0], [*taper, 1]])
    return _shift(centre) @ warp @ _shift(np.full(2, -SIDE / 2))


def _shift(offset: Array) -> Array:
    return np.array([[1, 0, offset[0]], [0, 1, offset[1]], [0, 0, 1]])


def _recolour(pixels: Array, random: np.random.Generator) -> Tensor:
    saturation = random.uniform(0.5, 1.7)
    mix = (saturation * np.eye(3) + (1 - saturation) / 3) * np.exp(random.normal(0, 0.06, (3, 1)))
    if random.random() < 0.2:
        mix = mix[::-1]  # brick turns blue, like glass that mirrors the sky
    curve = np.linspace(0, 1, 256) ** np.exp(random.normal(0, 0.25))
    toned = cv2.LUT(pixels, (curve * random.uniform(0.75, 1.25)).astype(np.float32))
    return torch.from_numpy(cv2.transform(toned, mix.astype(np.float32))).clamp_(0, 1)
