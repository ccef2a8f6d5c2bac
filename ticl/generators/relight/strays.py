"""Takes out of the sky network's mask what the rest of the picture shows to be ground.

The network sees only its surroundings, and there paint, snow or a car's roof can be just like sky.
"""

import cv2
import numpy as np

from ticl.generators.relight.filters import Array, blur, difference, grow, ramp, resize


def without_strays(rough: Array, image: Array, chance: Array, porous: Array, floor: Array) -> Array:
    """`rough` is the network's mask of `image`. The others are the probe's shares per patch.

    `chance` is of sky, `porous` of what the sky may show through, and `floor` of street, water and land.
    """
    # Where the probe sees a wall or a vehicle, the network must be all but certain. So it must on the floor,
    # unless that is smooth: the probe takes the sky above a dune for sand.
    wall = resize(ramp(chance + porous + floor, 0.6, 0.2), rough.shape)
    detail = blur(difference(image, blur(image, 2)), 2)
    textured = ramp(cv2.erode(detail, np.ones((11, 11), np.uint8)), 0.005, 0.015)  # one edge is no texture
    rough = rough ** (1 + 3 * wall + 8 * textured * resize(ramp(floor, 0.5, 0.9), rough.shape))
    count, labels, stats, _ = cv2.connectedComponentsWithStats((rough > 0.2).astype(np.uint8), connectivity=4)
    pieces, area = labels.astype(np.intp), stats[:, cv2.CC_STAT_AREA].clip(1)

    def mean_per_piece(share: Array) -> Array:
        return np.bincount(pieces.ravel(), (resize(share, rough.shape) * rough).ravel(), count) / area

    evidence = mean_per_piece(chance + porous / 2)
    believed = evidence > 0.25
    believed[0] = False  # the label of all that is not sky
    if area[believed].sum() < 0.001 * rough.size:
        return np.zeros_like(rough)
    # A pocket between towers has no evidence of its own, but it lies no lower than the open sky.
    large = believed & (evidence * area > 0.05 * (evidence * area)[believed].max())
    top = stats[:, cv2.CC_STAT_TOP]
    lowest = (top + stats[:, cv2.CC_STAT_HEIGHT])[large].max()
    stray = (top > lowest + 0.06 * len(rough)) | (~believed & (mean_per_piece(floor) > 0.3))
    stray[0] = False
    return rough * ~grow(stray[pieces], 1)
