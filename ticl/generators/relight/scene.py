"""Everything about a photo that does not depend on the target time. Measured once."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.generators.relight.bundles import each
from ticl.generators.relight.daylight import measure_daylight, neutral_balance
from ticl.generators.relight.filters import Array, blur, length_unit, luma, ramp, resize
from ticl.generators.relight.masks import UNLIT, Masks, corrected_matte
from ticl.generators.relight.matte import find_matte
from ticl.generators.relight.night_lights import (
    NightLights,
    Switches,
    indoor_lights,
    outdoor_lights,
    part_chances,
)
from ticl.generators.relight.regions import REGIONS, Reading
from ticl.generators.relight.relighter import View
from ticl.generators.relight.setting import Setting
from ticl.generators.relight.sky_shape import clear_sky, cloudless, sun_column
from ticl.generators.relight.surfaces import sky_mirror, surface_shares
from ticl.generators.relight.town import distance_of, lamp_exposure, lamp_reach, lit_air, treetops, view_of


@dataclass(frozen=True)
class Cut:
    """Splits pixels into sky and ground. Maps are [1, C, h, w] at the working size."""

    slope: Tensor
    offset: Tensor
    spill: Tensor
    clear: Tensor  # the brightness of the sky between clouds


@dataclass(frozen=True)
class Fields:
    """Where each kind of light lands. Maps are [B, C, h, w], summaries [B, C, 1, 1]."""

    altitude: Tensor  # 0 at the horizon, 1 at the top of the sky, and mirrored below it
    sun_at: Tensor  # where the low sun would be, as a share of the width
    vignette: Tensor  # the falloff of a lens that is wide open
    mirror: Tensor  # how far a pixel shows the sky's colour: water and distant haze
    mirror_gain: Tensor  # scales the source's brightness there to a share of the sky's
    relief: Tensor  # log of the broad brightness over its mean
    unshadow: Tensor  # the gain that fades the sun's shadows
    evening_gain: Tensor  # brings the ground to the brightness that the relighter expects
    reach: Tensor  # how far lamps, and not the sky, light a pixel
    lamp_exposure: Tensor  # how much of the lamplight it catches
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
    # As in `NightLights` and `Windows`:
    lamplight: Tensor
    emitted: Tensor
    kept: Tensor
    dark_glass: Tensor
    window_light: Tensor
    window_share: Tensor
    window_glass: Tensor
    window_frames: Tensor


@dataclass(frozen=True)
class Scene:
    image: Tensor
    ground: Array  # [H, W, 3], whose edges the relighter's light is moved to
    cut: Cut
    fields: Fields
    view: View
    starry: Tensor  # how well stars would show
    sky: Array

    @property
    def masks(self) -> Masks:
        """What was found, at the working size."""
        windows = self.fields.window_share + UNLIT * self.fields.dark_glass
        return Masks(sky=self.sky, windows=windows[0, 0].numpy())

    def shrunk(self, side: int) -> "Scene":
        """At most `side` pixels long, for quick previews."""
        size = [max(1, round(length * min(1, side / max(self.sky.shape)))) for length in self.sky.shape]

        def small(values: Tensor) -> Tensor:
            return values if values.shape[2:] == (1, 1) else F.adaptive_avg_pool2d(values, size)

        return replace(
            self,
            image=small(self.image),
            ground=resize(self.ground, tuple(size)),
            cut=each(small, self.cut),
            fields=each(small, self.fields),
            starry=small(self.starry),
            sky=resize(self.sky, tuple(size)),
        )


def _tensor(values: Any) -> Tensor:
    array = np.asarray(values, dtype=np.float32)
    planes = array.reshape(-1, 1, 1) if array.ndim < 2 else np.atleast_3d(array).transpose(2, 0, 1)
    return torch.from_numpy(np.ascontiguousarray(planes))[None]


def analyse(picture: Tensor, reading: Reading, parts: Tensor, setting: Setting, switches: Switches) -> Scene:
    """`picture` is [1, 3, h, w] on the CPU, and `parts` the part network's chances for it."""
    image = np.ascontiguousarray(picture[0].permute(1, 2, 0).numpy())
    height, width = image.shape[:2]
    unit, indoors = length_unit(image), setting.indoors > 0.5
    # In a room, a scrap of sky is more likely a lamp or a white wall.
    rough_sky = reading.sky * (not indoors or reading.sky.mean() > 0.02)
    matte = find_matte(image, rough_sky, reading.shares[REGIONS.index("plant")])
    if switches.masks.sky is not None:
        matte = corrected_matte(matte, image, switches.masks.sky)
    sky = matte.share(image)
    ground = (image - sky[..., None] * matte.spill).clip(0, 1)
    brightness, clear = luma(ground), clear_sky(image, sky)
    regions = surface_shares(ground, reading.shares, sky, unit)
    daylight = measure_daylight(ground, sky)
    unshadow = daylight.unshadow(ground, regions)

    y, x = np.linspace(0, 1, height, dtype=np.float32)[:, None], np.linspace(0, 1, width, dtype=np.float32)
    altitude = np.abs(y - matte.horizon) / max(matte.horizon, 0.45) + 0 * x
    water = ramp(regions["water"], 0.2, 0.8)
    mirror, mirror_gain = sky_mirror(
        brightness, water, regions["land"] + regions["water"] + regions["town"], sky, clear, unit
    )

    built = regions["facade"] + regions["window"] + regions["roof"] + regions["town"]
    built_share = np.average(built + regions["street"] / 2, weights=1.001 - sky)
    inhabited = float(max(ramp(setting.town, 0.15, 0.5), ramp(built_share, 0.25, 0.4))) * (not indoors)
    urban = inhabited * float(ramp(built_share, 0.04, 0.3))
    distant = distance_of(regions, sky)
    chances = part_chances(parts, sky.shape)
    surface = daylight.surface(ground) * unshadow

    night: NightLights
    if indoors:
        night, outside = indoor_lights(image, chances, sky)
        mirror = mirror * outside
    else:
        # Far from any building, a window or a lamp is more likely a rock.
        settled = inhabited > 0.3 or built_share > 0.03 or switches.masks.windows is not None
        allowed = replace(switches, lights=switches.lights and bool(settled))
        night = outdoor_lights(image, surface, sky, regions, reading, chances, allowed)
    shining = ramp(blur(brightness, 2 * unit), 0.2, 0.6)
    fields = {
        "altitude": altitude,
        "sun_at": sun_column(clear, sky, matte.horizon),
        "vignette": 1.13 - 0.22 * ((2 * y - 1) ** 2 + (2 * x - 1) ** 2),
        "mirror": mirror,
        "mirror_gain": mirror_gain,
        "relief": daylight.relief,
        "unshadow": unshadow,
        "evening_gain": daylight.evening_gain,
        "balance": neutral_balance(ground, regions, sky),
        "reach": inhabited * lamp_reach(regions, sky, urban),
        "lamp_exposure": lamp_exposure(regions, sky, chances["vehicle"], distant),
        "treetops": treetops(regions, sky),
        "distant": distant,
        "air": urban * lit_air(regions, sky, altitude),
        "people": ramp(blur(regions["person"], 30 * unit), 0.15, 0.7),
        "own_lights": shining * blur(built + regions["street"] + regions["thing"], 8 * unit),
        "ground_colour": daylight.colour,
        "veil": daylight.veil,
        "urban": urban,
        "indoors": indoors,
        "lamplight": night.lamplight,
        "emitted": night.emitted,
        "kept": night.kept,
        "dark_glass": night.dark_glass,
        "window_light": night.windows.light,
        "window_share": night.windows.lit,
        "window_glass": night.windows.glass,
        "window_frames": night.windows.frames,
    }
    return Scene(
        image=picture,
        ground=ground,
        sky=sky,
        cut=Cut(
            slope=_tensor(matte.slope),
            offset=_tensor(matte.offset),
            spill=_tensor(matte.spill),
            clear=_tensor(clear),
        ),
        fields=Fields(**{name: _tensor(values) for name, values in fields.items()}),
        view=view_of(surface, sky, night.sources, reading.patches, reading.shares),
        starry=_tensor(cloudless(image, sky) * switches.lights * (1 - 0.9 * urban) * (not indoors)),
    )
