"""Carries the change between two small renders onto the photo itself, at full size.

The change becomes a smooth field of colour transforms, so every detail of the result is the photo's own.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.generators.base import Painter
from ticl.generators.strips import enlarge_rows

_FLOOR = 0.02  # keeps gains finite in black
_MAX_GAIN = 2.5  # more would amplify shadow noise; the offset adds the rest
_FAITHFUL = 0.03  # local RMS gap from the photo within which a render's own pixels are believed
_MATCH_GRID = 32  # samples of the renders along each side
_MATCH_COLOUR, _MATCH_DISTANCE = 0.08, 0.14  # widths of the match: in RGB, and as a share of the frame
_FIT_RADIUS, _FIT_RIDGE = 3, 3e-4


@torch.no_grad()
def detail_painter(photo_small: Tensor, before: Tensor, after: Tensor, full_size: tuple[int, int]) -> Painter:
    """All three are [1, 3, h, w] in 0..1 and show the whole frame; the renders may have any size or aspect.

    `before` is the generator's version of the photo and `after` its edit. `full_size` is height and width.
    """
    photo = photo_small.float()
    before, after = (render.to(photo).clamp(0, 1) for render in (before, after))
    size = photo.shape[2:]
    # Where the render matches the photo, take its change as it stands, new lights included.
    # Elsewhere its edges are in the wrong place, so take the change of similar colours nearby.
    aligned = _resize(before, size)
    gap = _box((aligned - photo).square().mean(dim=1, keepdim=True), 2 * _FIT_RADIUS)
    trust = torch.exp(-((gap / _FAITHFUL**2) ** 2))
    trust = trust * (trust.mean() / 0.8).clamp(max=1) ** 2  # a few patches match by chance, and would blotch
    change = _matched_change(photo, before, after).lerp(_change(aligned, _resize(after, size)), trust)
    gain, offset = change.chunk(2, dim=1)
    wanted = photo * gain + offset
    matrix, offset = _fit_transforms(photo, wanted, _box(gain, _FIT_RADIUS))
    offset = offset + trust * (wanted - _transform(photo, matrix, offset))
    return _TransformField(torch.cat([matrix, offset], dim=1), full_size[0])


def _change(before: Tensor, after: Tensor) -> Tensor:
    """Gain and offset per channel, [1, 6, h, w], with after = gain·before + offset."""
    gain = ((after + _FLOOR) / (before + _FLOOR)).clamp(max=_MAX_GAIN)
    return torch.cat([gain, after - gain * before], dim=1)


def _matched_change(photo: Tensor, before: Tensor, after: Tensor) -> Tensor:
    """For each photo pixel, the Gaussian-weighted mean change of render pixels like it and near it."""
    before, after = (
        F.interpolate(render, _MATCH_GRID, mode="bilinear", antialias=True) for render in (before, after)
    )
    keys, changes = _colour_and_place(before), _change(before, after)[0].flatten(1).T
    half_norms = keys.square().sum(dim=1) / 2
    parts = [
        torch.addmm(-half_norms, queries, keys.T).softmax(dim=1) @ changes
        for queries in _colour_and_place(photo).split(2048)
    ]
    return torch.cat(parts).T.reshape(1, 6, *photo.shape[2:])


def _colour_and_place(image: Tensor) -> Tensor:
    axes = [(torch.arange(side, device=image.device) + 0.5) / side for side in image.shape[2:]]
    place = torch.stack(torch.meshgrid(axes, indexing="ij"))
    return torch.cat([(image[0] - 0.5) / _MATCH_COLOUR, (place - 0.5) / _MATCH_DISTANCE]).flatten(1).T


def _fit_transforms(photo: Tensor, wanted: Tensor, gain: Tensor) -> tuple[Tensor, Tensor]:
    """The guided filter's local affine fit (He et al. 2010), as matrices [1, 9, h, w] and offsets.

    Its ridge pulls towards `gain`, not zero, so that flat areas keep their texture in proportion.
    """

    def covariance(first: Tensor, second: Tensor) -> Tensor:
        products = _box((first[0, :, None] * second[0]).flatten(0, 1)[None], _FIT_RADIUS).view(3, 3, *size)
        return products - _box(first, _FIT_RADIUS)[0, :, None] * _box(second, _FIT_RADIUS)[0]

    size = photo.shape[2:]
    ridge = _FIT_RIDGE * torch.eye(3, device=photo.device)[..., None, None]
    solved = _solve_per_pixel(covariance(photo, photo) + ridge, covariance(photo, wanted) + ridge * gain[0])
    matrix = solved.transpose(0, 1).reshape(1, 9, *size)  # output channel, then input channel
    offset = -_transform(_box(photo, _FIT_RADIUS), matrix, -_box(wanted, _FIT_RADIUS))
    # One pixel narrower than the fit, so that a transform still suits the neighbours it is blended into.
    return _box(matrix, _FIT_RADIUS - 1), _box(offset, _FIT_RADIUS - 1)


def _solve_per_pixel(left: Tensor, right: Tensor) -> Tensor:
    """Gauss-Jordan on [3, 3, h, w]. `left` is positive definite, so no rows need swapping.

    On Apple GPUs, `torch.linalg.solve` is very slow for this many small systems before PyTorch 2.14.
    """
    rows = torch.cat([left, right], dim=1)
    for index in range(3):
        pivot_row = rows[index] / rows[index, index]
        rows = rows - rows[:, index, None] * pivot_row
        rows[index] = pivot_row
    return rows[:, 3:]


def _transform(image: Tensor, matrix: Tensor, offset: Tensor) -> Tensor:
    for channel in range(3):
        offset = offset.addcmul(matrix[:, channel::3], image[:, channel, None])
    return offset


@dataclass(frozen=True)
class _TransformField:
    field: Tensor  # [1, 12, h, w]
    full_height: int

    def __call__(self, rows: Tensor, first: int) -> Tensor:
        size = (self.full_height, rows.shape[3])
        strip = enlarge_rows(self.field.to(rows.device), first, rows.shape[2], size)
        return _transform(rows, strip[:, :9], strip[:, 9:]).clamp_(0, 1)


def _box(image: Tensor, radius: int) -> Tensor:
    side = 2 * radius + 1
    padded = F.pad(image, (radius,) * 4, mode="replicate")
    return F.avg_pool2d(F.avg_pool2d(padded, (side, 1), stride=1), (1, side), stride=1)


def _resize(image: Tensor, size: torch.Size) -> Tensor:
    return F.interpolate(image, size, mode="bilinear", antialias=True)
