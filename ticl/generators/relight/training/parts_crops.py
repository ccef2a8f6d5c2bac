"""Random views of labelled photos. The cached patches are warped with the pixels, which spares DINOv2."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.generators.relight.filters import Array
from ticl.generators.relight.parts import LAMPS, PARTS, PIXELS_PER_PATCH, STRIDE
from ticl.generators.relight.training.parts_examples import Example

CELLS = 10
SIDE = CELLS * STRIDE


# Pixels [SIDE, SIDE, 3], patches [CELLS, CELLS, 384] and labels [SIDE/2, SIDE/2, 2·len(PARTS)]
Crop = tuple[Tensor, Tensor, Tensor]


def random_crops(
    examples: Sequence[Example], shares: Mapping[str, int], random: np.random.Generator
) -> Iterator[Crop]:
    """`shares` says how often to aim at each kind of label, at a "facade" of CMP's or at an "empty" photo."""
    pools = defaultdict(list)
    for example in examples:
        for aim in example.centres or ["facade" if example.is_facade else "empty"]:
            pools[aim].append(example)
    aims = [aim for aim in pools for _ in range(shares.get(aim, 0))]

    def crop(aim: str) -> Crop:
        example = pools[aim][random.integers(len(pools[aim]))]
        return _crop(example, _random_view(example, aim, random), random)

    while True:
        aim = aims[random.integers(len(aims))]
        hidden = aim in ("facade", "window") and "empty" in pools and random.random() < 0.15
        yield _hide(crop(aim), crop("empty"), random) if hidden else crop(aim)


def _hide(crop: Crop, cover: Crop, random: np.random.Generator) -> Crop:
    """Put a ragged piece of `cover` in front, like a bush. CMP draws its windows straight through those."""
    noise = sum(
        strength * cv2.resize(random.normal(size=(side, side)), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
        for side, strength in [(3, 1.0), (12, 0.25), (50, 0.12)]
    )
    front = torch.from_numpy(noise > np.quantile(noise[::8, ::8], 0.7)).float()[None]  # type: ignore[index]
    pixels, patches, labels = (
        behind.lerp(before, F.avg_pool2d(front, SIDE // len(behind))[0, ..., None])
        for behind, before in zip(crop, cover, strict=True)
    )
    return pixels, patches, labels


def _crop(example: Example, view: Array, random: np.random.Generator) -> Crop:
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
    bits = np.unpackbits(np.asarray(packed, np.uint8)).reshape(SIDE, SIDE, -1) * np.uint8(252)
    labels = cv2.resize(bits, (SIDE // 2, SIDE // 2))[..., : 2 * len(PARTS)]

    steps = (np.arange(CELLS) + 0.5) * STRIDE - 0.5
    places = cv2.perspectiveTransform(np.dstack(np.meshgrid(steps, steps)), view)
    grid = torch.from_numpy(2 * (places + 0.5) / example.pixels.shape[1::-1] - 1).float()
    patches = F.grid_sample(
        example.patches[None].float(), grid[None], padding_mode="border", align_corners=False
    )
    return _recolour(pixels, random), patches[0].permute(1, 2, 0), torch.from_numpy(labels) / 252


def _random_view(example: Example, aim: str, random: np.random.Generator) -> Array:
    """The homography from the crop's pixels to the photo's."""
    size = np.array(example.pixels.shape[1::-1])
    nearest = -0.8 if aim in LAMPS else -0.4  # the labelled lamps are mostly far away
    scale = size[0] / example.patches.shape[2] / PIXELS_PER_PATCH * np.exp(random.uniform(nearest, 0.35))
    margin = np.minimum(0.4 * SIDE * scale, size / 2)
    centre = random.uniform(margin, size - margin)
    if things := example.centres.get(aim):
        centre = things[random.integers(len(things))] + random.uniform(-0.4, 0.4, 2) * SIDE * scale
        centre = centre.clip(margin, size - margin)
    # CMP's facades are rectified, so most of them are turned aside here.
    slant = 1.0 if example.is_facade and random.random() < 0.6 else 0.2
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
    curve = np.linspace(0, 1, 256) ** np.exp(random.normal(0, 0.25))
    toned = cv2.LUT(pixels, (curve * random.uniform(0.75, 1.25)).astype(np.float32))
    return torch.from_numpy(cv2.transform(toned, mix.astype(np.float32))).clamp_(0, 1)
