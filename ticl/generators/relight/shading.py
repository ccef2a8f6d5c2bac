"""The renderer: split pixels into sky and ground, work out the light on each, and put them together.

It works on gamma-encoded values. A gain there is a gain in linear light too, and lights are summed as
squares, which is close to linear. Edges that were mixed in either space come apart without a bright rim.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from ticl.generators.relight.filters import LUMA
from ticl.generators.relight.look import Look
from ticl.generators.relight.scene import CLOUD_CHANNELS, Cut, Fields

_TYPICAL_GROUND = 0.42


@dataclass(frozen=True)
class Layers:
    image: Tensor
    sky: Tensor  # share of each pixel
    ground: Tensor  # with the old sky's colour taken out
    cloud: Tensor  # 0..1 where the sky is brighter than clear sky
    gloom: Tensor  # 0..1 where it is darker: storm clouds, birds, wires


@dataclass(frozen=True)
class Lighting:
    gain: Tensor
    saturation: Tensor
    sky: Tensor
    cloud: Tensor
    lights: Tensor
    black: Tensor
    tone: Tensor
    rolloff: Tensor
    twilight: Tensor
    amount: Tensor


def _mix(image: Tensor, weights: tuple[float, float, float] = LUMA) -> Tensor:
    red, green, blue = image.split(1, dim=1)
    return (red * weights[0]).add_(green, alpha=weights[1]).add_(blue, alpha=weights[2])


def separate(image: Tensor, cut: Cut) -> Layers:
    sky = (cut.slope * image).sum(dim=1, keepdim=True).add_(cut.offset).clamp_(0, 1)
    ground = torch.addcmul(image, sky, cut.spill, value=-1).clamp_(0, 1)
    unmixed = _mix(image, CLOUD_CHANNELS).addcmul_(1 - sky, _mix(cut.spill, CLOUD_CHANNELS))
    above = unmixed.sub_(cut.clear).mul_(sky)
    cloud = 1 - (above * -2.2).clamp_(max=0).exp_()
    return Layers(image, sky, ground, cloud, above.div_(cut.clear + 0.15).clamp_(-0.9, 0).neg_())


def _sky(look: Look, fields: Fields) -> tuple[Tensor, Tensor]:
    """The colours of clear sky and of lit cloud."""
    low, high = (-fields.altitude / 0.24).exp(), (fields.altitude / 0.72).square().tanh()
    glow = look.sun_glow * fields.sunward
    clear = look.midsky.lerp(look.zenith, high).lerp(look.horizon, low) + glow
    cloud = look.cloud.lerp(clear, 0.3 * high) + glow
    # A town drowns the night's faint blue in its own light.
    drowned = 0.85 * fields.urban * look.stars
    city = look.city_sky * (0.55 + 1.4 * (-fields.altitude / 0.5).exp())
    return clear.lerp(city, drowned), cloud.lerp(1.5 * city, drowned)


def light(look: Look, fields: Fields) -> Lighting:
    level = _mix(fields.ground_colour) + 0.01
    # Daytime haze goes with the sun, except where street lamps light it again.
    black = 0.55 * fields.veil * look.twilight * (1 - fields.urban * look.lamps)
    balance = (level / (fields.ground_colour + 0.01)).clamp(0.6, 1.6) ** look.cast
    exposure = ((_TYPICAL_GROUND / (level - black)) ** 0.9).clamp(look.floor, look.lift) ** look.twilight
    even = exposure * balance * (-look.flatten * fields.relief).exp().clamp(max=1.25)
    sky, cloud = _sky(look, fields)

    # A camera exposes a town for its lamps, which leaves the unlit parts darker than open country.
    ambient = look.ambient.lerp(0.5 * _mix(look.ambient), 0.8 * fields.urban * look.stars)
    mirror = fields.mirror * look.twilight
    # Ripples blur the reflection, so water is never as vivid as the sky above it.
    natural = (ambient * even).lerp(
        sky.lerp(sky.mean(dim=(2, 3), keepdim=True), 0.3) * fields.mirror_gain, mirror
    )
    # Rooms are lit long before streets are.
    switched_on = torch.maximum(look.added_lamps, 0.8 * fields.indoors * look.dimming)
    lamp = switched_on * look.lamp_colour * fields.lamplight * even
    gain = (natural.square() + lamp.square() + 1e-8).sqrt()
    own = fields.own_lights * look.kept_lamps
    lamp_share = (lamp[:, 1:2] / gain[:, 1:2]).square()
    saturation = look.saturation * (1 - 0.85 * mirror)
    saturation = saturation + (0.85 - saturation) * torch.maximum(lamp_share, own)
    return Lighting(
        gain=gain + (1 - gain) * own,
        saturation=saturation,
        sky=sky,
        cloud=cloud,
        lights=look.windows * fields.lights + look.bloom * fields.glow,
        black=black,
        tone=look.tone - 0.55 * fields.urban * look.stars,  # lamplight is flatter than moonlight
        rolloff=(exposure * look.ambient[:, 1:2] - 1).clamp(min=0),
        twilight=look.twilight,
        amount=look.amount,
    )


def compose(layers: Layers, lighting: Lighting) -> Tensor:
    brightness = _mix(layers.ground)
    tone = torch.addcmul(1 - lighting.tone / 2, lighting.tone, brightness) / (
        1 + lighting.rolloff * brightness
    )
    ground = (brightness.lerp(layers.ground, lighting.saturation) - lighting.black) * lighting.gain * tone
    sky = lighting.sky.lerp(lighting.cloud, layers.cloud) * (1 - layers.gloom)
    relit = ground.lerp(layers.image.lerp(sky, lighting.twilight), layers.sky)
    relit = torch.addcmul(relit, lighting.lights, (1 - relit).clamp(min=0))
    return layers.image.lerp(relit.clamp(0, 1), lighting.amount)
