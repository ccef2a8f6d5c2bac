"""The default editor: re-light the photo's own pixels, starting from the prior for the sun's height."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import torch
from torch import Tensor

from ticl.backbones.dino import Dino
from ticl.backbones.named import DINO
from ticl.editing.editor import Edit, Editor, OnStep, Request
from ticl.editing.guide import Guide, load_guide
from ticl.editing.objective import Weights
from ticl.editing.optimise.loop import Schedule, optimise
from ticl.editing.relight.clip import relight_clip
from ticl.editing.relight.perception import Perception, colours_of, glance_at_light, perceive
from ticl.editing.relight.settings import RelightSettings
from ticl.errors import TiclError
from ticl.generators.base import Painter
from ticl.generators.relight.generator import LitScene, Relight
from ticl.generators.relight.look import LIMITS, key_weights, look_between
from ticl.generators.relight.masks import Masks
from ticl.generators.relight.night_lights import Switches
from ticl.generators.relight.scene import Scene
from ticl.images.photo import Photo
from ticl.images.video import Frame
from ticl.sun import Light

STEPS, LEARNING_RATE = 1, 0.5
# Adam's first step takes only a gradient's sign, so like photos could get opposite colours from a faint one.
EPSILON = 0.02
WEIGHTS = Weights(ticl=1.0, clip=0.0, l2=0.002, scene=1.5)

_CLIP_SIDE = 224
_KEY_ELEVATIONS = (-17.0, 0.0)  # a sweep optimises night and sunset; day needs no help


class RelightEditor(Editor):
    def __init__(self, settings: RelightSettings, guide: Guide) -> None:
        self.settings, self.guide = settings, guide
        self.batch_size = settings.batch_size or (16 if guide.device.type == "cuda" else 1)
        self.weights = WEIGHTS.overridden_by(settings)
        usual_steps = 0 if settings.follows_a_look else STEPS
        steps = usual_steps if settings.steps is None else settings.steps
        self.schedule = Schedule(steps, settings.learning_rate or LEARNING_RATE, epsilon=EPSILON)
        self.style = settings.style()
        if settings.like:
            self.style = replace(self.style, **colours_of(settings.like, guide.device))  # type: ignore[arg-type]

    def switches(self, masks: Masks | None = None) -> Switches:
        return Switches(
            lights=self.settings.lights,
            windows=self.style.windows or "some",
            seed=self.settings.seed,
            masks=masks or Masks(),
        )

    def light(self, scene: Scene, source: Light, target: Light) -> LitScene:
        return LitScene(scene, look_between(source, target, self.style), self.guide.device)

    def tune(
        self,
        scenes: Sequence[LitScene],
        sources: Sequence[Light],
        targets: Sequence[Light],
        on_step: OnStep | None,
    ) -> Tensor:
        """θ at the start and after each step, [steps + 1, B, len(LIMITS)]."""
        history = [torch.zeros(len(scenes), len(LIMITS), device=self.guide.device)]

        def after_step(done: int, parameters: Tensor) -> None:
            history.append(parameters.clone())
            if on_step:
                on_step(done, self.schedule.steps)

        if self.schedule.steps and any(scene.look.amount.any() for scene in scenes):
            text_term = None
            if self.weights.clip:
                with torch.no_grad():
                    features = torch.cat([self.guide.clip.embed_images(scene.image) for scene in scenes])
                text_term = self.guide.directional_term(features, sources, targets)
            backbone = self.guide.backbone
            side = backbone.side if isinstance(backbone, Dino) and not text_term else _CLIP_SIDE
            generator = Relight.bind(scenes, side)
            pictures = [scene.image for scene in scenes]
            objective = self.guide.objective(generator, targets, self.weights, text_term, pictures)
            optimise(objective, generator.start, self.schedule, after_step)
        return torch.stack(history)

    def edit(self, requests: Sequence[Request], on_step: OnStep | None = None) -> list[Edit]:
        photos = [request.source for request in requests if isinstance(request.source, Photo)]
        if len(photos) < len(requests):
            raise TiclError("relight edits photos; seeds need the stylegan method")
        seen, seed = perceive(photos, self.guide), self.settings.seed
        with ThreadPoolExecutor() as pool:  # on a GPU, this CPU work is the bottleneck
            spread = pool.map if len(requests) > 1 else map
            scenes = list(spread(Perception.scene, seen, [self.switches(one.masks) for one in requests]))
        sources, targets = [one.light for one in seen], [request.light for request in requests]
        lit_scenes = list(map(self.light, scenes, sources, targets))
        paths = self.tune(lit_scenes, sources, targets, on_step).split(1, dim=1)
        edits = []
        for request, photo, scene, lit, source, path in zip(
            requests, photos, scenes, lit_scenes, sources, paths, strict=True
        ):
            picture = scene.image.to(self.guide.device)
            painters = (lit.painter(step, (picture.shape[2], picture.shape[3]), seed) for step in path)
            edits.append(
                Edit(
                    source=picture,
                    paint=lit.painter(path[-1], photo.size, seed),
                    hours_before=source.hours,
                    light_before=source,
                    frames=[paint(picture, 0).clamp(0, 1) for paint in painters]
                    if request.keep_frames
                    else (),
                    masks=scene.masks,
                )
            )
        return edits

    def read_time(self, picture: Tensor) -> tuple[float, Light]:
        if self.guide.head.backbone != DINO:
            return super().read_time(picture)
        light = glance_at_light(picture, self.guide.device)
        return light.hours, light

    def sweep(
        self, photo: Photo, lights: Sequence[Light], on_step: OnStep | None = None
    ) -> Iterator[Painter]:
        """One painter per light. θ is tuned at key heights of the sun and interpolated: no flicker."""
        (seen,) = perceive([photo], self.guide)
        scene, keys = seen.scene(self.switches()), [Light(height, rising=False) for height in _KEY_ELEVATIONS]
        lit_scenes = [self.light(scene, seen.light, key) for key in keys]
        tuned = self.tune(lit_scenes, [seen.light] * len(keys), keys, on_step)[-1]
        for light in lights:
            weights = key_weights(light, (*_KEY_ELEVATIONS, 16))[: len(keys)]  # θ is 0 from 16° up
            parameters = tuned.new_tensor(weights)[None] @ tuned
            yield self.light(scene, seen.light, light).painter(parameters, photo.size, self.settings.seed)

    def clip(self, frames: Iterable[Frame], light: Light) -> Iterator[tuple[Frame, Painter]]:
        return relight_clip(self, frames, light)


def load_editor(settings: RelightSettings) -> RelightEditor:
    return RelightEditor(settings, load_guide(settings))
