"""Labelled photos for the part network: CMP's facades, and ordinary photos with model-made outlines."""

import csv
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from torch import Tensor

from ticl.backbones.dino import Dino
from ticl.errors import TiclError
from ticl.generators.relight.filters import Array, grow
from ticl.generators.relight.parts import PARTS
from ticl.generators.relight.training.patches import cached_patches
from ticl.images.read import read_photo

LABELS = Path(__file__).with_name("part_labels")
FACADES = "masks/cmp"
FACADE_PATCHES, PHOTO_PATCHES = 1100, 600
CMP_OTHER, CMP_WINDOW, CMP_DOOR, CMP_SHOP, CMP_BLIND = 0, 3, 7, 8, 9
OPENINGS, FIXTURES = PARTS[:3], PARTS[3:]

Outlines = list[tuple[str, Array]]  # kinds, and their corners [n, 2] as shares of the width and height


@dataclass(frozen=True)
class Example:
    is_facade: bool
    pixels: NDArray[np.uint8]  # [H, W, 3]
    patches: Tensor  # [384, h, w]
    labels: NDArray[np.uint8]  # [H, W, 4]: bits for where each part is and where that is known, then a weight
    centres: dict[str, list[Array]]  # x and y of each labelled thing, by kind


class Labels:
    """Masks in the making. A part teaches nothing wherever it is not `known`."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.present = {part: np.zeros(shape[:2], bool) for part in PARTS}
        self.known = {part: np.zeros(shape[:2], bool) for part in PARTS}
        self.weight = np.ones(shape[:2], np.uint8)
        self.centres: dict[str, list[Array]] = defaultdict(list)

    def mark(self, part: str, inside: NDArray[np.bool_]) -> None:
        """A small thing weighs more, so that it counts beside the large ones."""
        self.present[part] |= inside
        self.known[part] |= inside
        self.stress(inside, round(min(14 / (inside.sum() + 1) ** 0.5, 3)))

    def stress(self, where: NDArray[np.bool_], weight: int) -> None:
        np.maximum(self.weight, weight, out=self.weight, where=where)

    @classmethod
    def unpacked(cls, packed: NDArray[np.uint8]) -> "Labels":
        labels = cls(packed.shape)
        planes = np.ascontiguousarray(packed.transpose(2, 0, 1))
        for bit, mask in enumerate([*labels.present.values(), *labels.known.values()]):
            mask[:] = planes[bit // 8] & 128 >> bit % 8
        labels.weight[:] = planes[3]
        return labels

    def example(self, pixels: NDArray[np.uint8], patches: Tensor, is_facade: bool = False) -> Example:
        # The wall between two windows is thin, but missing it would join them.
        windows = self.present["window"]
        self.stress(grow(grow(windows, 4), -4) & ~windows, 4)
        packed = np.zeros((3, *pixels.shape[:2]), np.uint8)
        for bit, mask in enumerate([*self.present.values(), *self.known.values()]):
            packed[bit // 8] |= mask.view(np.uint8) << (7 - bit % 8)
        return Example(is_facade, pixels, patches, np.dstack([*packed, self.weight]), dict(self.centres))


def split_facades(data: Path) -> tuple[list[Path], list[Path]]:
    """CMP's photos for training, and every fifth one for measuring."""
    files = sorted((data / FACADES).glob("*.jpg"))
    if not files:
        raise TiclError(f"{data} has no facades in {FACADES}")
    return [file for index, file in enumerate(files) if index % 5 != 4], files[4::5]


def read_pixels(file: Path) -> NDArray[np.uint8]:
    photo = read_photo(file)
    return np.ascontiguousarray((255 * photo.preview(max(photo.size))[0] + 0.5).transpose(1, 2, 0), np.uint8)


def read_classes(facade: Path) -> NDArray[np.uint8]:
    return np.asarray(Image.open(facade.with_suffix(".png")))


def read_examples(data: Path, dino: Dino, cache_dir: Path) -> Iterator[Example]:
    fixtures = read_outlines(LABELS / "fixtures.csv")
    for file in split_facades(data)[0]:
        labels = _facade_labels(read_classes(file))
        if (name := f"{FACADES}/{file.name}") in fixtures:
            _draw_fixtures(labels, fixtures[name])
        patches = cached_patches(file, FACADE_PATCHES, dino, cache_dir)
        yield labels.example(read_pixels(file), patches, is_facade=True)
    yield from read_outlined(data, dino, cache_dir, held_out=False)


def is_held_out(name: str) -> bool:
    return zlib.crc32(name.encode()) % 10 == 0


def read_outlined(data: Path, dino: Dino, cache_dir: Path, *, held_out: bool) -> Iterator[Example]:
    """The other photos with outlines. A tenth, chosen by name so that it stays the same, is for measuring."""
    openings, fixtures = read_outlines(LABELS / "openings.csv"), read_outlines(LABELS / "fixtures.csv")
    for name in sorted(openings.keys() | fixtures.keys()):
        if name.startswith(FACADES) or is_held_out(name) != held_out:
            continue
        pixels = read_pixels(data / name)
        labels = Labels(pixels.shape)
        if name in openings:
            _draw_openings(labels, openings[name])
        if name in fixtures:
            _draw_fixtures(labels, fixtures[name])
        yield labels.example(pixels, cached_patches(data / name, PHOTO_PATCHES, dino, cache_dir))


def _facade_labels(classes: NDArray[np.uint8]) -> Labels:
    labels = Labels(classes.shape)
    # CMP's blinds include wooden shutters, which must stay dark. Those are the upright ones.
    _, blinds, boxes, _ = cv2.connectedComponentsWithStats((classes == CMP_BLIND).astype(np.uint8))
    upright = boxes[:, cv2.CC_STAT_HEIGHT] > 1.5 * boxes[:, cv2.CC_STAT_WIDTH]
    labels.present["window"] = (classes == CMP_WINDOW) | ((blinds > 0) & ~upright[blinds])
    # Its shops include their signs and awnings, which are the low strips.
    shops = classes == CMP_SHOP
    tallest = int(shops.sum(axis=0).max())
    labels.present["shop"] = ndimage.binary_opening(shops, np.ones((1 + tallest // 3, 1)))
    labels.present["door"] = classes == CMP_DOOR
    for part in OPENINGS:
        labels.known[part] = classes != CMP_OTHER  # the neighbours' windows are not labelled
    labels.known["window"] &= ~labels.present["shop"]
    for part in FIXTURES:
        labels.known[part] = labels.present["window"].copy()
    return labels


def read_outlines(file: Path) -> dict[str, Outlines]:
    """Each listed photo is labelled in full. One with nothing in it has a row of the kind `none`.

    Two corners stand for a box. The kind `unsure` teaches nothing, and `decoy` is a look-alike.
    """
    outlines: dict[str, Outlines] = {}
    with file.open(encoding="utf-8", newline="") as lines:
        for row in csv.DictReader(lines):
            found = outlines.setdefault(row["file"], [])
            corners = np.array(row["corners"].split(), np.float32).reshape(-1, 2)
            if len(corners) == 2:
                corners = corners[[[0, 0], [1, 0], [1, 1], [0, 1]], [0, 1]]
            if row["kind"] != "none":
                found.append((row["kind"], corners))
    return outlines


def fill_outline(corners: Array, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    sixteenths = np.round(16 * (corners * shape[1::-1] - 0.5)).astype(np.int32)
    return cv2.fillPoly(np.zeros(shape, np.uint8), [sixteenths], 1, shift=4) > 0


def _draw_openings(labels: Labels, outlines: Outlines) -> None:
    shape = labels.weight.shape
    unsure, decoys = np.zeros((2, *shape), bool)
    for kind, corners in outlines:
        inside = fill_outline(corners, shape)
        if kind == "unsure":
            unsure |= inside
            continue
        labels.centres[kind].append(corners.mean(axis=0) * shape[::-1])
        if kind == "decoy":
            decoys |= inside
        else:
            labels.mark(kind, inside)
    labels.stress(decoys, 2)
    for part in OPENINGS:
        labels.known[part] = grow(labels.present[part], 2) | decoys | ~unsure
    labels.known["window"] &= ~labels.present["shop"]
    labels.known["door"] &= labels.present["door"].any() | labels.present["window"]  # few are outlined


def _draw_fixtures(labels: Labels, outlines: Outlines) -> None:
    """Except for a sign, a box's middle is the fixture, and its corners could be anything."""
    shape = labels.weight.shape
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    for part in FIXTURES:
        labels.known[part][:] = True
    for kind, corners in outlines:
        box, centre = fill_outline(corners, shape), corners.mean(axis=0)
        if kind == "beacon":  # a lantern, but so rare that crops are aimed at it apart
            labels.centres[kind].append(centre * shape[::-1])
            kind = "lantern"
        if kind == "decoy":
            labels.centres["false lamp"].append(centre * shape[::-1])
            labels.stress(box, 2)
            continue
        for part in FIXTURES if kind == "unsure" else [kind]:
            labels.known[part] &= ~grow(box, 1)
        if kind == "unsure":
            continue
        inside = box if kind == "sign" else fill_outline(centre + np.ptp(corners, axis=0) / 2 * circle, shape)
        labels.mark(kind, inside)
        labels.centres[kind].append(centre * shape[::-1])
        if kind in ("vehicle", "sign"):
            labels.known["window"] |= inside
    for part in FIXTURES:
        labels.known[part] |= labels.present[part]
