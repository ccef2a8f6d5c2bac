"""All that shines in one photo after dark, gathered into maps for the renderer."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from ticl.generators.relight.dice import Dice
from ticl.generators.relight.filters import (
    Array,
    blur,
    brightest,
    halved,
    length_unit,
    ramp,
    resize,
    weighted,
)
from ticl.generators.relight.fixtures import Fixtures, glare, light_fixtures
from ticl.generators.relight.look import night_palette
from ticl.generators.relight.masks import Masks, corrected_panes
from ticl.generators.relight.parts import PARTS
from ticl.generators.relight.regions import Reading
from ticl.generators.relight.relighter import load_relighter
from ticl.generators.relight.rooms import outside_view, room_lamps
from ticl.generators.relight.style import LitWindows
from ticl.generators.relight.towers import far_share, tower_windows
from ticl.generators.relight.town import Regions, bloom, reflections, view_of
from ticl.generators.relight.window_panes import Panes, find_panes
from ticl.generators.relight.windows import Windows, choose_lamps, choose_lit, light_windows, room_draws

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
    traffic: bool = True  # whether far vehicles are moving, and so have their lights on
    masks: Masks = field(default_factory=Masks)
    memory: Memory = field(default_factory=Memory)


@dataclass(frozen=True)
class NearLights:
    windows: Windows
    fixtures: Fixtures
    panes: Panes


@dataclass(frozen=True)
class NightLights:
    panes: Panes
    windows: Windows
    lamplight: Array  # [H/2, W/2, 3]: gain from the windows and lamps in view
    emitted: Array  # [H, W, 3]: bulbs, far lights, their reflections, and the glow around them all
    kept: Array  # [H, W]: what keeps its own colour and brightness
    dark_glass: Array  # [H, W]: windows that are off, and no longer mirror a bright day
    sources: Array  # [H, W]: the brightness of windows and bulbs, for the relighter

    @classmethod
    def none(cls, shape: tuple[int, ...]) -> "NightLights":
        windows = Windows.none(shape)
        plane = windows.lit
        return cls(
            panes=Panes.plain(plane),
            windows=windows,
            lamplight=windows.spill,
            emitted=windows.light,
            kept=plane,
            dark_glass=plane,
            sources=plane,
        )


def part_chances(parts: Tensor, shape: tuple[int, ...]) -> dict[str, Array]:
    return {name: resize(chance, shape) for name, chance in zip(PARTS, parts[0].cpu().numpy(), strict=True)}


def indoor_lights(image: Array, chances: Regions, sky: Array) -> NightLights:
    outside = outside_view(image, chances["window"], sky)
    bulbs, lamplight = room_lamps(image, outside)
    return replace(
        NightLights.none(sky.shape),
        panes=Panes.plain(outside),
        lamplight=halved(lamplight),
        emitted=bulbs + bloom(1.5 * bulbs),
        dark_glass=outside,
    )


@torch.no_grad()
def _far_lights(
    surface: Array, sky: Array, lit: Array, far: Array, reading: Reading, switches: Switches
) -> tuple[Array, Array]:
    """The windows and the lamps that are too small to be found one by one. `far` is where they may be."""
    windows = np.zeros_like(surface)
    if switches.windows != "none":
        windows = weighted(tower_windows(surface, sky, np.random.default_rng(switches.seed)), far)
    lit = lit + windows[..., 0]
    view = view_of(surface, sky, lit, reading.patches, reading.shares, _POINTS_ZOOM, switches.seed)
    points = load_relighter(torch.device("cpu"))(view, night_palette()).points
    lamps = weighted(resize(points[0].permute(1, 2, 0).numpy(), sky.shape), far)
    # The brightest few that stand alone are street lamps that face the camera, and burn out.
    peak = brightest(lamps)
    return windows, weighted(lamps, 1.1 + 4 * ramp(blur(peak, 1.2) - 2 * blur(peak, 5), 0.1, 0.4))


def near_lights(
    image: Array, sky: Array, chances: Regions, switches: Switches, landmark: Array
) -> NearLights:
    """What the part network has found, switched on."""
    walls = ramp(chances["vehicle"] + sky, 0.6, 0.3)
    panes = find_panes(chances["window"] * walls, chances["shop"] * walls, image)
    chosen = None
    if switches.masks.windows is not None:
        panes, chosen = corrected_panes(panes, switches.masks.windows, image)
    draws = room_draws(panes, Dice(switches.seed, landmark))
    on = choose_lit(panes, switches.windows, draws) if chosen is None else chosen
    on, lamps = switches.memory.windows(panes.labels, on, choose_lamps(switches.windows, draws))
    return NearLights(
        windows=light_windows(image, panes, on & switches.lights, lamps),
        fixtures=light_fixtures(image, chances, sky, switches.lights, switches.traffic),
        panes=panes,
    )


def outdoor_lights(
    image: Array,
    surface: Callable[[], Array],
    sky: Array,
    regions: Regions,
    reading: Reading,
    chances: Regions,
    switches: Switches,
    landmark: Array,
) -> NightLights:
    """`regions` are at half the size of the other maps."""
    far = far_share(regions, halved(sky))
    anything = far.mean() > 1e-3 or any(chances[part].max() > 0.3 for part in PARTS)
    if not anything and switches.masks.windows is None:
        return NightLights.none(sky.shape)
    # People stand in front of shops and windows, and a boat has no tail lights.
    hidden = {"shop": regions["person"], "vehicle": blur(regions["water"], 3)}
    unit = length_unit(regions["town"])
    towers = blur(regions["town"], 20 * unit) - 0.2  # a far one is no single pane
    hidden["window"] = np.maximum(towers, 1.5 * regions["person"])
    hidden["lantern"] = regions["street"] + regions["water"]  # there it is lane paint or a buoy
    seen = {part: chances[part] * resize(ramp(share, 0.6, 0.25), sky.shape) for part, share in hidden.items()}
    if switches.windows == "all":  # the cars at a listing's house are parked
        seen |= dict.fromkeys(("headlight", "taillight"), np.zeros_like(sky))
    near = near_lights(image, sky, {**chances, **seen}, switches, landmark)
    windows, fixtures = near.windows, near.fixtures
    bulbs, sources = fixtures.light, brightest(windows.light + fixtures.light)
    if switches.lights and far.mean() > 1e-3:
        far = resize(far, sky.shape)
        far_windows, far_lamps = _far_lights(surface(), sky, sources, far, reading, switches)
        bulbs = bulbs + weighted(switches.memory.far_lights(far_windows + far_lamps), 1 - near.panes.alpha)
        sources += far_windows[..., 0]
    shining, lamps = 0.7 * halved(windows.light) + halved(bulbs), halved(fixtures.light)
    signs = weighted(halved(image), 0.5 * halved(fixtures.kept))
    # A window's own glow would wash out its frames.
    glow = weighted(bloom(shining + signs), 1 - 0.75 * halved(windows.lit)) + glare(lamps)
    streaks = reflections(2 * shining, ramp(regions["water"], 0.3, 0.8), image)
    pools = fixtures.pools + weighted(fixtures.beneath, regions["street"] + regions["land"])
    return NightLights(
        panes=near.panes,
        windows=windows,
        lamplight=windows.spill + pools + 1.5 * blur(lamps + signs, 14 * length_unit(lamps)),
        emitted=bulbs + resize(glow, sky.shape) + streaks,
        kept=fixtures.kept,
        dark_glass=near.panes.glass * (windows.lit == 0),
        sources=sources,
    )
