"""From a photo and what the networks see in it, to the maps that its light is worked out on."""

import functools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from ticl.generators.relight.bundles import Bundle
from ticl.generators.relight.daylight import measure_daylight, neutral_balance
from ticl.generators.relight.dice import find_landmark
from ticl.generators.relight.fading import fading
from ticl.generators.relight.filters import Array, blur, halved, length_unit, luma, ramp, weighted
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
from ticl.generators.relight.roads import headlight_beam, in_traffic, roadside
from ticl.generators.relight.scene import Cut, Details, Fields, Scene
from ticl.generators.relight.setting import Setting
from ticl.generators.relight.sky_shape import clear_sky, cloud_level, hues, overcast, starry, sun_column
from ticl.generators.relight.surfaces import open_water, surface_shares
from ticl.generators.relight.town import (
    Regions,
    built_share,
    distance_of,
    lamp_exposure,
    lamp_reach,
    lit_air,
    reflected_floodlight,
    treetops,
    view_of,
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


@dataclass(frozen=True, kw_only=True)
class _Place:
    """What both halves of the analysis start from. Maps are at half the working size."""

    image: Array
    sky: Array
    ground: Array
    regions: Regions
    vehicles: Array
    indoors: bool
    inhabited: float
    urban: float
    driving: float


def _natural_light(place: _Place, matte: Matte, reading: Reading) -> tuple[dict[str, Any], Cut, Array]:
    """The fields that do not depend on what is switched on, the cut, and how well stars would show."""
    image, sky, ground, regions, outdoors = (
        place.image,
        place.sky,
        place.ground,
        place.regions,
        not place.indoors,
    )
    unit, clear, distant = length_unit(sky), clear_sky(image, sky), distance_of(regions, sky)
    y, x = (np.linspace(0, 1, side, dtype=np.float32) for side in sky.shape)
    altitude = np.abs(y[:, None] - matte.horizon) / max(matte.horizon, 0.45) + 0 * x
    looking_up = ramp(sky[-max(1, len(sky) // 12) :].mean(), 0.02, 0.15)  # with no horizon in view
    altitude += looking_up * (0.2 - 0.55 * altitude)
    water, water_gain = open_water(ground, regions) if outdoors else (np.zeros_like(sky), 1.0)
    reach = lamp_reach(ground, regions, sky, place.inhabited, place.urban) * outdoors
    faded = fading(image, regions, sky, reading.sky, matte, reach) if outdoors else np.zeros_like(sky)
    sky_hue, not_cloud = hues(image, clear, sky, faded, regions["plant"])
    shining = ramp(blur(luma(ground), 2 * unit), 0.2, 0.6) * ramp(water, 0.7, 0.2)
    fields = {
        "altitude": altitude,
        "sun_at": sun_column(clear, sky, matte.horizon),
        "vignette": 1.13 - 0.22 * ((2 * y[:, None] - 1) ** 2 + (2 * x - 1) ** 2),
        "water": water,
        "water_gain": water_gain,
        "sky_hue": sky_hue,
        "not_cloud": not_cloud,
        "overcast": overcast(clear, sky),
        "own_lights": shining * blur(built_share(regions) + regions["street"] + regions["thing"], 8 * unit),
        "reach": reach,
        "lamp_exposure": lamp_exposure(regions, sky, place.vehicles, distant)
        * roadside(regions, place.driving),
        "lamplight": headlight_beam(regions, place.vehicles, place.driving)
        + reflected_floodlight(reach, regions, sky),
        "treetops": treetops(regions, sky),
        "air": place.urban * lit_air(regions, sky, altitude),
        "people": ramp(blur(regions["person"], 40 * unit), 0.15, 0.6),
        "balance": neutral_balance(ground, regions, sky),
        "distant": distant,
    }
    cut = _tensors(
        Cut, slope=matte.slope, offset=matte.offset, spill=matte.spill, faded=faded, clear=cloud_level(clear)
    )
    return fields, cut, starry(image, sky, clear, altitude)


def analyse(picture: Tensor, reading: Reading, parts: Tensor, setting: Setting, switches: Switches) -> Scene:
    """`picture` is [1, 3, h, w] on the CPU, and `parts` the part network's chances for it."""
    image, indoors = cv2.merge(list(picture[0].numpy())), setting.indoors > 0.5
    with ThreadPoolExecutor(1) as aside:  # NumPy and OpenCV let go of the interpreter, so a second core helps
        found = aside.submit(part_chances, parts, image.shape)
        small = halved(image)
        landmark = aside.submit(find_landmark, small)
        matte = _sky_matte(image, reading, indoors, switches.masks)
        sharp_sky = matte.unmixed(image)
        sharp_ground = (image - weighted(matte.spill, sharp_sky)).clip(0, 1)
        sky, ground = halved(sharp_sky), halved(sharp_ground)
        measured, outlined = (
            aside.submit(measure_daylight, ground, sky),
            aside.submit(matte.outlined, sharp_sky),
        )
        regions = surface_shares(ground, reading.shares, sky, length_unit(sky))
        chances, daylight = found.result(), measured.result()

        built = np.average(built_share(regions) + regions["street"] / 2, weights=1.001 - sky)
        inhabited = float(max(ramp(setting.town, 0.15, 0.5), ramp(built, 0.12, 0.55))) * (not indoors)
        vehicles = halved(chances["vehicle"])
        staged = switches.windows == "all"  # a listing's house, where a car on the drive is no traffic
        place = _Place(
            image=small,
            sky=sky,
            ground=ground,
            regions=regions,
            vehicles=vehicles,
            indoors=indoors,
            inhabited=inhabited,
            urban=inhabited * float(ramp(built, 0.04, 0.3)),
            driving=in_traffic(regions, sky, vehicles) * (switches.lights and not indoors and not staged),
        )
        natural = aside.submit(_natural_light, place, matte, reading)

        unshadow = daylight.unshadow(ground, regions)
        if indoors:
            night = indoor_lights(image, chances, sharp_sky)
        else:
            # Far from any building, a window or a lamp is more likely a rock.
            settled = inhabited > 0.3 or built > 0.03 or switches.masks.windows is not None
            allowed = replace(switches, lights=switches.lights and bool(settled), traffic=place.driving > 0.2)
            surface = functools.partial(daylight.surface, sharp_ground, unshadow)
            night = outdoor_lights(
                image, surface, sharp_sky, regions, reading, chances, allowed, landmark.result()
            )
        view = view_of(
            daylight.surface(ground, unshadow), sky, night.sources, reading.patches, reading.shares
        )
        details = _details(night, sharp_ground)
        maps, cut, open_sky = natural.result()

    maps["lamplight"] += night.lamplight
    fields = _tensors(
        Fields,
        **maps,
        flare=daylight.flare,
        relief=daylight.relief,
        unshadow=unshadow,
        evening_gain=daylight.evening_gain,
        outside=halved(night.dark_glass) if indoors else 0,
        ground_colour=daylight.colour,
        veil=daylight.veil,
        urban=place.urban,
        indoors=indoors,
        driving=place.driving,
    )
    dark_sky = (switches.lights and not indoors) * (1 - 0.9 * place.urban) * (1 - 0.6 * place.driving)
    return Scene(
        image=picture,
        ground=ground,
        sky=outlined.result(),
        windows=UNLIT * night.panes.alpha + (1 - UNLIT) * night.windows.lit,
        landmark=landmark.result(),
        cut=cut,
        fields=fields,
        details=details,
        view=view,
        starry=_tensor(open_sky * dark_sky),
    )


def _details(night: NightLights, ground: Array) -> Details:
    return _tensors(
        Details,
        emitted=night.emitted,
        kept=night.kept,
        dark_glass=night.dark_glass,
        window_light=night.windows.room,
        window_share=night.windows.lit,
        glass=night.panes.glass,
        glass_slope=night.panes.slope,
        glass_tone=luma(ground),
    )
