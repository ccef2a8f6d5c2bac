"""From the network's small image to the photo at full size."""

import torch
from torch import Tensor
from torchvision.transforms.v2.functional import gaussian_blur

from ticl.generators.base import Painter
from ticl.generators.detail import detail_painter

# New brightness below _FAINT is noise from the redrawing and is dropped; above _BRIGHT it is a light.
_FAINT, _BRIGHT = 0.05, 0.25


def transfer_painter(
    photo: Tensor, unedited: Tensor | None, edited: Tensor, full_size: tuple[int, int]
) -> Painter:
    """All [1, 3, h, w]. `unedited` is the network's redrawing of the photo, if it moves things about.

    Added noise makes SD-Turbo redraw edges, which would show as ghosts over the photo's own. Both of its
    renders share the noise, so the change between them is mostly light, and that is what is carried over.
    """
    if unedited is not None:
        height, width = photo.shape[2:]
        relit = detail_painter(photo, unedited, edited, (height, width))(photo, 0)
        # The transfer loses new lights where the redrawing strays. Add them, up to their own brightness.
        edited = (relit + _new_lights(unedited, edited)).minimum(edited.maximum(relit))
    return detail_painter(photo, photo, edited, full_size)


def _new_lights(unedited: Tensor, edited: Tensor) -> Tensor:
    """Brightness in `edited` that neither a change of colours nor its surroundings explain."""
    colours = torch.cat([unedited, unedited.square(), torch.ones_like(unedited[:, :1])], dim=1)[0].flatten(1)
    ridge = 1e-4 * colours.shape[1] * torch.eye(len(colours), device=colours.device)
    grade = torch.linalg.solve(colours @ colours.T + ridge, colours @ edited[0].flatten(1).T)
    excess = edited - (grade.T @ colours).view(edited.shape)
    reach = 2 * (min(edited.shape[2:]) // 6) + 1
    excess = (excess - gaussian_blur(gaussian_blur(excess, [reach, 1]), [1, reach])).clamp(min=0)
    return excess * ((excess.amax(dim=1, keepdim=True) - _FAINT) / (_BRIGHT - _FAINT)).clamp(0, 1)
