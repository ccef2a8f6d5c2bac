"""The paper's second editor (appendix F.2): optimise the text embedding of one diffusion step."""

import functools
import gc
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.catalogue import SD_TURBO
from ticl.editing.editor import Edit, Editor, OnStep, Request
from ticl.editing.guide import Guide
from ticl.editing.loop import Schedule, optimise
from ticl.editing.objective import Weights
from ticl.editing.settings import EditSettings
from ticl.errors import TiclError
from ticl.estimation.estimate import Estimate
from ticl.features.backbones import PREVIEW_SIDE
from ticl.generators.diffusion.backends import Backend, parse_generator, suitable_generator, usual_direction
from ticl.generators.diffusion.finish import finish
from ticl.generators.diffusion.folder import find_folder
from ticl.generators.diffusion.loading import embed_prompt, load_cyclegan_turbo, load_sd_turbo
from ticl.generators.diffusion.networks import Networks
from ticl.generators.diffusion.step import bind, working_size
from ticl.images.photo import Photo
from ticl.sun import Light

STEPS, LEARNING_RATE, WEIGHTS = 10, 0.02, Weights(ticl=1.0, clip=0.0, l2=0.0)  # the paper's
NOISE = 0.5

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class _Job:
    """A request, and what TICL sees in its photo."""

    photo: Photo
    target: Light
    keep_frames: bool
    source: Estimate


class DiffusionEditor:
    """Holds one back end at a time, since two would not fit a small GPU.

    `load` gives a back end's networks, and `embed` a prompt's embedding [77, D] under a base model.
    """

    def __init__(
        self,
        settings: EditSettings,
        guide: Guide,
        load: Callable[[Backend], Networks],
        embed: Callable[[str, str], Tensor],
    ) -> None:
        self.settings, self.guide = settings, guide
        self.batch_size = settings.batch_size or _batch_size(guide.device)
        self.named = _named_backend(settings)
        self.schedule = Schedule(
            STEPS if settings.steps is None else settings.steps,
            LEARNING_RATE if settings.learning_rate is None else settings.learning_rate,
        )
        self._load, self._embed = load, functools.cache(embed)
        self._loaded: dict[Backend, Networks] = {}

    def edit(self, requests: Sequence[Request], on_step: OnStep | None = None) -> list[Edit]:
        jobs = self._look_at(requests)
        by_backend = _places(self._backend(job) for job in jobs)
        edits: dict[int, Edit] = {}

        def report(count: int, step: int) -> None:
            if on_step:
                on_step(len(edits) * self.schedule.steps + count * step, len(jobs) * self.schedule.steps)

        for backend in sorted(by_backend, key=lambda backend: backend not in self._loaded):
            places = by_backend[backend]
            side = self._networks(backend).side
            for size, inner in _places(working_size(jobs[i].photo.size, side) for i in places).items():
                batch = {places[i]: jobs[places[i]] for i in inner}
                done = self._edit_batch(
                    backend, [*batch.values()], size, functools.partial(report, len(batch))
                )
                edits.update(zip(batch, done, strict=True))
        return [edits[place] for place in range(len(jobs))]

    def _look_at(self, requests: Sequence[Request]) -> list[_Job]:
        jobs = []
        for request in requests:
            if not isinstance(request.source, Photo):
                raise TiclError("--method diffusion edits photos; seeds need --method stylegan")
            features = self.guide.features([torch.from_numpy(request.source.preview(PREVIEW_SIDE))])
            source = Estimate.of(self.guide.head.probabilities(features)[0].cpu())
            jobs.append(_Job(request.source, request.light, request.keep_frames, source))
        return jobs

    def _backend(self, job: _Job) -> Backend:
        settings = self.settings
        backend = self.named or parse_generator(
            suitable_generator(job.source.light, job.target), settings.base
        )
        if not backend.translator:
            return backend
        return replace(
            backend, direction=settings.direction or usual_direction(backend.translator, job.target)
        )

    def _networks(self, backend: Backend) -> Networks:
        if backend not in self._loaded:
            if self._loaded:
                self._loaded.clear()
                gc.collect()
            self._loaded[backend] = self._load(backend)
        return self._loaded[backend]

    def _edit_batch(
        self, backend: Backend, jobs: list[_Job], size: tuple[int, int], report: Callable[[int], None]
    ) -> list[Edit]:
        settings, networks = self.settings, self._networks(backend)
        sources, targets = [job.source.light for job in jobs], [job.target for job in jobs]

        def embed(prompts: Iterable[str]) -> Tensor:
            return torch.stack([self._embed(backend.base, text) for text in prompts]).to(self.guide.device)

        prompts = [_prompt(light) if settings.prompt is None else settings.prompt for light in targets]
        photos = torch.cat([_resized(job.photo, size) for job in jobs]).to(self.guide.device)
        step = bind(networks, photos, embed(prompts), settings.noise or NOISE, settings.seed)
        render = torch.no_grad()(step.render)
        frames: list[Tensor] = []

        def after_step(done: int, embeddings: Tensor) -> None:
            if any(job.keep_frames for job in jobs):
                frames.append(render(embeddings))
            report(done)

        objective = self.guide.objective(step, targets, WEIGHTS)
        embeddings = optimise(objective, step.start, self.schedule, after_step)
        results = frames[-1] if frames else render(embeddings)
        if not results.isfinite().all():
            raise TiclError(
                f"{backend.label} gave values that are not finite; its weights may be damaged, "
                "or this GPU's float16 faulty: try --device cpu"
            )
        redrawn = None if settings.raw or networks.translates else render(embed(map(_prompt, sources)))

        edits = []
        for index, job in enumerate(jobs):
            one = slice(index, index + 1)
            paint = None
            if not settings.raw:
                paint = finish(
                    photos[one], None if redrawn is None else redrawn[one], results[one], job.photo.size
                )
            kept = [frame[one] for frame in frames if job.keep_frames]
            facts: dict[str, str | float] = {"generator": backend.label, "prompt": prompts[index]}
            edits.append(Edit(photos[one], results[one], paint, job.source.hours, kept, facts=facts))
        return edits


def load_editor(settings: EditSettings, guide: Guide) -> Editor:
    folder = functools.cache(find_folder)

    def load(backend: Backend) -> Networks:
        try:
            file = backend.fetch_translator()
        except TiclError as error:
            raise TiclError(f"{error}; or use --generator sd-turbo, which does without it") from error
        if file:
            return load_cyclegan_turbo(folder(backend.base), file, backend.direction, guide.device)
        return load_sd_turbo(folder(backend.base), guide.device)

    editor = DiffusionEditor(settings, guide, load, lambda base, text: embed_prompt(folder(base), text))
    # Every back end needs this folder, so a missing one stops the run before the first photo.
    folder(editor.named.base if editor.named else settings.base or SD_TURBO.name)
    return editor


def editor_of(networks: Networks, settings: EditSettings, guide: Guide) -> Editor:
    """For benchmarks: every photo goes through `networks`, from a random embedding."""
    width = networks.unet.config.cross_attention_dim
    return DiffusionEditor(
        replace(settings, generator=SD_TURBO.name),
        guide,
        lambda _: networks,
        lambda *_: torch.randn(77, width),
    )


def _named_backend(settings: EditSettings) -> Backend | None:
    """None leaves the choice to each photo. Only SD-Turbo takes --noise, so giving it is a choice."""
    if settings.noise is not None and not 0 < settings.noise <= 1:
        raise TiclError(f"--noise must be above 0 and at most 1, not {settings.noise:g}")
    generator = settings.generator or (SD_TURBO.name if settings.noise else None)
    backend = parse_generator(generator, settings.base) if generator else None
    translates = backend is not None and backend.translator is not None
    if settings.noise and translates:
        raise TiclError(f"--noise is for SD-Turbo; {generator} is CycleGAN-Turbo, which adds none")
    if settings.direction and not translates:
        raise TiclError("--direction needs a CycleGAN-Turbo file as --generator")
    return backend


def _batch_size(device: torch.device) -> int:
    if device.type != "cuda":
        return 1
    return max(1, min(8, torch.cuda.get_device_properties(device).total_memory // (5 << 30)))


def _prompt(light: Light) -> str:
    return f"a photo of {light.period}"


def _resized(photo: Photo, size: tuple[int, int]) -> Tensor:
    preview = torch.from_numpy(photo.preview(max(size)))
    return F.interpolate(preview, size, mode="bicubic", antialias=True).clamp(0, 1)


def _places(keys: Iterable[Key]) -> dict[Key, list[int]]:
    places = defaultdict(list)
    for place, key in enumerate(keys):
        places[key].append(place)
    return places
