"""Works out the light on a scene's sky and ground under one look.

Values are gamma-encoded. A gain there is a gain in linear light too, and lights are summed as squares, which
is close to linear.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.generators.relight.daylight import VEIL_REMOVED
from ticl.generators.relight.look import Look
from ticl.generators.relight.relighter import TownLight
from ticl.generators.relight.scene import Details, Fields
from ticl.generators.relight.shading import GroundLight, Lighting, SkyLight, WindowLight
from ticl.generators.relight.tones import LAMPLIT_SATURATION, TYPICAL_GROUND, brightness_of

# From afar, white offices and floodlights outshine the warm lamps.
_NEAR_LAMPS, _FAR_LAMPS = (1.05, 0.97, 0.92), (0.88, 0.99, 1.07)
_BRIGHTEST_DUSK = (0.4, 0.44, 0.58)
_STREET_SKY = (1.45, 1.2, 1.1)
_TOWN_CLOUD = (1.9, 1.65, 1.7)  # clouds catch the lamps from below


def _scaled(grey: Tensor, colour: tuple[float, float, float]) -> Tensor:
    return torch.cat([grey * gain for gain in colour], dim=1)


def _sky(look: Look, fields: Fields) -> tuple[Tensor, Tensor]:
    """The colours of clear sky and of lit cloud."""
    # At night the horizon is no bright seam.
    altitude = _in_sum(fields.altitude, 0.07 * look.stars)
    low, high = (-altitude / 0.24).exp(), (altitude / 0.72).square().tanh()
    across = torch.linspace(0, 1, low.shape[3], device=low.device)
    sun_at = torch.where(look.sun_at < 0, fields.sun_at, look.sun_at)
    glow = look.sun_glow * (-((across - sun_at) / 0.4).square() - altitude / (0.36 - 0.08 * look.stars)).exp()
    clear = look.midsky.lerp(look.zenith, high).lerp(look.horizon, low) + glow
    clear = clear.lerp(brightness_of(clear), 0.25 * fields.overcast * look.stars)
    cloud = look.cloud.lerp(clear, 0.3 * high) + glow
    cloud = cloud + look.stars * (0.3 * low * look.horizon - 0.4 * glow)  # the moon lights low cloud too
    # A town's own light drowns the night's.
    drowned = fields.urban * look.lamps * (2 * look.stars).clamp(max=1)
    town = look.town.zenith.lerp(look.town.horizon, (-fields.altitude / 0.45).exp()) + 0.25 * glow
    # A camera in a car takes its white from the street lamps' haze.
    town = town.lerp(_scaled(brightness_of(town), _STREET_SKY), 0.8 * fields.driving * look.added_stars)
    town_cloud = _scaled(brightness_of(town + look.town.horizon) / 2, _TOWN_CLOUD)
    town_cloud = town_cloud.lerp(town, 0.8 * fields.distant)  # and are lost in its haze
    lens = look.camera * _vignette(look, fields) * (1 - 0.45 * fields.driving * look.added_stars)
    return clear.lerp(town, drowned) * lens, cloud.lerp(town_cloud, drowned) * lens


def _in_sum(first: Tensor, second: Tensor) -> Tensor:
    return torch.addcmul(first * first + 1e-8, second, second).sqrt()


def _town_gain(town: TownLight, look: Look, fields: Fields) -> Tensor:
    """From afar a camera is exposed for a town's glow. From within, it is exposed for the lit windows."""
    lamp = town.lamp * look.lamp_gain * fields.lamp_exposure
    colour = [near + (far - near) * fields.distant for near, far in zip(_NEAR_LAMPS, _FAR_LAMPS, strict=True)]
    lamp = lamp * torch.cat(colour, dim=1)
    ceiling = 0.95 + 0.3 * fields.distant - 0.35 * fields.driving
    lamp = lamp * 1.12 / (1 + (brightness_of(lamp) / ceiling).square()).sqrt()
    shade = town.shade * (look.shade_gain * (0.62 + 0.3 * fields.distant * look.stars))
    on_a_tripod = 1 + 0.22 * (1 - fields.distant) * (1 - fields.driving) * look.stars
    return _in_sum(shade, look.lamp_strength * lamp) * fields.balance * on_a_tripod


def _skylight(look: Look, fields: Fields, even: Tensor, sky: Tensor) -> Tensor:
    """The gain from the sun, the sky or the moon. `even` takes the source's own light out."""
    ambient = 1 - 0.5 * fields.urban * look.stars * look.added_lamps  # beside lamps the moon hardly counts
    ambient = ambient * (1 - 0.8 * fields.indoors * look.lamps * (1 - fields.outside))
    # A listing fills in its garden with light, but open country that bright would look like day.
    excess = (1 - _scaled(torch.ones_like(look.stars), _BRIGHTEST_DUSK) / look.ambient).clamp(min=0)
    ambient = ambient * (1 - excess * (1 - fields.urban) * (2 * look.added_lamps).clamp(max=1))
    # Ripples blur the reflection, so water is never as vivid as the sky above it.
    reflected = sky.lerp(sky.mean(dim=(2, 3), keepdim=True), 0.3 + 0.25 * look.stars)
    reflected = reflected * (fields.water_gain * (1 + (0.5 - 0.25 * fields.urban) * look.stars))
    mirrored = (
        fields.water * look.twilight * (1 - 0.4 * look.stars * (1 - fields.urban))
    )  # the rest is moonlit
    gain = (look.ambient * ambient * even).lerp(reflected, mirrored)
    beyond_glass = (0.9 - 0.35 * look.stars) * even * look.midsky.lerp(look.horizon, 0.4)
    return gain.lerp(beyond_glass, 0.6 * fields.outside * look.lamps)


def _ground_light(look: Look, fields: Fields, town: TownLight, sky: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The gain on black, how much it rises from there to white, and the saturation."""
    balance = ((brightness_of(fields.ground_colour) + 0.01) / (fields.ground_colour + 0.01)).clamp(0.6, 1.6)
    unshadow, lens = (fields.unshadow * look.added_lamps).exp(), look.camera * _vignette(look, fields)
    flattened = (-look.flatten * fields.relief).exp().clamp(max=1.25)
    even = _exposure(look, fields) * balance**look.cast * flattened * unshadow

    lamplit, prepared = fields.reach * look.added_lamps, fields.evening_gain * unshadow
    nearby = _switched_on(look, fields) * look.lamp_strength * fields.lamplight
    nearby = nearby * prepared.lerp(even * (1.6 - 0.25 * look.stars), fields.indoors)
    gain = _skylight(look, fields, even, sky / lens).lerp(_town_gain(town, look, fields) * prepared, lamplit)
    gain = _in_sum(gain, nearby)
    lamp_share = torch.maximum(lamplit, (nearby[:, 1:2] / gain[:, 1:2]).square().clamp(max=1))
    # A photographer would keep people visible.
    gain = (
        gain
        * (1 + (0.6 * fields.people * (1 - 0.8 * lamplit) - 0.5 * fields.treetops) * look.added_lamps)
        * lens
    )

    # Under the moon, the colour of sand or of a meadow that fills the picture fades most.
    vivid = (balance.amax(dim=1, keepdim=True) - 1.15).clamp(min=0) * look.stars
    saturation = (look.saturation * (1 - vivid)).lerp(LAMPLIT_SATURATION + 0.5 * fields.distant, lamp_share)
    saturation = saturation * (1 - 0.85 * fields.water * look.twilight)
    saturation = saturation * (-3 * fields.flare * look.added_lamps).exp()
    # Round a lone building it is dark, and the contrast of a town would burn out whatever is white.
    tone = look.tone.lerp(town.tone * (0.25 + 0.75 * torch.maximum(fields.urban, fields.distant)), lamplit)

    return gain * (1 - tone / 2), gain * tone * (1 + (prepared - 1) * lamplit), saturation


def _vignette(look: Look, fields: Fields) -> Tensor:
    return 1 + (fields.vignette - 1) * look.added_lamps * (0.4 + 0.6 * look.stars)


def _black(look: Look, fields: Fields) -> Tensor:
    return VEIL_REMOVED * fields.veil * look.twilight  # daytime haze goes with the sun


def _exposure(look: Look, fields: Fields) -> Tensor:
    level = brightness_of(fields.ground_colour) + 0.01 - _black(look, fields)
    return ((TYPICAL_GROUND / level) ** 0.9).clamp(
        look.floor, look.lift + 0.6 * look.added_lamps
    ) ** look.twilight


def _switched_on(look: Look, fields: Fields) -> Tensor:
    """Rooms are lit long before streets are."""
    return torch.maximum(look.added_lamps, 0.8 * fields.indoors * look.dimming)


def light(look: Look, fields: Fields, details: Details, town: TownLight) -> Lighting:
    """`town` is the relighter's answer to `look.town`, at the size of `fields`."""

    def sharp(values: Tensor) -> Tensor:
        size = details.kept.shape[2:]
        return values if values.shape[2:] == size else F.interpolate(values, size, mode="bilinear")

    clear, cloud = _sky(look, fields)
    gain, slope, saturation = _ground_light(look, fields, town, clear)
    clear = clear * fields.sky_hue
    switched_on = _switched_on(look, fields)
    windows_on = (1.4 * look.added_lamps).clamp(max=1)  # indoors it gets dark sooner
    own = torch.maximum(
        sharp(fields.own_lights) * look.kept_lamps, details.kept * (look.twilight * look.lamps)
    )
    haze = look.added_lamps * look.haze * sharp(fields.air)
    # What lifts a dark photo must not lift its few bright patches too.
    exposure = _exposure(look, fields)
    moonlit = look.lamps * (1 - look.floor) * (1 - fields.urban)
    rolloff = torch.maximum(exposure * look.ambient[:, 1:2] - 1, 0.45 * moonlit * (exposure - 1.15))
    # Close up, what is brightest was in the sun, and no lamp would pick it out again.
    rolloff = torch.maximum(
        rolloff,
        (0.6 - 0.35 * fields.driving) * fields.urban * (1 - fields.distant) * look.added_lamps * look.stars,
    )
    return Lighting(
        ground=GroundLight(
            gain=gain,
            slope=slope,
            saturation=saturation,
            black=_black(look, fields),
            rolloff=rolloff.clamp(min=0),
            toe=0.07 * fields.urban * look.added_lamps * look.stars,
            kept=own,
            dimmed=0.5 * look.added_lamps * details.dark_glass,
        ),
        sky=SkyLight(clear=clear, cloud=cloud.lerp(clear, fields.not_cloud), twilight=look.twilight),
        windows=WindowLight(
            light=windows_on
            * (1 - 0.12 * fields.driving)
            * look.windows
            * look.camera.sqrt()
            * details.window_light,
            share=windows_on * details.window_share,
            glass=details.glass,
            slope=details.glass_slope,
            tone=details.glass_tone,
        ),
        emitted=torch.addcmul(haze, switched_on * look.sparkle, details.emitted),
        knee=0.999 - 0.3 * switched_on,
        amount=look.amount,
    )
