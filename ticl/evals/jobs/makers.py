"""Making a cell's pictures, with each kind of method."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ticl.backbones.clip import load_clip
from ticl.catalogue.hub import VIT_B
from ticl.editing.batching import edit_in_batches
from ticl.editing.editor import Editor, Request
from ticl.editing.methods import load_editor
from ticl.editing.output import deliver, to_pixels
from ticl.editing.settings import EditSettings
from ticl.evals.baselines.clipstyler import ClipStyler, load_content
from ticl.evals.baselines.nada import tune_generator
from ticl.evals.baselines.text import text_direction
from ticl.evals.jobs.file import (
    ClipStylerMethod,
    EditorMethod,
    FolderMethod,
    Job,
    NadaMethod,
    TintMethod,
)
from ticl.evals.jobs.layout import Cell, Item, Results
from ticl.evals.jobs.names import named_pictures
from ticl.evals.jobs.weights import fingerprint
from ticl.evals.judge import plain_tint
from ticl.files import file_sha256, short_hash
from ticl.generators.stylegan.loading import generator_path, load_stylegan, save_stylegan
from ticl.generators.stylegan.network import StyleGan
from ticl.images.photo import Photo
from ticl.images.read import read_photo, read_preview


@dataclass(frozen=True)
class Maker:
    make: Callable[[Sequence[Item]], Iterable[Photo]]
    together: bool = False  # whether items share a batch; otherwise each is saved as soon as it is made


class Makers:
    """Loads networks when first needed, and keeps only the latest generator and editor."""

    def __init__(self, job: Job, results: Results, device: torch.device) -> None:
        self.job, self.results, self.device = job, results, device
        self._generator = functools.lru_cache(1)(lambda name: load_stylegan(name, device))
        self._editors: dict[EditSettings, Editor] = {}

    def source(self, cell: Cell, item: Item) -> Photo:
        """Made afresh, and alone, so that no process waits for another and all get the same pixels."""
        if item.photo is None:
            return self._draw(self._generator(cell.generator), item.seed)
        return read_preview(item.photo, self.job.size).opaque()

    def maker(self, cell: Cell) -> Maker:
        method = cell.method
        if isinstance(method, EditorMethod):
            return self._editing(cell, method)
        if isinstance(method, NadaMethod):
            tuned = self._tuned(cell, method)
            return Maker(lambda items: (self._draw(tuned, item.seed) for item in items))
        if isinstance(method, ClipStylerMethod):
            clip = load_clip(VIT_B, self.device)
            direction = text_direction(clip, method.source_prompt, method.prompt, cell.light)
            styler = ClipStyler(clip, load_content(method.content, self.device), method)
            return self._filtering(cell, lambda image: styler.stylise(image, direction))
        if isinstance(method, TintMethod):
            return self._filtering(cell, plain_tint)
        if isinstance(method, FolderMethod):
            pictures = named_pictures(cell.fill(method.path))
            return Maker(lambda items: (read_photo(pictures[item.name]).opaque() for item in items))
        return Maker(lambda items: (self.source(cell, item) for item in items))

    def _draw(self, network: StyleGan, seed: int) -> Photo:
        return Photo(to_pixels(network(network.latents([seed], self.job.truncation))))

    def _filtering(self, cell: Cell, change: Callable[[Tensor], Tensor]) -> Maker:
        def make(item: Item) -> Photo:
            photo = self.source(cell, item)
            image = torch.from_numpy(photo.preview(max(photo.size)))
            return replace(photo, pixels=to_pixels(change(image)))

        return Maker(lambda items: map(make, items))

    def _editing(self, cell: Cell, method: EditorMethod) -> Maker:
        chosen: dict[str, object] = {"device": str(self.device), "batch_size": self.job.batch_size}
        from_seeds = method.draws_seeds and self.job.folder is None
        if method.draws_seeds:
            chosen |= {"generator": cell.generator, "truncation": self.job.truncation if from_seeds else None}
        settings = method.settings(**chosen)
        if settings not in self._editors:
            self._editors.clear()
            self._editors[settings] = load_editor(settings)

        def make(items: Sequence[Item]) -> Iterable[Photo]:
            photos = [None if from_seeds else self.source(cell, item) for item in items]
            sources = (photo or item.seed for photo, item in zip(photos, items, strict=True))
            edits = edit_in_batches(
                self._editors[settings], (Request(source, cell.light) for source in sources)
            )
            return map(deliver, edits, photos)

        return Maker(make, together=True)

    def _tuned(self, cell: Cell, method: NadaMethod) -> StyleGan:
        assert cell.generator
        key = [file_sha256(generator_path(cell.generator)), cell.target, fingerprint(method, on_seeds=True)]

        def tune() -> StyleGan:
            clip = load_clip(VIT_B, self.device)
            return tune_generator(self._generator(cell.generator), clip, cell.light, method)

        name = f"nada-{short_hash(key)}.safetensors"
        return load_stylegan(
            str(self.results.made_once(name, lambda path: save_stylegan(tune(), path))), self.device
        )
