"""The editor's own results, for the networks that must read them as well as photographs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ticl.backbones.dino import Dino
from ticl.generators.relight.analysis import analyse
from ticl.generators.relight.generator import LitScene, Relight
from ticl.generators.relight.look import LIMITS, look_between
from ticl.generators.relight.night_lights import Switches
from ticl.generators.relight.parts import load_part_network
from ticl.generators.relight.regions import load_region_model
from ticl.generators.relight.setting import describe, read_setting
from ticl.generators.relight.style import read_style
from ticl.generators.relight.training.patches import cached_patches, cached_summary
from ticl.generators.relight.training.photos import HOURS, PATCH_COUNT, LabelledPhoto
from ticl.sun import Light

_EDITED_DAYS = 130
_CPU = torch.device("cpu")


@torch.no_grad()
def own_edits(
    photos: Sequence[LabelledPhoto], lights: Sequence[str], dino: Dino, cache: Path
) -> Iterator[Tensor]:
    """For some outdoor days, one picture per light, from all over the optimiser's range.

    A light is one of `HOURS`, or the name of a look, which is shown at dusk.
    """
    days = [photo for photo in photos if photo.light == "day" and photo.setting in ("town", "country")]
    styles, random = (
        [None if light in HOURS else read_style(light) for light in lights],
        np.random.default_rng(0),
    )
    for photo in days[:: len(days) // _EDITED_DAYS + 1]:
        picture = photo.picture(640)
        summary, patches = (
            read(photo.path, PATCH_COUNT, dino, cache).float() for read in (cached_summary, cached_patches)
        )
        reading = load_region_model(_CPU).read_with(picture, summary, patches[None])
        parts = load_part_network(_CPU).find(picture, patches[None])
        scene = analyse(
            picture, reading, parts, read_setting(describe(picture, summary, patches)), Switches()
        )
        looks = [
            look_between(Light.at(12), Light.at(random.choice(HOURS.get(light, HOURS["dusk"]))), style)
            for light, style in zip(lights, styles, strict=True)
        ]
        parameters = torch.from_numpy(random.standard_normal((len(looks), len(LIMITS)), np.float32))
        yield Relight.bind([LitScene(scene, look, _CPU) for look in looks], dino.side).render(
            0.8 * parameters
        )
