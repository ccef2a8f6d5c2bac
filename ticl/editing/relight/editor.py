"""The default editor: re-light the photo's own pixels, starting from the prior for the sun's height."""

import functools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.backbones.clip import Clip
from ticl.backbones.dino import Dino, load_dino
from ticl.editing.editor import Edit, Editor, OnStep, Request
from ticl.editing.guide import Guide, load_guide
from ticl.editing.objective import Weights
from ticl.editing.optimise.loop import Schedule, optimise
from ticl.editing.relight.settings import RelightSettings
from ticl.errors import TiclError
from ticl.estimation.estimate import Estimate
from ticl.generators.base import Painter
from ticl.generators.relight.generator import Relight, painter
from ticl.generators.relight.look import key_weights, look_between
from ticl.generators.relight.regions import load_region_model
from ticl.generators.relight.scene import Scene, Setting, analyse
from ticl.images.photo import Photo
from ticl.sun import Light

STEPS, LEARNING_RATE = 2, 0.45
WEIGHTS = Weights(ticl=1.0, clip=1.0, l2=0.002)

_WORKING_PIXELS, _SHORTEST_SIDE = 700_000, 64
_KEY_ELEVATIONS = (-17.0, 0.0)  # a sweep optimises night and sunset; day needs no help

_SETTINGS = {
    "indoors": ("inside a room", "inside a bedroom", "inside a restaurant", "inside a hall"),
    "town": (
        "of a street",
        "of a building",
        "of a city",
        "of a house",
        "of a town square",
        "of a harbour town",
    ),
    "country": (
        "of a landscape",
        "of a mountain",
        "of a forest",
        "of a coast",
        "of fields",
        "of rocks",
        "of a plant",
    ),
}


@functools.cache
def _setting_embeddings(clip: Clip) -> Tensor:
    texts = [f"a photo {place}." for places in _SETTINGS.values() for place in places]
    return F.normalize(clip.embed_texts(texts), dim=-1)


def read_setting(clip: Clip, features: Tensor) -> Setting:
    chances = (100 * _setting_embeddings(clip) @ F.normalize(features, dim=-1)).softmax(dim=0)
    indoors, town, _ = (
        float(part.sum()) for part in chances.split([len(places) for places in _SETTINGS.values()])
    )
    return Setting(indoors, indoors + town)


def working_picture(photo: Photo) -> Tensor:
    height, width = photo.size
    picture = torch.from_numpy(
        photo.preview(round(max(photo.size) * (_WORKING_PIXELS / (height * width)) ** 0.5))
    )
    return F.interpolate(picture, [max(side, _SHORTEST_SIDE) for side in picture.shape[2:]], mode="bilinear")


class RelightEditor(Editor):
    def __init__(self, settings: RelightSettings, guide: Guide, dino: Dino) -> None:
        self.settings, self.guide, self.dino = settings, guide, dino
        self.regions = load_region_model(guide.device)
        self.batch_size = settings.batch_size or (16 if guide.device.type == "cuda" else 1)
        self.weights = WEIGHTS.overridden_by(settings)
        steps = STEPS if settings.steps is None else settings.steps
        self.schedule = Schedule(steps, settings.learning_rate or LEARNING_RATE)

    @torch.no_grad()
    def _study(self, photos: Sequence[Photo]) -> tuple[list[Scene], list[Light], list[Estimate], Tensor]:
        pictures = [working_picture(photo) for photo in photos]
        features = self.guide.features(pictures)
        estimates = [Estimate.of(row) for row in self.guide.head.probabilities(features).cpu()]
        settings = [read_setting(self.guide.clip, row) for row in features]
        readings = (self.regions.read(picture, self.dino) for picture in pictures)
        measure = functools.partial(analyse, lights=self.settings.lights, seed=self.settings.seed)
        with ThreadPoolExecutor() as pool:  # on a GPU, this CPU work is the bottleneck
            scenes = list(pool.map(measure, pictures, readings, settings))
        # The head reads any lamp-lit room as night, but a bright one has all the way to go.
        sources = [
            Light.at(12) if setting.indoors > 0.5 and picture.mean() > 0.4 else estimate.light
            for picture, setting, estimate in zip(pictures, settings, estimates, strict=True)
        ]
        return scenes, sources, estimates, features

    def _tune(
        self,
        scenes: Sequence[Scene],
        features: Tensor,
        sources: Sequence[Light],
        targets: Sequence[Light],
        on_step: OnStep | None,
    ) -> list[Tensor]:
        """θ at the start and after each step."""
        looks = [look_between(source, target) for source, target in zip(sources, targets, strict=True)]
        generator = Relight.bind(scenes, looks, self.guide.device)
        history = [generator.start]

        def after_step(done: int, parameters: Tensor) -> None:
            history.append(parameters.clone())
            if on_step:
                on_step(done, self.schedule.steps)

        if self.schedule.steps and generator.look.amount.any():
            text_term = self.guide.directional_term(features, sources, targets)
            objective = self.guide.objective(generator, targets, self.weights, text_term)
            optimise(objective, generator.start, self.schedule, after_step)
        return history

    def edit(self, requests: Sequence[Request], on_step: OnStep | None = None) -> list[Edit]:
        photos = [request.source for request in requests if isinstance(request.source, Photo)]
        if len(photos) < len(requests):
            raise TiclError("relight edits photos; seeds need the stylegan method")
        scenes, sources, estimates, features = self._study(photos)
        seed = self.settings.seed
        history = torch.stack(self._tune(scenes, features, sources, [r.light for r in requests], on_step))
        edits = []
        for index, (request, photo, scene) in enumerate(zip(requests, photos, scenes, strict=True)):
            look, path = look_between(sources[index], request.light), history[:, index, None]
            picture = scene.image.to(self.guide.device)
            frames = [
                painter(scene, look, parameters, (picture.shape[2], picture.shape[3]), seed)(
                    picture, 0
                ).clamp(0, 1)
                for parameters in (path if request.keep_frames else path[-1:])
            ]
            paint = painter(scene, look, path[-1], photo.size, seed)
            edits.append(
                Edit(
                    source=picture,
                    result=frames[-1],
                    paint=paint,
                    hours_before=estimates[index].hours,
                    frames=frames if request.keep_frames else (),
                )
            )
        return edits

    def sweep(
        self, photo: Photo, lights: Sequence[Light], on_step: OnStep | None = None
    ) -> Iterator[Painter]:
        """One painter per light. θ is tuned at key heights of the sun and interpolated: no flicker."""
        (scene,), (source,), _, features = self._study([photo])
        keys = [Light(elevation, rising=False) for elevation in _KEY_ELEVATIONS]
        count = len(keys)
        tuned = self._tune([scene] * count, features.expand(count, -1), [source] * count, keys, on_step)[-1]
        for light in lights:
            weights = key_weights(light, (*_KEY_ELEVATIONS, 16))[:count]  # θ is 0 from 16° up
            parameters = tuned.new_tensor(weights)[None] @ tuned
            yield painter(scene, look_between(source, light), parameters, photo.size, self.settings.seed)


def load_editor(settings: RelightSettings) -> RelightEditor:
    guide = load_guide(settings)
    return RelightEditor(settings, guide, load_dino(guide.device))
