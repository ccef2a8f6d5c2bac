"""All that shines in one photo after dark, gathered into maps for the renderer."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from ticl.generators.relight.filters import Array, blur, length_unit, ramp, resize
from ticl.generators.relight.fixtures import Fixtures, light_fixtures
from ticl.generators.relight.look import night_palette
from ticl.generators.relight.masks import Masks, corrected_panes
from ticl.generators.relight.parts import PARTS
from ticl.generators.relight.regions import Reading
from ticl.generators.relight.relighter import load_relighter
from ticl.generators.relight.rooms import outside_view, room_lamps
from ticl.generators.relight.style import LitWindows
from ticl.generators.relight.towers import tower_windows
from ticl.generators.relight.town import Regions, bloom, reflections, view_of
from ticl.generators.relight.window_panes import find_panes
from ticl.generators.relight.windows import Windows, choose_lamps, choose_lit, light_windows, without_wall

_POINTS_ZOOM = 3.0


class Memory:
    """Has the last word on random choices. A clip's puts back those that it made in earlier frames."""

    def windows(self, labels: Array, on: Array, lamps: Array) -> tuple[Array, Array]:
        return on, lamps

    def far_lights(self, lights: Array) -> Array:
        return lights


@dataclass(frozen=True, kw_only=True)
class Switches:
    """The choices that decide what shines."""

    lights: bool = True  # without them, nothing shines that did not shine in the photo
    windows: LitWindows = "some"
    seed: int = 0
    masks: Masks = field(default_factory=Masks)
    memory: Memory = field(default_factory=Memory)


@dataclass(frozen=True)
class NearLights:
    windows: Windows
    fixtures: Fixtures
    glass: Array  # each pixel's share of a window, lit or not


@dataclass(frozen=True)
class NightLights:
    """Maps at the working size."""

    windows: Windows
    lamplight: Array  # [H, W, 3]: gain from the windows and lamps in view
    emitted: Array  # [H, W, 3]: bulbs, far lights, their reflections, and the glow around them all
    kept: Array  # [H, W]: what keeps its own colour and brightness
    dark_glass: Array  # [H, W]: windows that are off, and no longer mirror a bright day
    sources: Array  # [H, W]: the brightness of windows and bulbs, for the relighter


def part_chances(parts: Tensor, shape: tuple[int, ...]) -> dict[str, Array]:
    return {name: resize(chance, shape) for name, chance in zip(PARTS, parts[0].cpu().numpy(), strict=True)}


def indoor_lights(image: Array, chances: Regions, sky: Array) -> tuple[NightLights, Array]:
    """The lights, and each pixel's share of the view outside."""
    outside = outside_view(image, chances["window"], sky)
    bulbs, lamplight = room_lamps(image, outside)
    lights = NightLights(
        windows=Windows.none(sky.shape),
        lamplight=lamplight,
        emitted=bulbs + bloom(1.5 * bulbs),
        kept=np.zeros_like(sky),
        dark_glass=outside,
        sources=np.zeros_like(sky),
    )
    return lights, outside


@torch.no_grad()
def _far_lights(
    surface: Array, sky: Array, lit: Array, regions: Regions, reading: Reading, switches: Switches
) -> Array:
    """Windows and lamps too small to be found one by one, where the relighter expects them."""
    far = ramp(regions["town"] - regions["plant"], 0.15, 0.5) * ramp(blur(sky, 1), 0.3, 0.05)
    if far.mean() < 1e-3:
        return np.zeros_like(surface)
    view = view_of(surface, sky, lit, reading.patches, reading.shares, _POINTS_ZOOM, switches.seed)
    points = load_relighter(torch.device("cpu"))(view, night_palette()).points
    lamps = resize(points[0].permute(1, 2, 0).numpy(), sky.shape)
    if switches.windows == "none":
        return 0.9 * lamps * far[..., None]
    windows = (
        tower_windows(surface, np.random.default_rng(switches.seed))
        * ramp(blur(sky, 2), 0.1, 0.01)[..., None]
    )
    return (0.9 * lamps + windows) * far[..., None]


def near_lights(image: Array, sky: Array, chances: Regions, switches: Switches) -> NearLights:
    """What the part network has found, switched on."""
    walls = ramp(chances["vehicle"] + sky, 0.6, 0.3)
    panes = without_wall(find_panes(chances["window"] * walls, chances["shop"] * walls, image), image)
    if switches.masks.windows is None:
        on = choose_lit(panes, switches.windows, switches.seed)
    else:
        panes, on = corrected_panes(panes, switches.masks.windows)
    on, lamps = switches.memory.windows(panes.labels, on, choose_lamps(panes, switches.seed))
    return NearLights(
        windows=light_windows(image, panes, on & switches.lights, lamps),
        fixtures=light_fixtures(image, chances, sky, switches.lights),
        glass=panes.alpha,
    )


def outdoor_lights(
    image: Array,
    surface: Array,
    sky: Array,
    regions: Regions,
    reading: Reading,
    chances: Regions,
    switches: Switches,
) -> NightLights:
    near = near_lights(image, sky, chances, switches)
    windows, fixtures, far = near.windows, near.fixtures, np.zeros_like(image)
    sources = (windows.light + fixtures.light).max(axis=2)
    if switches.lights:
        far = switches.memory.far_lights(_far_lights(surface, sky, sources, regions, reading, switches))
        far = far * (1 - near.glass[..., None])
    shining, signs = 0.7 * windows.light + fixtures.light + far, 0.5 * fixtures.kept[..., None] * image
    # A window's own glow would wash out its frames.
    glow = bloom(shining + signs) * (1 - 0.75 * windows.lit[..., None]) + fixtures.glare
    streaks = 2 * reflections(shining, ramp(regions["water"], 0.3, 0.8), image)
    return NightLights(
        windows=windows,
        lamplight=windows.spill + fixtures.pools + 1.5 * blur(fixtures.light + signs, 14 * length_unit(sky)),
        emitted=fixtures.light + far + glow + streaks,
        kept=fixtures.kept,
        dark_glass=near.glass - windows.lit,
        sources=sources,
    )
