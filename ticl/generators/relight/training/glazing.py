"""Trains the glazing network on drawn windows, whose glass is known, and on real ones and their look-alikes.

A real window says only where its opening is, and that a good part of that is glass.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from ticl.checkpoints import save_tensors
from ticl.generators.relight.filters import Array, blur, resize
from ticl.generators.relight.glazing import SIDES, GlazingNetwork, close_up
from ticl.generators.relight.training.drawn_windows import SIDE, START, STOP, Drawing
from ticl.generators.relight.training.parts_examples import (
    CMP_BLIND,
    CMP_WINDOW,
    LABELS,
    Outlines,
    fill_outline,
    is_held_out,
    read_classes,
    read_outlines,
    read_pixels,
    split_facades,
)
from ticl.generators.relight.training.photos import labelled_photos
from ticl.ops.precision import quick_precision

_FRESH_PER_STEP, _POOL = 5, 3000
_BATCHES = dict(zip(SIDES, (32, 22, 12), strict=True))
_NATIVE_SIDES = dict(zip(SIDES, ((11, 36), (30, 72), (60, 130)), strict=True))  # in the photo's own pixels
_CMP_WALL = 2
_LEAST_GLASS = 0.42  # of a real window's opening


@dataclass(frozen=True)
class _Place:
    pixels: Array
    classes: Array
    box: tuple[slice, slice]

    def canvas(self, source: Array, zoom: float = 1) -> Array:
        """`source` with the box in the middle half, as a `Drawing` has its window."""
        rows, columns = self.box
        scale = np.array([columns.stop - columns.start, rows.stop - rows.start]) / (STOP - START) / zoom
        middle = (np.array([columns.start + columns.stop, rows.start + rows.stop]) - 1) / 2
        move = np.column_stack([np.diag(scale), middle - (SIDE - 1) / 2 * scale])
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        return cv2.warpAffine(source, move, (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE)


class _Examples:
    def __init__(self, data: Path, random: np.random.Generator) -> None:
        self.random, self.windows = random, []
        for file in split_facades(data)[0]:
            pixels, classes = read_pixels(file), read_classes(file)
            boxes = ndimage.find_objects(ndimage.label(classes == CMP_WINDOW)[0])
            self.windows += [_Place(pixels, classes, box) for box in boxes if min(classes[box].shape) >= 9]
        self.outlined: dict[str, list[_Place]] = {"window": [], "decoy": []}
        for name, outlines in read_outlines(LABELS / "openings.csv").items():
            if (data / name).exists() and not is_held_out(name):
                self._outline(read_pixels(data / name), outlines)
        self.photos = [read_pixels(photo.path) for photo in labelled_photos(data) if photo.light == "day"]

    def _outline(self, pixels: Array, outlines: Outlines) -> None:
        for kind, corners in outlines:
            if kind in self.outlined:
                inside = fill_outline(corners, pixels.shape[:2]).view(np.uint8)
                left, top, width, height = cv2.boundingRect(inside)
                if min(width, height) >= 5:
                    near = np.s_[
                        max(top - height, 0) : top + 2 * height, max(left - width, 0) : left + 2 * width
                    ]
                    (box,) = ndimage.find_objects(inside[near])
                    self.outlined[kind].append(_Place(pixels[near].copy(), inside[near].copy(), box))

    def _texture(self) -> Array:
        photo = self.photos[self.random.integers(len(self.photos))]
        side = round(min(photo.shape[:2]) * self.random.uniform(0.15, 0.9))
        top, left = self.random.integers(np.array(photo.shape[:2]) - side + 1)
        return cv2.resize(photo[top : top + side, left : left + side], (SIDE, SIDE)) / np.float32(255)

    def _bare_wall(self, near: _Place) -> _Place | None:
        shape = near.classes[near.box].shape
        for top, left in self.random.integers(np.subtract(near.classes.shape, shape) + 1, size=(20, 2)):
            box = np.s_[top : top + shape[0], left : left + shape[1]]
            if (near.classes[box] == _CMP_WALL).all():
                return _Place(near.pixels, near.classes, box)
        return None

    def _canvas(self) -> tuple[Array, Array]:
        """[SIDE, SIDE, 6] of pixels, opening, glass and whether glass is known; and the blob's true shape."""
        place, kind = self.windows[self.random.integers(len(self.windows))], self.random.random()
        middle = np.zeros((SIDE, SIDE), np.float32)
        middle[START:STOP, START:STOP] = 1
        if kind < 0.62:
            wall = place.canvas(place.pixels, 0.95) / np.float32(255) if kind < 0.28 else None
            drawn = Drawing(wall, self._texture, self.random)
            return np.dstack([drawn.pixels, drawn.opening, drawn.glass, 1 + 0 * middle]), drawn.likely
        if kind < 0.86 and (places := self.outlined["window" if kind < 0.75 else "decoy"]):
            place = places[self.random.integers(len(places))]
            shape = place.canvas(place.classes.astype(np.float32)) > 0.5
            outside = blur(shape, 7) < 0.05  # these outlines are loose
            return np.dstack(
                [place.canvas(place.pixels) / 255, shape * (kind < 0.75), 0 * middle, outside]
            ), shape
        if kind > 0.97 and (bare := self._bare_wall(place)):
            return np.dstack([bare.canvas(bare.pixels) / 255, 0 * middle, 0 * middle, 0 * middle]), middle
        blind = place.canvas((place.classes == CMP_BLIND).view(np.uint8))
        outside = (blur(middle, 4) < 0.1) & (blind == 0)
        return np.dstack([place.canvas(place.pixels) / 255, middle, 0 * middle, outside]), middle

    def _blob(self, shape: Array) -> Array:
        """Like the part network's: round, lumpy, and a little off."""
        random = self.random
        scale, shift = np.exp(random.normal(0.03, 0.11, 2)), random.normal(0, 3.5, 2)
        move = np.column_stack([np.diag(scale), shift + SIDE / 2 * (1 - scale)])
        lumps = cv2.resize(random.normal(0, 0.16 if random.random() < 0.8 else 0.45, (8, 8)), (SIDE, SIDE))
        return blur(cv2.warpAffine(shape, move, (SIDE, SIDE)), random.uniform(6.1, 14)) * (1 + lumps) > 0.5

    def fresh(self) -> Array:
        """A close-up [H, W, 7] of pixels, opening, glass, known and blob."""
        random = self.random
        canvas, shape = self._canvas()
        slant = random.choice([0.15, 1])
        warp = np.eye(3) + slant * random.normal(0, [[0, 0.04, 0], [0.13, 0, 0], [8e-4, 3e-4, 0]])
        to_middle = np.array([[1, 0, -SIDE / 2], [0, 1, -SIDE / 2], [0, 0, 1]])
        warp = np.linalg.inv(to_middle) @ warp @ to_middle
        pixels, labels, shape = (
            cv2.warpPerspective(part.astype(np.float32), warp, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)
            for part in (canvas[..., :3], canvas[..., 3:], shape)
        )
        blob = self._blob(shape)
        if blob.sum() < 600:
            return self.fresh()
        box = close_up(ndimage.find_objects(blob.view(np.uint8))[0], blob.shape)
        return (255 * np.dstack([pixels[box].clip(0, 1), labels[box], blob[box]])).astype(np.uint8)


def _photographed(example: Array, side: int, random: np.random.Generator) -> Array:
    """[side, side, 7]. Glass is blurred with the pixels, so that a soft photo gets a soft window."""
    native = np.exp(random.uniform(*np.log(_NATIVE_SIDES[side])))
    size = np.round(native * np.exp(random.normal(0, 0.13) * np.array([1, -1]))).astype(int)
    softness, example = random.uniform(0.2, 0.7), example[:, :: random.choice([-1, 1])]
    pixels, labels = (
        cv2.GaussianBlur(cv2.resize(part, size, interpolation=cv2.INTER_AREA), (3, 3), softness)
        for part in (example[..., :3], example[..., 3:])
    )
    curve = np.linspace(0, 1, 256)[:, None] ** np.exp(random.normal(0.12, 0.24)) * random.uniform(0.75, 1.45)
    curve = (curve + random.uniform(0, 0.5) ** 3) * np.exp(random.normal(0, 0.05, 3))
    pixels = cv2.LUT(pixels, (255 * curve.clip(0, 1)).astype(np.uint8)[None])
    if random.random() < 0.5:
        coded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(55, 98))])[1]
        pixels = np.asarray(cv2.imdecode(coded, cv2.IMREAD_COLOR))
    noise = random.uniform(0, 4) * random.standard_normal((*pixels.shape[:2], 1), np.float32)
    return np.dstack([resize(pixels + noise, (side, side)), resize(labels, (side, side))]) / 255


def _loss(logits: Tensor, opening: Tensor, glass: Tensor, known: Tensor) -> Tensor:
    is_window = opening.amax(dim=(1, 2)) > 0.5
    believed = F.binary_cross_entropy_with_logits(logits[:, 2, 0, 0], is_window.float())
    # A look-alike says nothing about where the glass would be if it were a window.
    logits, opening, glass, known = (part[is_window] for part in (logits, opening, glass, known))
    found, unknown = logits[:, 1].sigmoid(), opening * (1 - known)
    # Bars are thin, and would otherwise be given up for the sake of the panes.
    weights = known * (1 + 1.2 * opening * (1 - glass))
    share = (found * unknown).sum(dim=(1, 2)) + _LEAST_GLASS
    too_dark = (_LEAST_GLASS - share / (unknown.sum(dim=(1, 2)) + 1)).relu()
    return (
        0.2 * believed
        + 0.5 * F.binary_cross_entropy_with_logits(logits[:, 0], opening)
        + F.binary_cross_entropy_with_logits(logits[:, 1], glass, weights)
        + 0.6 * too_dark.mean()
        + 0.3 * (unknown * found * (1 - found)).mean()  # a real pixel is glass, or is not
    )


def rebuild_glazing(
    data: Path, output: Path, steps: int, on_progress: Callable[[int, int], None], *, force: bool
) -> None:
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    examples = _Examples(data, random)
    pool = deque((examples.fresh() for _ in range(min(steps, 200))), _POOL)
    network = GlazingNetwork().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=steps, pct_start=0.1)
    for step in range(1, steps + 1):
        pool.extend(examples.fresh() for _ in range(_FRESH_PER_STEP))
        if step == round(0.9 * steps):
            network.eval()  # each size has its own statistics, and they must learn to share one set
        side = SIDES[step % len(SIDES)]
        chosen = random.integers(len(pool), size=_BATCHES[side])
        batch = np.stack([_photographed(pool[n], side, random) for n in chosen])
        planes = torch.from_numpy(batch).permute(0, 3, 1, 2)
        with quick_precision(planes.device):
            logits = network(planes[:, [0, 1, 2, 6]])
        optimiser.zero_grad()
        _loss(logits.float(), *planes[:, 3:6].unbind(1)).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        on_progress(step, steps)
    save_tensors(network.half().state_dict(), output, force=force)
