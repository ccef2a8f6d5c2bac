"""The renderer: split pixels into sky and ground, work out the light on each, and put them together.

It works on gamma-encoded values. A gain there is a gain in linear light too, and lights are summed as
squares, which is close to linear. Edges that were mixed in either space come apart without a bright rim.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from ticl.generators.relight.daylight import VEIL_REMOVED
from ticl.generators.relight.look import Look
from ticl.generators.relight.relighter import TownLight
from ticl.generators.relight.scene import Cut, Fields
from ticl.generators.relight.sky_shape import CLOUD_CHANNELS
from ticl.generators.relight.tones import LAMPLIT_SATURATION, TYPICAL_GROUND, brightness_of, shoulder

# From afar, white offices and floodlights outshine the warm lamps.
_NEAR_LAMPS, _FAR_LAMPS = (1.05, 0.97, 0.92), (0.88, 1.0, 1.15)
_TOWN_CLOUD = (1.9, 1.65, 1.7)  # clouds catch the lamps from below


@dataclass(frozen=True)
class Layers:
    image: Tensor
    sky: Tensor  # share of each pixel
    ground: Tensor  # with the old sky's colour taken out
    cloud: Tensor  # 0..1 where the sky is brighter than clear sky
    gloom: Tensor  # 0..1 where it is darker: storm clouds, birds, wires


@dataclass(frozen=True)
class Lighting:
    gain: Tensor  # on black ground
    gain_slope: Tensor  # what it rises by from there to white
    saturation: Tensor
    black: Tensor
    rolloff: Tensor
    sky: Tensor
    cloud: Tensor
    window_light: Tensor
    window_share: Tensor
    window_glass: Tensor
    window_frames: Tensor
    emitted: Tensor
    knee: Tensor  # where highlights begin to roll off
    twilight: Tensor
    amount: Tensor


def separate(image: Tensor, cut: Cut) -> Layers:
    sky = (cut.slope * image).sum(dim=1, keepdim=True).add_(cut.offset).clamp_(0, 1)
    ground = torch.addcmul(image, sky, cut.spill, value=-1).clamp_(0, 1)
    unmixed = brightness_of(image, CLOUD_CHANNELS).addcmul_(1 - sky, brightness_of(cut.spill, CLOUD_CHANNELS))
    above = unmixed.sub_(cut.clear).mul_(sky)
    cloud = 1 - (above * -2.2).clamp_(max=0).exp_()
    return Layers(image, sky, ground, cloud, above.div_(cut.clear + 0.15).clamp_(-0.9, 0).neg_())


def _sky(look: Look, fields: Fields) -> tuple[Tensor, Tensor]:
    """The colours of clear sky and of lit cloud."""
    low, high = (-fields.altitude / 0.24).exp(), (fields.altitude / 0.72).square().tanh()
    across = torch.linspace(0, 1, low.shape[3], device=low.device)
    sun_at = torch.where(look.sun_at < 0, fields.sun_at, look.sun_at)
    glow = look.sun_glow * (-((across - sun_at) / 0.4).square() - fields.altitude / 0.36).exp()
    clear = look.midsky.lerp(look.zenith, high).lerp(look.horizon, low) + glow
    cloud = look.cloud.lerp(clear, 0.3 * high) + glow
    # A town's own light drowns the night's.
    drowned = fields.urban * look.lamps * (2 * look.stars).clamp(max=1)
    town = look.town.zenith.lerp(look.town.horizon, (-fields.altitude / 0.45).exp()) + 0.25 * glow
    town_cloud = torch.cat(
        [brightness_of(town + look.town.horizon) / 2 * gain for gain in _TOWN_CLOUD], dim=1
    )
    town_cloud = town_cloud.lerp(town, 0.7 * fields.distant)  # and are lost in its haze
    lens = look.camera * fields.vignette**look.added_lamps
    return clear.lerp(town, drowned) * lens, cloud.lerp(town_cloud, drowned) * lens


def _in_sum(*gains: Tensor) -> Tensor:
    return (torch.stack(torch.broadcast_tensors(*gains)).square().sum(dim=0) + 1e-8).sqrt()


def _town_gain(town: TownLight, look: Look, fields: Fields) -> Tensor:
    """From afar a camera is exposed for a town's glow. From within, it is exposed for the lit windows."""
    lamp = town.lamp * fields.lamp_exposure
    colour = [near + (far - near) * fields.distant for near, far in zip(_NEAR_LAMPS, _FAR_LAMPS, strict=True)]
    lamp = lamp * torch.cat(colour, dim=1)
    ceiling = 0.95 + 0.3 * fields.distant
    lamp = lamp * 1.1 / (1 + (brightness_of(lamp) / ceiling).square()).sqrt()
    return (
        _in_sum(town.shade * (0.62 + 0.6 * fields.distant * look.stars), look.lamp_strength * lamp)
        * fields.balance
    )


def light(look: Look, fields: Fields, town: TownLight) -> Lighting:
    """`town` is the relighter's answer to `look.town`, at the size of `fields`."""
    level = brightness_of(fields.ground_colour) + 0.01
    black = VEIL_REMOVED * fields.veil * look.twilight  # daytime haze goes with the sun
    balance = (level / (fields.ground_colour + 0.01)).clamp(0.6, 1.6) ** look.cast
    exposure = ((TYPICAL_GROUND / (level - black)) ** 0.9).clamp(
        look.floor, look.lift + 0.6 * look.added_lamps
    ) ** look.twilight
    unshadow = fields.unshadow**look.added_lamps
    even = exposure * balance * unshadow * (-look.flatten * fields.relief).exp().clamp(max=1.25)
    sky, cloud = _sky(look, fields)

    mirror = fields.mirror * look.twilight
    # Ripples blur the reflection, so water is never as vivid as the sky above it.
    reflected = sky.lerp(sky.mean(dim=(2, 3), keepdim=True), 0.3) * fields.mirror_gain
    # Beside lamps the moon hardly counts. People are kept visible, as a photographer would keep them.
    ambient = look.ambient * (1 + (0.7 * fields.people - 0.5 * fields.urban * look.stars) * look.added_lamps)
    ambient = ambient * (1 - 0.8 * fields.indoors * look.lamps * (1 - fields.dark_glass))
    natural = (ambient * even).lerp(reflected / (look.camera * fields.vignette**look.added_lamps), mirror)

    # Rooms are lit long before streets are.
    switched_on = torch.maximum(look.added_lamps, 0.8 * fields.indoors * look.dimming)
    lamplit, prepared = fields.reach * look.added_lamps, fields.evening_gain * unshadow
    mirror = mirror * (1 - lamplit)
    nearby = switched_on * look.lamp_strength * fields.lamplight * prepared.lerp(even, fields.indoors)
    gain = _in_sum(natural.lerp(_town_gain(town, look, fields) * prepared, lamplit), nearby)
    gain = gain * (1 - 0.55 * fields.treetops * look.added_lamps) * fields.vignette**look.added_lamps
    gain = gain * (1 - 0.5 * fields.dark_glass * look.added_lamps)
    gain = gain * look.camera
    tone = look.tone.lerp(town.tone, lamplit)
    slope = tone * (1 + (prepared - 1) * lamplit)

    own = torch.maximum(fields.own_lights * look.kept_lamps, fields.kept * look.twilight * look.lamps)
    lamp_share = torch.maximum(lamplit, (nearby[:, 1:2] / gain[:, 1:2]).square().clamp(max=1))
    saturation = look.saturation * (1 - 0.85 * mirror)
    saturation = saturation + (LAMPLIT_SATURATION + 0.25 * fields.distant - saturation) * lamp_share
    windows_on = (1.4 * look.added_lamps).clamp(max=1)  # indoors it gets dark sooner
    return Lighting(
        gain=torch.lerp(gain * (1 - tone / 2), torch.ones_like(gain), own),
        gain_slope=gain * slope * (1 - own),
        saturation=saturation + (1 - saturation) * own,
        black=black,
        rolloff=(exposure * look.ambient[:, 1:2] - 1).clamp(min=0),
        sky=sky,
        cloud=cloud,
        window_light=windows_on * look.windows * fields.window_light,
        window_share=windows_on * fields.window_share,
        window_glass=fields.window_glass,
        window_frames=fields.window_frames,
        emitted=switched_on * look.sparkle * fields.emitted + look.added_lamps * look.haze * fields.air,
        knee=0.999 - 0.3 * switched_on,
        twilight=look.twilight,
        amount=look.amount,
    )


def _through_windows(ground: Tensor, brightness: Tensor, lighting: Lighting) -> Tensor:
    """Glass lets the room's light out. Frames block it, and faint folds and slats shade it."""
    detail = brightness - lighting.window_glass
    glass = 1 - (detail * lighting.window_frames).square().clamp(max=1) * 0.85
    shading = 1 + 0.3 * (5 * detail).tanh()
    return torch.addcmul(
        ground * (1 - lighting.window_share * (0.45 + 0.55 * glass)), lighting.window_light, glass * shading
    )


def compose(layers: Layers, lighting: Lighting) -> Tensor:
    brightness = brightness_of(layers.ground)
    gain = torch.addcmul(lighting.gain, lighting.gain_slope, brightness) / (1 + lighting.rolloff * brightness)
    ground = (brightness.lerp(layers.ground, lighting.saturation) - lighting.black) * gain
    sky = lighting.sky.lerp(lighting.cloud, layers.cloud) * (1 - layers.gloom)
    relit = _through_windows(ground, brightness, lighting).lerp(
        layers.image.lerp(sky, lighting.twilight), layers.sky
    )
    relit = shoulder(relit + lighting.emitted, lighting.knee)
    return layers.image.lerp(relit.clamp(0, 1), lighting.amount)
