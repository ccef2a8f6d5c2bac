"""Trains the sky network without hand-drawn masks.

Where a photo's skyline has plain contrast, colour alone cuts it out. Pasting other skies behind those
cut-outs, and hazing the ground, makes hard cases whose answer is known. The layout does not change, so
DINOv2's patches are reused. Untouched photos join in, labelled only where the region probe is sure.
Parts of the ground are given the sky's colour, so that the network learns that colour is not enough.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from ticl.errors import TiclError
from ticl.generators.relight.filters import (
    Array,
    blur,
    difference,
    distance_from,
    fill,
    grow,
    luma,
    ramp,
    resize,
)
from ticl.generators.relight.sky_network import CELL, SkyNetwork, network_input, sure_sky

_CROP = 12  # patches


@dataclass(frozen=True)
class Cutout:
    image: Array
    patches: Tensor
    chance: Array  # of sky, per patch
    share: Array  # of sky, per pixel
    trust: Array  # how far `share` holds for the untouched photo
    ground: Array  # the picture with the sky's colour taken out of its edges
    solid: NDArray[np.bool_]  # pixels that are surely ground, whatever their colour
    clean: bool  # whether the skyline has enough contrast to paste other skies behind


def cut_out(image: Array, patches: Tensor, chance: Array, porous: Array) -> Cutout:
    """`chance` of sky and `porous`, the share of what the sky may show through, are per patch."""
    shape = (chance.shape[0] * CELL, chance.shape[1] * CELL)
    image = resize(image, shape)
    core = resize(sure_sky(chance), shape) > 0.8
    opaque = (1 - chance - porous).clip(0, 1)
    solid = resize(cv2.erode(cv2.medianBlur(opaque, 3), np.ones((3, 3), np.uint8)), shape) > 0.85
    leafy = resize(porous * ramp(np.cumsum(opaque, axis=0) - opaque, 2.5, 1.5), shape) > 0.25
    if core.mean() < 0.01:
        trust = 1 - blur((resize(chance, shape) > 0.2) | leafy, CELL / 2) * ramp(image[..., 2], 0.3, 0.5)
        return Cutout(image, patches, chance, np.zeros(shape, np.float32), trust, image, solid, False)
    possible = (distance_from(core) < 4 * CELL) | leafy
    sky = core
    for _ in range(3):  # each pass knows the sky's colour nearer to the skyline
        plate = fill(image, sky)
        unlike = difference(image, plate)
        behind = fill(image, (unlike > 0.22) & ~core)
        spill = plate - behind
        along = ((image - behind) * spill).sum(axis=-1) / (np.square(spill).sum(axis=-1) + 1e-3)
        off_line = difference(image, behind + along[..., None] * spill)
        share = ramp(along - 3 * off_line.clip(0.04, None) + 0.12, 0.25, 0.8) * possible
        _, pieces = cv2.connectedComponents((core | (share > 0.9)).astype(np.uint8), connectivity=4)
        sky = np.isin(pieces, np.unique(pieces[core]))
    share = np.maximum(share * (grow(sky, 3) | leafy), grow(core, -2))
    vague = grow((share > 0.1) & (share < 0.9), -1)
    stray = (along > 0.6) & possible & (share < 0.1)
    overrun = sky & ~leafy & (distance_from(core) > 3.5 * CELL)
    outline = grow(sky, 1) & ~sky
    clean = outline.any() and grow(vague | stray | overrun, 2)[outline].mean() < 0.15 and plate.mean() > 0.35
    trust = np.where(grow(vague | stray | overrun, 1), 0, 1 if clean else core | ~possible).astype(np.float32)
    ground = image + (behind - image) * ramp(share, 0, 0.4)[..., None]
    # Near the skyline, what has the sky's colour may be a pocket of it that the probe cannot see.
    solid &= ~grow(share > 0.1, CELL // 2) & ~grow(stray, 2)
    return Cutout(image, patches, chance, share, np.maximum(trust, solid), ground, solid, bool(clean))


def _backdrop(cutout: Cutout) -> Array | None:
    """The tallest band of pure sky, half a picture wide."""
    depth = np.cumprod(cutout.share > 0.5, axis=0).sum(axis=0)
    width = len(depth) // 2
    depths = np.lib.stride_tricks.sliding_window_view(depth, width).min(axis=1)
    left = int(depths.argmax())
    return cutout.image[: depths[left] - 2, left : left + width] if depths[left] > 4 * CELL else None


def _paste(cutout: Cutout, backdrop: Array, random: np.random.Generator) -> Array:
    height, width = cutout.share.shape
    horizon = int(np.flatnonzero(cutout.share.mean(axis=1) > 0.03).max(initial=CELL)) + 1
    # Clouds crowd towards the horizon.
    rows = (np.arange(height) / horizon) ** random.uniform(1, 2.5) * len(backdrop) * random.uniform(0.8, 2)
    columns = np.arange(width) * random.uniform(0.5, 1.5) + random.uniform(0, width)
    across, down = np.meshgrid(columns.astype(np.float32), rows.astype(np.float32))
    sky = cv2.remap(backdrop, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    mean = sky.mean(axis=(0, 1))
    sky = mean + (sky - mean) * random.uniform(0.7, 2.2)
    low = np.exp(-np.abs(np.arange(height) - horizon) / random.uniform(5, 60))[:, None, None]
    sky += (random.uniform([0.7, 0.6, 0.3], 1.05) - sky) * low * random.uniform(-0.4, 0.9)
    ground = cutout.ground ** random.uniform(0.45, 1.2) * random.uniform(0.8, 1.4)
    grey = ground.mean(axis=-1, keepdims=True)
    ground = grey + (ground - grey) * random.uniform(0.2, 1.3)
    far = np.exp(-np.abs(np.arange(height) - horizon) / random.uniform(20, 300))[:, None, None]
    ground += (mean * random.uniform(0.8, 1.05, 3) - ground) * far * random.uniform(0, 0.9) ** 2
    return (ground + (sky - ground) * cutout.share[..., None]).clip(0, 1).astype(np.float32)


def _marks(shape: tuple[int, ...], random: np.random.Generator) -> Array:
    """Strokes and blobs, like lane paint, lamps and car roofs."""
    marks = np.zeros(shape, np.uint8)
    for _ in range(random.integers(10, 50)):
        centre = random.integers(shape[::-1]).tolist()
        axes = (int(random.integers(3, 50)), int(np.exp(random.uniform(-0.5, 2.6))))
        cv2.ellipse(marks, centre, axes, random.uniform(0, 180), 0, 360, [255], -1, cv2.LINE_AA)
    return marks / np.float32(255)


def _with_decoys(image: Array, cutout: Cutout, random: np.random.Generator) -> Array:
    """Gives the sky's colour to drawn marks, or to the ground's own bright parts, like walls and snow."""
    if cutout.share.any():
        colour = fill(image, cutout.share > 0.9, CELL)
    else:
        colour = (1 - random.random() ** 2 * np.array([0.5, 0.3, 0.05], np.float32)) * random.uniform(0.7, 1)
    if random.random() < 0.4:
        return image + (colour - image) * (_marks(cutout.solid.shape, random) * cutout.solid)[..., None]
    brightness = luma(image)
    level = float(np.quantile(brightness[cutout.solid][::7], random.uniform(0.3, 0.95)))
    where = ramp(brightness, level - 0.08, level + 0.04) * blur(cutout.solid, 1.5)
    return image + (colour - image) * where[..., None] * random.uniform(0.75, 1)


def _misread(cutout: Cutout, random: np.random.Generator) -> Array:
    """The probe finds no sky behind bare trees, and finds some on a white ceiling."""
    chance = np.zeros_like(cutout.chance)
    if not cutout.share.any():
        brightness = resize(luma(cutout.image) * cutout.solid, chance.shape)
        chance[grow(brightness == brightness.max(), 1)] = 1
    return chance


def _crops(cutout: Cutout, backdrops: Sequence[Array], random: np.random.Generator) -> list[list[Tensor]]:
    """One crop from the skyline, and one from there or from ground that has the sky's colour."""
    image, trust = cutout.image, cutout.trust
    if cutout.clean and backdrops and random.random() < 0.6:
        image, trust = (
            _paste(cutout, backdrops[int(random.integers(len(backdrops)))], random),
            trust.clip(0.2, 1),
        )
    if cutout.solid.any() and random.random() < 0.5:
        image = _with_decoys(image, cutout, random)
    if random.random() < 0.25:
        image = blur(image, random.uniform(0.4, 1))
    image = image * np.float32(random.uniform(0.85, 1.25)) * random.uniform(0.93, 1.07, 3).astype(np.float32)
    chance = _misread(cutout, random) if random.random() < 0.25 else cutout.chance
    pixels = network_input(image.clip(0, 1), chance)
    maps = [pixels, *(torch.from_numpy(m)[None] for m in (cutout.share, trust))]
    mixed = resize(cutout.share, chance.shape)
    skyline = mixed * (1 - mixed) + 0.002
    alike = resize((pixels[3:].abs().amax(dim=0).numpy() < 0.4) & cutout.solid, chance.shape)
    crops = []
    for interest in (skyline.astype(np.float64), (skyline + alike / 4).astype(np.float64)):
        centre = random.choice(interest.size, p=interest.ravel() / interest.sum())
        top, left = (
            int(np.clip(position - random.integers(2, _CROP - 2), 0, side - _CROP))
            for position, side in zip(divmod(centre, mixed.shape[1]), mixed.shape, strict=True)
        )
        crop = [m[:, top * CELL : (top + _CROP) * CELL, left * CELL : (left + _CROP) * CELL] for m in maps]
        crops.append([*crop, cutout.patches[:, top : top + _CROP, left : left + _CROP].float().cpu()])
    return crops


def train_sky_network(network: SkyNetwork, cutouts: Sequence[Cutout], steps: int, rate: float) -> None:
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    cutouts = [cutout for cutout in cutouts if min(cutout.chance.shape) >= _CROP]
    if not cutouts:
        raise TiclError("there are no photos to train on; very narrow ones do not count")
    backdrops = [backdrop for cutout in cutouts if (backdrop := _backdrop(cutout)) is not None]
    odds = np.array([3.0 if cutout.clean else 1.0 for cutout in cutouts])
    network.train()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps, pct_start=0.1)
    for _ in range(steps):
        chosen = random.choice(len(cutouts), 5, p=odds / odds.sum())
        crops = [crop for index in chosen for crop in _crops(cutouts[index], backdrops, random)]
        pixels, share, trust, patches = (torch.stack(part) for part in zip(*crops, strict=True))
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(network(pixels, patches), share, trust).backward()
        optimiser.step()
        schedule.step()
    network.eval()
