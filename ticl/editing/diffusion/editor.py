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

from ticl.backbones.named import PREVIEW_SIDE
from ticl.catalogue.models import SD_TURBO
from ticl.editing.diffusion.settings import DiffusionSettings
from ticl.editing.editor import Edit, Editor, OnStep, Request
from ticl.editing.guide import Guide, load_guide
from ticl.editing.objective import Weights
from ticl.editing.optimise.loop import Schedule, finite, optimise
from ticl.errors import TiclError
from ticl.estimation.estimate import Estimate
from ticl.generators.diffusion.backends import Backend, parse_generator, suitable_generator
from ticl.generators.diffusion.folder import find_folder
from ticl.generators.diffusion.loading import embed_prompt, load_cyclegan_turbo, load_sd_turbo
from ticl.generators.diffusion.networks import Networks
from ticl.generators.diffusion.step import bind, working_size
from ticl.generators.diffusion.transfer import transfer_painter
from ticl.images.photo import Photo
from ticl.sun import Light

STEPS, LEARNING_RATE, WEIGHTS = 10, 0.02, Weights(ticl=1.0, clip=0.0, l2=0.0)  # the paper's
NOISE = 0.5

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, eq=False)
class _Job:
    photo: Photo
    source: Estimate
    target: Light
    backend: Backend
    prompt: str
    keep_frames: bool


class DiffusionEditor(Editor):
    """Holds one back end at a time, since two would not fit a small GPU.

    `load` gives a back end's networks, and `embed` a prompt's embedding [77, D] under a base model.
    """

    def __init__(
        self,
        settings: DiffusionSettings,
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
        jobs, steps = [self._job(request) for request in requests], self.schedule.steps
        edits: dict[_Job, Edit] = {}

        def report(count: int, step: int) -> None:
            if on_step:
                on_step(len(edits) * steps + count * step, len(jobs) * steps)

        by_backend = _grouped(jobs, [job.backend for job in jobs])
        for backend in sorted(by_backend, key=lambda backend: backend not in self._loaded):
            side, group = self._networks(backend).side, by_backend[backend]
            for size, batch in _grouped(group, [working_size(job.photo.size, side) for job in group]).items():
                done = self._edit_batch(batch, size, functools.partial(report, len(batch)))
                edits.update(zip(batch, done, strict=True))
        return [edits[job] for job in jobs]

    def _job(self, request: Request) -> _Job:
        photo, target, settings = request.source, request.light, self.settings
        if not isinstance(photo, Photo):
            raise TiclError("--method diffusion edits photos; seeds need --method stylegan")
        features = self.guide.features([torch.from_numpy(photo.preview(PREVIEW_SIDE))])
        source = Estimate.of(self.guide.head.probabilities(features)[0].cpu())
        backend = self.named or parse_generator(suitable_generator(source.light, target), settings.base)
        backend = backend.towards(target, settings.direction)
        prompt = backend.prompt(target) if settings.prompt is None else settings.prompt
        return _Job(
            photo=photo,
            source=source,
            target=target,
            backend=backend,
            prompt=prompt,
            keep_frames=request.keep_frames,
        )

    def _networks(self, backend: Backend) -> Networks:
        if backend not in self._loaded:
            if self._loaded:
                self._loaded.clear()
                gc.collect()
            self._loaded[backend] = self._load(backend)
        return self._loaded[backend]

    def _edit_batch(
        self, jobs: list[_Job], size: tuple[int, int], report: Callable[[int], None]
    ) -> list[Edit]:
        """The jobs have one back end and one working size."""
        settings, backend, device = self.settings, jobs[0].backend, self.guide.device
        networks = self._networks(backend)

        def embed(prompts: Iterable[str]) -> Tensor:
            return torch.stack([self._embed(backend.base, prompt) for prompt in prompts]).to(device)

        photos = torch.cat([_resized(job.photo, size) for job in jobs]).to(device)
        step = bind(
            networks, photos, embed(job.prompt for job in jobs), settings.noise or NOISE, settings.seed
        )
        frames: list[Tensor] = []

        def after_step(done: int, embeddings: Tensor) -> None:
            if any(job.keep_frames for job in jobs):
                frames.append(step.render(embeddings.detach()))
            report(done)

        objective = self.guide.objective(step, [job.target for job in jobs], WEIGHTS)
        embeddings = optimise(objective, step.start, self.schedule, after_step)
        results = finite(frames[-1] if frames else step.render(embeddings.detach()))
        unedited: Sequence[Tensor | None] = [None] * len(jobs)
        if not (settings.raw or networks.translates):
            unedited = step.render(embed(backend.prompt(job.source.light) for job in jobs)).split(1)

        edits = []
        for index, job in enumerate(jobs):
            photo, result = photos[index, None], results[index, None]
            paint = None if settings.raw else transfer_painter(photo, unedited[index], result, job.photo.size)
            kept = [frame[index, None] for frame in frames if job.keep_frames]
            facts: dict[str, str | float] = {"generator": backend.label, "prompt": job.prompt}
            edits.append(
                Edit(
                    source=photo,
                    result=result,
                    paint=paint,
                    hours_before=job.source.hours,
                    frames=kept,
                    facts=facts,
                )
            )
        return edits


def load_editor(settings: DiffusionSettings) -> Editor:
    guide, folder = load_guide(settings), functools.cache(find_folder)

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


def editor_of(networks: Networks, settings: DiffusionSettings, guide: Guide) -> Editor:
    """For benchmarks: every photo goes through `networks`, from a random embedding."""
    width = networks.unet.config.cross_attention_dim
    return DiffusionEditor(
        replace(settings, generator=SD_TURBO.name),
        guide,
        lambda _: networks,
        lambda *_: torch.randn(77, width),
    )


def _named_backend(settings: DiffusionSettings) -> Backend | None:
    """None leaves the choice to each photo. Only SD-Turbo takes --noise, so giving it is a choice."""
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


def _resized(photo: Photo, size: tuple[int, int]) -> Tensor:
    preview = torch.from_numpy(photo.preview(max(size)))
    return F.interpolate(preview, size, mode="bicubic", antialias=True).clamp(0, 1)


def _grouped(jobs: Sequence[_Job], keys: Sequence[Key]) -> dict[Key, list[_Job]]:
    groups = defaultdict(list)
    for job, key in zip(jobs, keys, strict=True):
        groups[key].append(job)
    return groups
