"""Everything about a photo that does not depend on the target time. Measured once."""

import functools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.generators.relight.bundles import Bundle, each
from ticl.generators.relight.daylight import measure_daylight, neutral_balance
from ticl.generators.relight.dice import find_landmark
from ticl.generators.relight.fading import fading
from ticl.generators.relight.filters import Array, blur, halved, length_unit, luma, ramp, resize, weighted
from ticl.generators.relight.masks import UNLIT, Masks, corrected_matte
from ticl.generators.relight.matte import Matte, find_matte
from ticl.generators.relight.night_lights import (
    NightLights,
    Switches,
    indoor_lights,
    outdoor_lights,
    part_chances,
)
from ticl.generators.relight.regions import REGIONS, Reading
from ticl.generators.relight.relighter import View
from ticl.generators.relight.roads import headlight_beam, in_traffic, roadside
from ticl.generators.relight.setting import Setting
from ticl.generators.relight.sky_shape import clear_sky, cloud_level, hues, overcast, starry, sun_column
from ticl.generators.relight.surfaces import open_water, surface_shares
from ticl.generators.relight.town import (
    distance_of,
    lamp_exposure,
    lamp_reach,
    lit_air,
    reflected_floodlight,
    treetops,
    view_of,
)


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


def _tensor(values: Any) -> Tensor:
    array = np.asarray(values, dtype=np.float32)
    if array.ndim < 3:
        return torch.from_numpy(np.ascontiguousarray(array)).view(
            1, -1, *(array.shape[:2] if array.ndim == 2 else (1, 1))
        )
    planes = np.empty((array.shape[2], *array.shape[:2]), np.float32)
    cv2.split(array, list(planes))  # several times faster than a transposing copy
    return torch.from_numpy(planes)[None]


def _tensors(kind: type[Bundle], **maps: Any) -> Bundle:
    return kind(**{name: _tensor(values) for name, values in maps.items()})


def _sky_matte(image: Array, reading: Reading, indoors: bool, masks: Masks) -> Matte:
    # In a room, a scrap of sky is more likely a lamp or a white wall.
    rough = reading.sky * (not indoors or reading.sky.mean() > 0.02)
    matte = find_matte(image, rough, *(reading.shares[REGIONS.index(name)] for name in ("plant", "water")))
    return matte if masks.sky is None else corrected_matte(matte, image, masks.sky)


def analyse(picture: Tensor, reading: Reading, parts: Tensor, setting: Setting, switches: Switches) -> Scene:
    """`picture` is [1, 3, h, w] on the CPU, and `parts` the part network's chances for it."""
    image, indoors = cv2.merge(list(picture[0].numpy())), setting.indoors > 0.5
    matte = _sky_matte(image, reading, indoors, switches.masks)
    sharp_sky = matte.unmixed(image)
    sharp_ground = (image - weighted(matte.spill, sharp_sky)).clip(0, 1)
    small, sky, ground = halved(image), halved(sharp_sky), halved(sharp_ground)
    unit = length_unit(sky)
    regions = surface_shares(ground, reading.shares, sky, unit)
    daylight, landmark = measure_daylight(ground, sky), find_landmark(small)
    unshadow = daylight.unshadow(ground, regions)

    y, x = (np.linspace(0, 1, side, dtype=np.float32) for side in sky.shape)
    altitude = np.abs(y[:, None] - matte.horizon) / max(matte.horizon, 0.45) + 0 * x
    looking_up = ramp(sky[-max(1, len(sky) // 12) :].mean(), 0.02, 0.15)  # with no horizon in view
    altitude += looking_up * (0.2 - 0.55 * altitude)

    built = regions["facade"] + regions["window"] + regions["roof"] + regions["town"]
    built_share = np.average(built + regions["street"] / 2, weights=1.001 - sky)
    inhabited = float(max(ramp(setting.town, 0.15, 0.5), ramp(built_share, 0.12, 0.55))) * (not indoors)
    urban, distant = inhabited * float(ramp(built_share, 0.04, 0.3)), distance_of(regions, sky)
    chances = part_chances(parts, image.shape)
    vehicles = halved(chances["vehicle"])
    staged = switches.windows == "all"  # a listing's house, where a car on the drive is no traffic
    driving = in_traffic(regions, sky, vehicles) * (switches.lights and not indoors and not staged)

    def night_lights() -> NightLights:
        if indoors:
            return indoor_lights(image, chances, sharp_sky)
        # Far from any building, a window or a lamp is more likely a rock.
        settled = inhabited > 0.3 or built_share > 0.03 or switches.masks.windows is not None
        allowed = replace(switches, lights=switches.lights and bool(settled))
        surface = functools.partial(daylight.surface, sharp_ground, unshadow)
        return outdoor_lights(image, surface, sharp_sky, regions, reading, chances, allowed, landmark)

    with ThreadPoolExecutor(1) as pool:  # NumPy and OpenCV let go of the interpreter, so a second core helps
        lights = pool.submit(night_lights)
        (water, water_gain), clear = open_water(ground, regions), clear_sky(small, sky)
        reach = lamp_reach(ground, regions, sky, inhabited, urban) * (not indoors)
        faded = fading(small, regions, sky, reading.sky, matte, reach) * (not indoors)
        sky_hue, not_cloud = hues(small, clear, sky, faded, regions["plant"])
        exposure = lamp_exposure(regions, sky, vehicles, distant) * roadside(regions, driving)
        lamplight = headlight_beam(regions, vehicles, driving) + reflected_floodlight(reach, regions, sky)
        night = lights.result()
    shining = ramp(blur(luma(ground), 2 * unit), 0.2, 0.6)
    dry = ramp(water, 0.7, 0.2)
    fields = _tensors(
        Fields,
        altitude=altitude,
        sun_at=sun_column(clear, sky, matte.horizon),
        vignette=1.13 - 0.22 * ((2 * y[:, None] - 1) ** 2 + (2 * x - 1) ** 2),
        water=water * (not indoors),
        water_gain=water_gain,
        sky_hue=sky_hue,
        not_cloud=not_cloud,
        overcast=overcast(clear, sky),
        flare=daylight.flare,
        relief=daylight.relief,
        unshadow=unshadow,
        own_lights=shining * blur(built + regions["street"] + regions["thing"], 8 * unit) * dry,
        evening_gain=daylight.evening_gain,
        reach=reach,
        lamp_exposure=exposure,
        lamplight=night.lamplight + lamplight,
        outside=halved(night.dark_glass) if indoors else 0,
        treetops=treetops(regions, sky),
        air=urban * lit_air(regions, sky, altitude),
        people=ramp(blur(regions["person"], 40 * unit), 0.15, 0.6),
        ground_colour=daylight.colour,
        balance=neutral_balance(ground, regions, sky),
        veil=daylight.veil,
        urban=urban,
        distant=distant,
        indoors=indoors,
        driving=driving,
    )
    details = _tensors(
        Details,
        emitted=night.emitted,
        kept=night.kept,
        dark_glass=night.dark_glass,
        window_light=night.windows.room,
        window_share=night.windows.lit,
        glass=night.panes.glass,
        glass_slope=night.panes.slope,
        glass_tone=luma(sharp_ground),
    )
    dark_sky = (switches.lights and not indoors) * (1 - 0.9 * urban) * (1 - 0.6 * driving)
    return Scene(
        image=picture,
        ground=ground,
        sky=matte.outlined(sharp_sky),
        cut=_tensors(
            Cut,
            slope=matte.slope,
            offset=matte.offset,
            spill=matte.spill,
            faded=faded,
            clear=cloud_level(clear),
        ),
        windows=UNLIT * night.panes.alpha + (1 - UNLIT) * night.windows.lit,
        landmark=landmark,
        fields=fields,
        details=details,
        view=view_of(daylight.surface(ground, unshadow), sky, night.sources, reading.patches, reading.shares),
        starry=_tensor(starry(small, sky, clear, altitude) * dark_sky),
    )
