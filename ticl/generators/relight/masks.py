"""The masks that a photographer can correct."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ticl.generators.relight.close_ups import blobs_in, glaze
from ticl.generators.relight.filters import Array, blur, grow, halved, ramp, resize
from ticl.generators.relight.matte import Matte
from ticl.generators.relight.window_panes import Panes

UNLIT = 0.5  # the grey of a window that is off


@dataclass(frozen=True)
class Masks:
    """[h, w] in 0..1, of any size that covers the photo. None leaves one to the networks."""

    sky: Array | None = None
    windows: Array | None = None  # 1 for lit, `UNLIT`, or 0 where there is no window


def corrected_matte(matte: Matte, image: Array, mask: Array) -> Matte:
    """The mask wins where it differs. Elsewhere the matte stays, as it is sharper at full size."""
    wanted = resize(mask, image.shape)
    changed = blur(grow(np.abs(wanted - matte.share(image)) > 0.25, 1), 0.7)
    corrected = halved(changed)
    return replace(
        matte,
        slope=matte.slope * (1 - changed[..., None]),
        offset=matte.offset + (wanted - matte.offset) * changed,
        crowns=matte.crowns * (1 - corrected),
        wires=matte.wires * (1 - corrected),
        corrected=corrected,
    )


def corrected_panes(panes: Panes, mask: Array, image: Array) -> tuple[Panes, Array]:
    """The windows in `mask`, and whether each is lit, by label. Those left alone keep their outline."""
    mask = resize(mask, panes.labels.shape)
    labels = panes.labels * ((mask > 0) | (panes.alpha < 0.01))
    added, count = ndimage.label((mask > UNLIT / 2) & (labels == 0))
    labels = np.where(added > 0, added + len(panes.is_shop) - 1, labels).astype(np.int32)
    alpha = np.where(added > 0, ramp(mask, 0, UNLIT), panes.alpha * (labels > 0))
    glass, slope = np.where(added > 0, alpha, panes.glass * (labels > 0)), panes.slope * (added == 0)
    blobs = list(blobs_in(added))
    for blob, found in zip(blobs, glaze(blobs, image), strict=True):
        # Where no panes can be made out, it stays lit all over, as the painter asked.
        if found.glass[blob.inside].mean() > 0.35 and found.belief > 0.5:
            glass[blob.near][blob.inside] = found.glass[blob.inside]
            slope[blob.near][blob.inside] = found.slope[blob.inside]
    index = np.arange(len(panes.is_shop) + count)
    level = ndimage.sum_labels(mask, labels, index) / (ndimage.sum_labels(alpha, labels, index) + 1e-6)
    is_shop = np.pad(panes.is_shop, (0, count))
    certainty = np.pad(panes.certainty, (0, count), constant_values=1)
    return Panes(labels, alpha, glass, slope, is_shop, certainty), level > (1 + UNLIT) / 2
