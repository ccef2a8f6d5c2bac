"""A drawn street, whose regions and parts are known exactly."""

import numpy as np
import torch
import torch.nn.functional as F

from ticl.generators.relight.analysis import analyse
from ticl.generators.relight.generator import LitScene
from ticl.generators.relight.look import LIMITS, look_between
from ticl.generators.relight.night_lights import Switches
from ticl.generators.relight.parts import PARTS
from ticl.generators.relight.regions import REGIONS, Reading
from ticl.generators.relight.setting import Setting
from ticl.sun import Light

SIZE, NOON = (480, 720), Light.at(12)
TOWN, ROOM = Setting(indoors=0, town=1), Setting(indoors=1, town=0)
SKY, WALL = np.s_[..., 10:90, 20:700], np.s_[..., 160:330, 200:520]
BARE_WALL = np.s_[..., 300:325, 330:400]
WINDOWS = [np.s_[..., y : y + 24, x : x + 14] for y in (170, 215, 260) for x in range(215, 480, 45)]
BIG_WINDOW, MULLION = np.s_[..., 220:280, 470:512], np.s_[..., 220:280, 489:492]
MAST, LANTERN = np.s_[..., 150:300, 600:602], np.s_[..., 300:312, 240:248]
CAR, BRAKE_LIGHT = np.s_[..., 370:420, 100:200], np.s_[..., 385:393, 108:120]
LANE, SNOW, ROAD = np.s_[..., 400:470, 400:406], np.s_[..., 400:470, 560:680], np.s_[..., 400:470, 420:520]
SHADOW = np.s_[..., 420:465, 240:340]


def street(scale=1, sky=(0.55, 0.72, 0.95), built=True):
    """The picture, with what the networks would find in it."""
    picture, parts = torch.empty(1, 3, *SIZE), torch.zeros(1, len(PARTS), *SIZE)
    regions = torch.zeros(SIZE, dtype=torch.long)
    country = [("sky", None, np.s_[...], sky), ("land", None, np.s_[..., 300:, :], (0.4, 0.4, 0.38))]
    town = [
        ("street", None, np.s_[..., 300:, :], (0.4, 0.4, 0.38)),
        ("street", None, LANE, (0.9, 0.9, 0.9)),
        ("street", None, SHADOW, (0.17, 0.17, 0.19)),
        ("land", None, SNOW, (0.9, 0.9, 0.93)),
        ("facade", None, WALL, (0.7, 0.6, 0.45)),
        ("thing", None, MAST, (0.1, 0.1, 0.1)),
        ("thing", "vehicle", CAR, (0.2, 0.22, 0.25)),
        ("thing", "taillight", BRAKE_LIGHT, (0.95, 0.12, 0.1)),
        ("facade", "lantern", LANTERN, (0.6, 0.6, 0.6)),
        *(("window", "window", window, (0.15, 0.15, 0.18)) for window in [*WINDOWS, BIG_WINDOW]),
        ("window", "window", MULLION, (0.85, 0.85, 0.85)),
    ]
    for region, part, place, colour in country + town * built:
        picture[place], regions[place] = torch.tensor(colour)[:, None, None], REGIONS.index(region)
        if part:
            parts[:, PARTS.index(part)][place] = 1
    shares = F.one_hot(regions, len(REGIONS)).movedim(-1, 0).float()
    reading = Reading(
        shares=F.avg_pool2d(shares, 24).numpy(),
        sky=F.avg_pool2d(shares[:1], 2)[0].numpy(),
        patches=torch.zeros(1, 384, 20, 30),
        summary=torch.zeros(384),
    )
    return F.interpolate(picture, scale_factor=scale, mode="bilinear"), reading, parts


def scene_of(drawing=None, setting=TOWN, **switches):
    return analyse(*(drawing or street()), setting, Switches(**switches))


def paint(scene, hours, source=NOON, parameters=None, picture=None, style=None):
    picture = scene.image if picture is None else picture
    parameters = torch.zeros(1, len(LIMITS)) if parameters is None else parameters
    lit = LitScene(scene, look_between(source, Light.at(hours), style), torch.device("cpu"))
    return lit.painter(parameters, picture.shape[2:], 0)(picture, 0)


def lit_windows(image):
    return [float(image[window].mean()) > 0.2 for window in WINDOWS]
