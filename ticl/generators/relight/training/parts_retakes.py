"""Labelled photos taken again, from elsewhere, and shown to DINOv2 afresh.

Warping cached patches cannot teach how they change with a shift or a zoom, nor show them a drawn lamp.
"""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F

from ticl.backbones.dino import PATCH, Dino
from ticl.generators.relight.parts import PIXELS_PER_PATCH
from ticl.generators.relight.training.parts_crops import slanted_view
from ticl.generators.relight.training.parts_examples import Example, Labels
from ticl.generators.relight.training.parts_lamps import draw_lamps

ROWS, COLUMNS = 18, 24  # of patches
SIZE = (COLUMNS * PIXELS_PER_PATCH, ROWS * PIXELS_PER_PATCH)


def retakes(examples: Sequence[Example], count: int, dino: Dino) -> list[Example]:
    """Photos that show more kinds of things are taken more often."""
    random = np.random.default_rng(0)
    odds = np.array(
        [
            1.5 if one.is_facade else 0.3 + len(one.centres.keys() - {"decoy", "false lamp"})
            for one in examples
        ]
    )
    odds += [16 * ("beacon" in one.centres) for one in examples]
    chosen = random.choice(len(examples), count, p=odds / odds.sum())
    return [_retake(examples[index], dino, random) for index in chosen]


@torch.no_grad()
def _retake(example: Example, dino: Dino, random: np.random.Generator) -> Example:
    size = np.array(example.pixels.shape[1::-1])
    # Most facades are seen from afar, to learn small windows apart. The other photos lack near views.
    far = example.is_facade and random.random() < 0.65
    zoom = random.uniform(0.3, 0.7) if far else random.uniform(0.8, 1.7)
    scale = size[0] / example.patches.shape[2] / PIXELS_PER_PATCH / zoom
    margin = np.minimum(0.45 * scale * np.array(SIZE), size / 2)
    view = slanted_view(example, random.uniform(margin, size - margin), scale, SIZE, random)
    source = cv2.GaussianBlur(example.pixels, (0, 0), 0.4 * scale) if scale > 1.2 else example.pixels
    pixels, packed = (
        cv2.warpPerspective(
            values, view, SIZE, flags=cv2.WARP_INVERSE_MAP | method, borderMode=cv2.BORDER_REFLECT
        ).astype(np.uint8)
        for values, method in [(source, cv2.INTER_CUBIC), (example.labels, cv2.INTER_NEAREST)]
    )
    labels = Labels.unpacked(packed)
    for kind, centres in example.centres.items():
        for centre in cv2.perspectiveTransform(np.array([centres], float), np.linalg.inv(view))[0]:
            if (centre > 0).all() and (centre < SIZE).all():
                labels.centres[kind].append(centre)
    if not far and random.random() < 0.7:
        pixels = draw_lamps(pixels, labels, random)
    image = torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255
    image = F.interpolate(image, (ROWS * PATCH, COLUMNS * PATCH), mode="bilinear", antialias=True)
    return labels.example(pixels, dino(image.to(dino.device))[1][0].half().cpu(), example.is_facade)
