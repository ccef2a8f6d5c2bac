"""The paper's main editor (section 6.3): move a StyleGAN2 latent, of a seed or of an inverted photo."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.backbones.clip import Clip, load_clip
from ticl.backbones.named import PREVIEW_SIDE
from ticl.catalogue.hub import VIT_B
from ticl.editing.editor import Edit, Editor, LatentSpace, OnStep, Request
from ticl.editing.guide import Guide, load_guide
from ticl.editing.optimise.loop import finite
from ticl.editing.stylegan import inversion
from ticl.editing.stylegan.default_recipe import DefaultRecipe
from ticl.editing.stylegan.recipe import PaperRecipe, Recipe, Scenes, Tuning
from ticl.editing.stylegan.settings import StyleGanSettings
from ticl.editing.stylegan.survey import cached_survey
from ticl.errors import TiclError
from ticl.estimation.estimate import Estimate
from ticl.generators.base import Bound
from ticl.generators.detail import detail_painter
from ticl.generators.stylegan.loading import DEFAULT_GENERATOR, fingerprint, load_stylegan
from ticl.generators.stylegan.network import StyleGan
from ticl.generators.stylegan.offsets import spread_of
from ticl.images.photo import Photo
from ticl.losses.perceptual import PerceptualDistance

_FRAMES = 8  # kept for a progress strip: every step at 1024 px would fill a GPU
_TRANSFER_SIDE = 512


@dataclass
class _Job:
    request: Request
    latent: Tensor | None  # [1, rows, w_dim]
    facts: dict[str, str | float] = field(default_factory=dict)


@dataclass
class _Progress:
    on_step: OnStep | None
    total: int
    done: int = 0

    def advance(self, *_: object) -> None:
        self.done += 1
        if self.on_step:
            self.on_step(self.done, self.total)


class StyleGanEditor(Editor):
    """`text_clip` is the paper recipe's separate CLIP; by default, ViT-B/32."""

    def __init__(
        self, network: StyleGan, settings: StyleGanSettings, guide: Guide, text_clip: Clip | None = None
    ) -> None:
        if (settings.held_rows or 0) >= network.rows:
            raise TiclError(f"--held-rows must be below {network.rows}, the number of this generator's rows")
        self.network, self.settings, self.guide = network, settings, guide
        self.batch_size = settings.batch_size or _batch_size(network)
        self.inversion_steps = (
            inversion.STEPS if settings.inversion_steps is None else settings.inversion_steps
        )
        self.recipe: Recipe
        if settings.recipe == "paper":
            self.recipe = PaperRecipe(
                network=network,
                guide=guide,
                text_clip=text_clip or load_clip(VIT_B, guide.device),
                settings=settings,
            )
        else:
            survey = functools.cache(lambda: cached_survey(network, guide.clip))
            self.recipe = DefaultRecipe(
                network=network, guide=guide, settings=settings, spread=self._spread, survey=survey
            )

    @functools.cached_property
    def _spread(self) -> Tensor:
        return spread_of(self.network)

    @functools.cached_property
    def _perceptual(self) -> PerceptualDistance:
        return inversion.load_perceptual(self.settings.perceptual, self.guide.device)

    @functools.cached_property
    def _fingerprint(self) -> str:
        return fingerprint(self.network)

    def latent_space(self) -> LatentSpace:
        name = Path(self.settings.generator or DEFAULT_GENERATOR).name
        return LatentSpace(generator=name, fingerprint=self._fingerprint)

    @torch.no_grad()
    def edit(self, requests: Sequence[Request], on_step: OnStep | None = None) -> list[Edit]:
        jobs = [_Job(request, self._known_latent(request)) for request in requests]
        by_tuning: dict[Tuning, list[int]] = defaultdict(list)
        for place, request in enumerate(requests):
            by_tuning[self.recipe.tuning(request.light)].append(place)
        progress = _Progress(on_step, sum(map(self._steps, by_tuning)))
        if uninverted := [job for job in jobs if job.latent is None]:
            progress.total += self.inversion_steps
            self._invert(uninverted, progress)
        edits: dict[int, Edit] = {}
        for tuning, places in by_tuning.items():
            done = self._edit_batch([jobs[place] for place in places], self._steps(tuning), progress)
            edits.update(zip(places, done, strict=True))
        return [edits[place] for place in range(len(jobs))]

    def _steps(self, tuning: Tuning) -> int:
        return tuning.schedule.steps + self.recipe.extra_steps

    def _known_latent(self, request: Request) -> Tensor | None:
        network, truncation = self.network, self.settings.truncation
        if not isinstance(request.source, Photo):
            return network.latents(
                [request.source], self.recipe.truncation if truncation is None else truncation
            )
        if request.latent is None:
            return None
        if request.latent.shape != (1, network.rows, network.w_dim):
            raise TiclError(
                f"the latent is {list(request.latent.shape)}, and this generator's are "
                f"[1, {network.rows}, {network.w_dim}]"
            )
        return request.latent.to(network.device, torch.float32)

    def _invert(self, jobs: list[_Job], progress: _Progress) -> None:
        photos = [job.request.source for job in jobs if isinstance(job.request.source, Photo)]
        squares = torch.cat([inversion.squashed(photo, self.network) for photo in photos])
        latents, distances = inversion.invert(
            self.network, self._spread, self._perceptual, squares, self.inversion_steps, progress.advance
        )
        for job, latent, distance in zip(jobs, latents.split(1), distances.tolist(), strict=True):
            job.latent = latent
            job.facts[f"inversion_{self.settings.perceptual}"] = distance

    def _edit_batch(self, jobs: list[_Job], steps: int, progress: _Progress) -> list[Edit]:
        latents = torch.cat([job.latent for job in jobs if job.latent is not None])
        images = self.network(latents).clamp(0, 1)
        features = self.guide.clip.embed_images(images)
        estimates = [
            self._estimate(job.request, row) for job, row in zip(jobs, features.split(1), strict=True)
        ]
        sources, targets = [estimate.light for estimate in estimates], [job.request.light for job in jobs]

        frames: list[Tensor] = []
        shown = set()
        if any(job.request.keep_frames for job in jobs):
            shown = {progress.done + max(1, round(steps * i / _FRAMES)) for i in range(1, _FRAMES + 1)}

        def after_step(generator: Bound, _: int, parameters: Tensor) -> None:
            progress.advance()
            if progress.done in shown:
                frames.append(generator.render(parameters).clamp(0, 1))

        results = self.recipe.run(
            Scenes(latents=latents, images=images, features=features, sources=sources, targets=targets),
            after_step,
        )
        finite(results)  # before clamping hides an overflow
        edits = []
        for index, (job, estimate) in enumerate(zip(jobs, estimates, strict=True)):
            one = slice(index, index + 1)
            kept = [frame[one] for frame in frames if job.request.keep_frames]
            edit = Edit(
                source=images[one],
                result=results[one].clamp(0, 1),
                hours_before=estimate.hours,
                frames=kept,
                facts=job.facts,
            )
            if isinstance(job.request.source, Photo):
                edit = self._onto_photo(replace(edit, latent=job.latent), job.request.source)
            edits.append(edit)
        return edits

    def _estimate(self, request: Request, features: Tensor) -> Estimate:
        if isinstance(request.source, Photo):  # a photo's time is read from itself, not its inversion
            features = self.guide.features([torch.from_numpy(request.source.preview(PREVIEW_SIDE))])
        return Estimate.of(self.guide.head.probabilities(features)[0].cpu())

    def _onto_photo(self, edit: Edit, photo: Photo) -> Edit:
        """Gives the square renders the photo's shape back and, unless raw, carries their change onto it."""
        size = [max(1, round(self.network.resolution * side / max(photo.size))) for side in photo.size]

        def shaped(image: Tensor) -> Tensor:
            return F.interpolate(image, size, mode="bilinear", antialias=True)

        assert edit.result is not None
        paint = None
        if not self.settings.raw:
            small = torch.from_numpy(photo.preview(_TRANSFER_SIDE)).to(self.network.device)
            paint = detail_painter(small, edit.source, edit.result, photo.size)
        psnr = inversion.psnr(edit.source, inversion.squashed(photo, self.network))
        return replace(
            edit,
            source=shaped(edit.source),
            result=shaped(edit.result),
            paint=paint,
            frames=[shaped(frame) for frame in edit.frames],
            facts={"inversion_psnr": psnr} | edit.facts,
        )


def load_editor(settings: StyleGanSettings) -> Editor:
    guide = load_guide(settings)
    return StyleGanEditor(
        load_stylegan(settings.generator or DEFAULT_GENERATOR, guide.device), settings, guide
    )


def _batch_size(network: StyleGan) -> int:
    if network.device.type != "cuda":
        return 1
    gigabytes = torch.cuda.get_device_properties(network.device).total_memory >> 30
    return max(1, min(16, gigabytes // 3) if network.resolution > 512 else min(32, gigabytes))
