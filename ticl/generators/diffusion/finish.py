"""From the network's small image to the photo at full size."""

from torch import Tensor
from torchvision.transforms.v2.functional import gaussian_blur

from ticl.generators.base import Painter
from ticl.generators.detail import detail_painter

# A new light gains this much more brightness than its surroundings: none of it below, all of it above.
_FAINT, _BRIGHT = 0.15, 0.3


def finish(photo: Tensor, unedited: Tensor | None, edited: Tensor, full_size: tuple[int, int]) -> Painter:
    """All [1, 3, h, w]. `unedited` is the network's redrawing of the photo, if it moves things about.

    Added noise makes SD-Turbo redraw edges, which would show as ghosts over the photo's own. Both of its
    renders share the noise, so the change between them is mostly light, and that is what is carried over.
    """
    if unedited is not None:
        height, width = photo.shape[2:]
        relit = detail_painter(photo, unedited, edited, (height, width))(photo, 0)
        edited = relit.lerp(edited, _new_lights(unedited, edited))
    return detail_painter(photo, photo, edited, full_size)


def _new_lights(unedited: Tensor, edited: Tensor) -> Tensor:
    """[1, 1, h, w] in 0..1. The detail transfer alone drops them wherever the redrawing is loose."""
    rise = (edited.amax(dim=1, keepdim=True) - unedited.amax(dim=1, keepdim=True)).clamp(min=0)
    reach = min(rise.shape[2:]) // 8
    surroundings = gaussian_blur(gaussian_blur(rise, [2 * reach + 1, 1]), [1, 2 * reach + 1])
    return ((rise - surroundings - _FAINT) / (_BRIGHT - _FAINT)).clamp(0, 1)
