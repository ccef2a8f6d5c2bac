"""Trains the relighter on unpaired photos of towns by day and after dark.

Each day is lit with the palette of a night that shows similar things. One loss holds the result to that
palette, and a critic compares it with the night itself.
"""

import copy
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.backbones.dino import load_dino
from ticl.checkpoints import save_tensors
from ticl.errors import TiclError
from ticl.files import atomic_path, file_sha256, short_hash
from ticl.generators.relight.bundles import each
from ticl.generators.relight.palette import Palette, measure_palette
from ticl.generators.relight.regions import REGIONS
from ticl.generators.relight.relighter import Relighter, TownLight, View
from ticl.generators.relight.tones import LAMPLIT_SATURATION, brightness_of, contrast_gain, shoulder
from ticl.generators.relight.training.critic import Critic, Textures
from ticl.generators.relight.training.photos import labelled_photos
from ticl.generators.relight.training.town_crops import Town, random_crop, read_town
from ticl.ops.precision import quick_precision

_BATCH, _CLOSE_CROPS = 6, 2
_SIMILAR_NIGHTS, _CROPS_PER_NIGHT = 24, 6
_COLOUR_SAMPLES = 512
_RATE, _SAVE_EVERY = 5e-4, 100
_CPU = torch.device("cpu")

_Night = tuple[list[Tensor], Tensor, Palette, Tensor]  # textures, regions, palette and ground colours


def _join(*parts: Tensor) -> Tensor:
    return torch.cat(parts)


def _similar_nights(days: Sequence[Town], nights: Sequence[Town]) -> Tensor:
    """[days, k]: the nights nearest to each day in content and in their mix of regions."""

    def describe(towns: Sequence[Town]) -> tuple[Tensor, Tensor]:
        content = torch.cat([town.patches.float().mean(dim=(2, 3)) for town in towns])
        mix = torch.cat([town.regions.float().mean(dim=(2, 3)).sqrt() for town in towns])
        return F.normalize(content - content.mean(dim=0), dim=1), mix  # centring takes out the hour

    (day_content, day_mix), (night_content, night_mix) = describe(days), describe(nights)
    likeness = day_content @ night_content.T - torch.cdist(day_mix, night_mix)
    return likeness.topk(min(_SIMILAR_NIGHTS, len(nights))).indices


def _under_plain_sky(ground: Tensor, sky: Tensor, palette: Palette) -> Tensor:
    """Real and relit pictures get the same plain sky, so that the critic looks at the ground alone."""
    depth = torch.linspace(0, 1.5, sky.shape[2]).clamp(max=1)[:, None]
    return ground.lerp(palette.zenith.lerp(palette.horizon, depth), sky)


def relit(view: View, lights: Tensor, light: TownLight, palette: Palette) -> Tensor:
    """The editor's renderer, cut down to what a town after dark needs."""
    brightness = brightness_of(view.surface)
    gain = (light.shade.square() + light.lamp.square()).sqrt() * contrast_gain(brightness, light.tone)
    ground = brightness.lerp(view.surface, LAMPLIT_SATURATION) * gain
    emitted = light.points + lights
    near = F.avg_pool2d(F.avg_pool2d(emitted, 2), 3, 1, 1)
    far = F.avg_pool2d(F.avg_pool2d(near, 4), 3, 1, 1)
    glow = F.interpolate(
        near + F.interpolate(far, scale_factor=4, mode="bilinear"), scale_factor=2, mode="bilinear"
    )
    ground = ground * (1 - view.lit.clamp(max=1)) + emitted
    return shoulder(_under_plain_sky(ground, view.sky, palette) + 0.2 * glow)


def _palette_loss(image: Tensor, sky: Tensor, wanted: Palette) -> Tensor:
    got = measure_palette(image, sky)
    return (
        F.l1_loss(got.ground, wanted.ground)
        + 0.7 * F.l1_loss(got.shade, wanted.shade)
        + 0.25 * F.l1_loss(got.highlights, wanted.highlights)
    )


def _ground_colours(image: Tensor, sky: Tensor) -> Tensor:
    """[B, 2, samples, 3]: colours drawn from the ground, of single pixels and of whole patches of light."""

    def drawn(side: int) -> Tensor:
        weights = (1 - F.avg_pool2d(sky, side)).flatten(1) ** 4 + 1e-6
        places = torch.multinomial(weights, _COLOUR_SAMPLES, replacement=True)
        return F.avg_pool2d(image, side).flatten(2).mT.take_along_dim(places[..., None], dim=1)

    return torch.stack([drawn(2), drawn(8)], dim=1)


def _spread_loss(colours: Tensor, wanted: Tensor) -> Tensor:
    """The sliced Wasserstein distance. A real night is mostly dark, with a few vivid pools of light.

    The palette is met as well by one even floodlight, and that is where the critic alone leaves it.
    """
    directions = torch.randn(3, 8)
    directions = F.normalize(directions - 0.6 * directions.mean(dim=0), dim=0)  # more of hue, less of grey
    return F.l1_loss((colours @ directions).sort(dim=2).values, (wanted @ directions).sort(dim=2).values)


def _stray_light_loss(view: View, light: TownLight) -> Tensor:
    """Plants, land, people and skylines do not shine. They are seldom floodlit, and nothing burns out."""
    unlit = view.regions[:, [REGIONS.index(name) for name in ("plant", "land", "person")]].sum(
        1, keepdim=True
    )
    points, lamp = brightness_of(light.points), brightness_of(light.lamp)
    rim = F.avg_pool2d(view.sky, 5, 1, 2) * (1 - view.sky)
    on_unlit = F.avg_pool2d(3 * points + (lamp - 0.45).relu(), 8) * unlit
    far = view.regions[:, REGIONS.index("town"), None]
    burnt = (F.avg_pool2d(lamp, 8) - 1.1 - far).relu()
    return on_unlit.mean() + 0.6 * burnt.mean() + 25 * (rim * points).mean()


def _halo_loss(view: View, light: TownLight) -> Tensor:
    """On a bare wall or road, light changes slowly. Otherwise whatever stands there wears a halo."""
    level = F.avg_pool2d((light.shade.square() + light.lamp.square()).log() / 2, 4)
    bend = (level - F.avg_pool2d(level, 7, 1, 3, count_include_pad=False)).abs()
    tones = F.avg_pool2d(brightness_of(view.surface), 2)
    texture = F.max_pool2d(tones, 2) + F.max_pool2d(-tones, 2)
    return (bend * (-texture / 0.06).exp() * (1 - F.avg_pool2d(view.sky, 4))).mean()


def _colours(palette: Palette) -> Tensor:
    return torch.cat([palette.ground, palette.highlights - 0.4, palette.shade], dim=1)


def train_relighter(
    days: Sequence[Town], nights: Sequence[Town], steps: int, checkpoint: Path, on_step: Callable[[int], None]
) -> Relighter:
    """Carries on from `checkpoint` if it exists. Gives the running average of the weights."""
    torch.manual_seed(0)
    textures, similar = Textures(), _similar_nights(days, nights)

    @functools.cache
    @torch.no_grad()
    def real(night: int, close: bool, variant: int) -> _Night:
        crop = random_crop(nights[night], close, np.random.default_rng([night, close, variant]))
        palette = measure_palette(crop.image, crop.view.sky)
        image = _under_plain_sky(crop.image, crop.view.sky, palette)
        # As for the relit pictures, or the critic would tell them apart by the rounding.
        with quick_precision(_CPU):
            states = [state.half() for state in textures(image)]
        return states, crop.view.regions, palette, _ground_colours(image, crop.view.sky)

    def stacked(chosen: Sequence[tuple[int, bool, int]]) -> _Night:
        states, regions, palettes, colours = zip(*(real(*choice) for choice in chosen), strict=True)
        joined = [torch.cat(level).float() for level in zip(*states, strict=True)]
        return joined, torch.cat(regions), each(_join, *palettes), torch.cat(colours)

    network, critic = Relighter(), Critic(stacked([(n, False, 0) for n in range(min(32, len(nights)))])[0])
    average = copy.deepcopy(network).requires_grad_(False)
    for module in (network, critic):
        module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    network_adam = torch.optim.Adam(network.parameters(), betas=(0.0, 0.99), fused=True)
    critic_adam = torch.optim.Adam(critic.parameters(), betas=(0.0, 0.99), fused=True)
    kept: dict[str, torch.nn.Module | torch.optim.Optimizer] = {
        "network": network,
        "average": average,
        "critic": critic,
        "network_adam": network_adam,
        "critic_adam": critic_adam,
    }
    done = 0
    if checkpoint.exists():
        stored = torch.load(checkpoint, weights_only=True)
        for name, part in kept.items():
            part.load_state_dict(stored[name])
        done = stored["steps"]

    for step in range(done + 1, steps + 1):
        for adam, rate in ((network_adam, _RATE), (critic_adam, 2 * _RATE)):
            adam.param_groups[0]["lr"] = rate * min(1, 0.15 + 2 * (1 - step / steps))
        random = np.random.default_rng(step)
        picks = [
            (int(day), n < _CLOSE_CROPS) for n, day in enumerate(random.integers(len(days), size=_BATCH))
        ]
        crops = [random_crop(days[day], close, random) for day, close in picks]
        view, lights = each(_join, *(crop.view for crop in crops)), torch.cat([crop.lights for crop in crops])
        real_textures, real_regions, palette, colours = stacked(
            [
                (int(random.choice(similar[day])), close, int(random.integers(_CROPS_PER_NIGHT)))
                for day, close in picks
            ]
        )

        with quick_precision(_CPU):
            light = each(Tensor.float, network(view, palette))
        image = relit(view, lights, light, palette)
        with quick_precision(_CPU), torch.nn.utils.parametrize.cached():
            fake_scores = critic(textures(image), view.regions, _colours(palette))
            real_scores = critic(real_textures, real_regions, _colours(palette))
        hinges = [(1 + scores).relu().mean() for scores in fake_scores]
        critic_loss = torch.stack(hinges + [(1 - scores).relu().mean() for scores in real_scores]).sum() / 4
        network_loss = (
            -torch.stack([scores.mean() for scores in fake_scores]).mean()
            + 3 * _palette_loss(image, view.sky, palette)
            + 12 * _spread_loss(_ground_colours(image, view.sky), colours)
            + 2 * _stray_light_loss(view, light)
            + 12 * _halo_loss(view, light)
        )
        network_adam.zero_grad()
        critic_adam.zero_grad()
        critic_loss.backward(inputs=list(critic.parameters()), retain_graph=True)
        network_loss.backward(inputs=list(network.parameters()))
        critic_adam.step()
        network_adam.step()
        for mean, weights in zip(average.parameters(), network.parameters(), strict=True):
            mean.lerp_(weights.detach(), max(0.004, 4 / (step + 3)))
        if step % _SAVE_EVERY == 0 or step == steps:
            with atomic_path(checkpoint, force=True) as temporary:
                torch.save(
                    {"steps": step} | {name: part.state_dict() for name, part in kept.items()}, temporary
                )
        on_step(step)
    return average


def rebuild_relighter(
    data: Path, output: Path, cache: Path, steps: int, on_progress: Callable[[int, int], None], *, force: bool
) -> None:
    dino = load_dino(_CPU, half=True)
    towns = [photo for photo in labelled_photos(data) if photo.setting == "town"]
    days = [read_town(photo.path, dino, cache, by_day=True) for photo in towns if photo.light == "day"]
    nights = [read_town(p.path, dino, cache, by_day=False) for p in towns if p.light in ("dusk", "night")]
    if not days or not nights:
        raise TiclError(f"{data} needs photos of towns both by day and after dark")
    checkpoint = cache / f"relighter-{short_hash([file_sha256(photo.path) for photo in towns])}.pt"
    network = train_relighter(days, nights, steps, checkpoint, lambda step: on_progress(step, steps))
    save_tensors(network.state_dict(), output, force=force)
    checkpoint.unlink()
