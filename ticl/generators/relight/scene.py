"""Everything about a photo that does not depend on the target time. Measured once."""

from dataclasses import dataclass, replace

import torch.nn.functional as F
from torch import Tensor

from ticl.generators.relight.bundles import each
from ticl.generators.relight.filters import Array, resize
from ticl.generators.relight.masks import Masks
from ticl.generators.relight.relighter import View


@dataclass(frozen=True)
class Cut:
    """Splits pixels into sky and ground. Maps are [1, C, h, w]."""

    slope: Tensor
    offset: Tensor
    spill: Tensor
    faded: Tensor  # how far the ground changes as the sky does: haze, twigs, a doubtful skyline
    clear: Tensor  # the brightness of the sky between clouds


@dataclass(frozen=True)
class Fields:
    """Where each kind of light lands. Maps are [B, C, h, w] at half the working size, summaries 1 × 1."""

    altitude: Tensor  # 0 at the horizon, 1 at the top of the sky, and mirrored below it
    sun_at: Tensor  # where the low sun would be, as a share of the width
    vignette: Tensor  # the falloff of a lens that is wide open
    water: Tensor
    water_gain: Tensor  # scales the source's brightness there to a share of the sky's
    overcast: Tensor  # how much of the sky is grey
    sky_hue: Tensor  # a gain: how the source's colour differs from its clear sky's
    not_cloud: Tensor  # may be brighter than the sky, but is too yellow for a cloud
    flare: Tensor
    relief: Tensor  # log of the broad brightness over its mean
    unshadow: Tensor  # log of the gain that fades the sun's shadows
    evening_gain: Tensor  # brings the ground to the brightness that the relighter expects
    reach: Tensor  # how far lamps, and not the sky, light a pixel
    lamp_exposure: Tensor  # how much of the lamplight it catches
    lamplight: Tensor  # gain from the windows and lamps in view
    outside: Tensor  # in a room, the view through its windows
    treetops: Tensor
    air: Tensor  # haze that lamps light
    people: Tensor
    own_lights: Tensor  # what would be lamps if the source is already dark
    ground_colour: Tensor
    balance: Tensor  # takes the day's cast off grey walls and roads
    veil: Tensor  # the darkest ground: daylight scattered by haze or the lens
    urban: Tensor
    distant: Tensor  # 1 for a town seen from afar, 0 from within it
    indoors: Tensor
    driving: Tensor  # 1 for a view from a road, in traffic


@dataclass(frozen=True)
class Details:
    """The maps with sharp edges, at the working size. They are those of `NightLights` and `Windows`."""

    emitted: Tensor
    kept: Tensor
    dark_glass: Tensor
    window_light: Tensor
    window_share: Tensor
    glass: Tensor
    glass_slope: Tensor
    glass_tone: Tensor


@dataclass(frozen=True)
class Scene:
    image: Tensor
    ground: Array  # [H/2, W/2, 3], whose edges the relighter's light is moved to
    cut: Cut
    fields: Fields
    details: Details
    view: View
    starry: Tensor  # how well stars would show
    sky: Array
    windows: Array  # as in `Masks`
    landmark: Array  # what the stars are placed by

    @property
    def masks(self) -> Masks:
        """What was found, at the working size."""
        return Masks(sky=self.sky, windows=self.windows)

    def shrunk(self, side: int) -> "Scene":
        """At most `side` pixels long, for quick previews."""
        height, width = (max(1, round(n * min(1, side / max(self.sky.shape)))) for n in self.sky.shape)

        def small(values: Tensor) -> Tensor:
            return values if values.shape[3] <= width else F.adaptive_avg_pool2d(values, (height, width))

        return replace(
            self,
            image=small(self.image),
            ground=resize(self.ground, small(self.fields.relief).shape[2:]),
            cut=each(small, self.cut),
            fields=each(small, self.fields),
            details=each(small, self.details),
            starry=small(self.starry),
            sky=resize(self.sky, (height, width)),
            windows=resize(self.windows, (height, width)),
        )
