"""Random views of labelled photos. The cached patches are warped with the pixels, which spares DINOv2."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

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


# Pixels [SIDE, SIDE, 3], patches [CELLS, CELLS, 384] and labels [SIDE/2, SIDE/2, 2·len(PARTS)]:
# where each part is, then its weight in the loss
Crop = tuple[Tensor, Tensor, Tensor]


def random_crops(
    examples: Sequence[Example], shares: Mapping[str, int], random: np.random.Generator
) -> Iterator[Crop]:
    """`shares` says how often to aim at each kind of label, at a "facade" of CMP's or at an "empty" photo."""
    pools = defaultdict(list)
    for example in examples:
        for aim in [*example.centres, "facade"] if example.is_facade else example.centres or ["empty"]:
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
    front = torch.from_numpy(noise > np.quantile(noise[::8, ::8], 0.7))[..., None]  # type: ignore[index]
    share = F.avg_pool2d(front[None, ..., 0].float(), STRIDE)[0, ..., None]
    return (
        cover[0].where(front, crop[0]),
        crop[1].lerp(cover[1], share),
        cover[2].where(front[::2, ::2], crop[2]),
    )


def _crop(example: Example, view: Array, random: np.random.Generator) -> Crop:
    pixels = cv2.warpPerspective(
        example.pixels,
        view,
        (SIDE, SIDE),
        flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )
    halving = np.array([[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]])
    packed = cv2.warpPerspective(
        example.labels, view @ halving, (SIDE // 2,) * 2, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST
    ).astype(np.uint8)
    labels = np.unpackbits(packed).reshape(SIDE // 2, SIDE // 2, -1)[..., : 2 * len(PARTS)]
    labels[..., len(PARTS) :] *= packed[..., 3:]

    steps = (np.arange(CELLS) + 0.5) * STRIDE - 0.5
    astray = random.normal(0, 2, 2)  # outlines must come from the pixels, wherever the patches' grid falls
    places = cv2.perspectiveTransform(np.dstack(np.meshgrid(steps, steps)) + astray, view)
    grid = torch.from_numpy(2 * (places + 0.5) / example.pixels.shape[1::-1] - 1).float()
    patches = F.grid_sample(
        example.patches[None].float(), grid[None], padding_mode="border", align_corners=False
    )
    if random.random() < 0.5:  # the photos that are edited are sharper than these small ones
        amount = random.uniform(0, 1.2)
        pixels = cv2.addWeighted(pixels, 1 + amount, cv2.GaussianBlur(pixels, (5, 5), 1.2), -amount, 0)
    return _recolour(pixels, random), patches[0].permute(1, 2, 0), torch.from_numpy(labels)


def _random_view(example: Example, aim: str, random: np.random.Generator) -> Array:
    """The homography from the crop's pixels to the photo's."""
    size = np.array(example.pixels.shape[1::-1])
    nearest = -0.7 if aim.endswith("light") else -0.4  # the labelled vehicles are mostly far away
    scale = size[0] / example.patches.shape[2] / PIXELS_PER_PATCH * np.exp(random.uniform(nearest, 0.35))
    margin = np.minimum(0.4 * SIDE * scale, size / 2)
    centre = random.uniform(margin, size - margin)
    if things := example.centres.get(aim):
        centre = things[random.integers(len(things))] + random.uniform(-0.4, 0.4, 2) * SIDE * scale
        centre = centre.clip(margin, size - margin)
    return slanted_view(example, centre, scale, (SIDE, SIDE), random)


def slanted_view(
    example: Example, centre: Array, scale: float, size: tuple[int, int], random: np.random.Generator
) -> Array:
    """Mirrored half of the time. `scale` is photo pixels per pixel of the view, whose `size` is x, y."""
    # CMP's facades are rectified, so most of them are turned aside here.
    slant = 1.0 if example.is_facade and random.random() < 0.6 else 0.2
    squeeze = np.exp(slant * random.uniform(-0.35, 0.6)) * random.choice([-1, 1])
    lean, rise = slant * random.normal(0, [0.05, 0.2])
    taper = slant * random.normal(0, [0.12, 0.05]) / size
    warp = np.array([[scale * squeeze, scale * lean, 0], [scale * rise, scale, 0], [*taper, 1]])
    return _shift(centre) @ warp @ _shift(-np.array(size) / 2)


def _shift(offset: Array) -> Array:
    return np.array([[1, 0, offset[0]], [0, 1, offset[1]], [0, 0, 1]])


def _recolour(pixels: Array, random: np.random.Generator) -> Tensor:
    saturation = random.uniform(0.5, 1.7)
    mix = (saturation * np.eye(3) + (1 - saturation) / 3) * np.exp(random.normal(0, 0.06, (3, 1)))
    curve = np.linspace(0, 1, 256) ** np.exp(random.normal(0, 0.25))
    toned = cv2.LUT(pixels, (curve * random.uniform(0.75, 1.25)).astype(np.float32))
    return torch.from_numpy(cv2.transform(toned, mix.astype(np.float32))).clamp_(0, 1)
