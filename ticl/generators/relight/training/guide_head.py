"""Fits the TICL head on DINOv2 that guides the relight editor.

A head that knows only the sun's height is content with any dark picture, so it cannot improve an edit that is
dark already. This one also sees the editor's own results, and puts them on an axis that belongs to no hour.
The way to the target's hour then leads towards what real photographs of that light have and the edit lacks.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.linear_model import Ridge
from torch import Tensor

from ticl.backbones.dino import Dino, load_dino
from ticl.backbones.named import DINO
from ticl.estimation.head import Adaptor, Head
from ticl.estimation.head_file import load_head
from ticl.estimation.training.sun_height import height_embeddings
from ticl.features.cache import cached_features
from ticl.generators.relight.training.own_edits import own_edits
from ticl.generators.relight.training.photos import HOURS, LabelledPhoto, labelled_photos

_EDITED_LIGHTS = ("night", "night", "dusk", "sunset")
_REAL_DAYS = 300
_SCALE = 9.0  # of the logits
_CPU = torch.device("cpu")

Example = tuple[Tensor, Tensor]  # DINOv2's class token, and the height of the sun that it should give


def _height_of(light: str) -> Tensor:
    """The first four axes of a TICL embedding, which say how high the sun stands."""
    return (
        Head(Adaptor([5]), height_embeddings(), _SCALE, DINO, "clip")
        .embed_hours(HOURS[light])
        .mean(dim=0)[:4]
    )


def _views(dino: Dino) -> tuple[Dino, Dino]:
    """The editor is guided at a glance, and a job's pictures are judged at the usual size."""
    return dino.glancing(), dino


@torch.no_grad()
def real_examples(photos: Sequence[LabelledPhoto], dino: Dino) -> Iterator[Example]:
    """A label names one of four lights. The CLIP head tells the shades within each, and counts as much."""
    days = [photo for photo in photos if photo.light == "day"]
    chosen = [photo for photo in photos if photo.light != "day"] + days[:: len(days) // _REAL_DAYS + 1]
    features = cached_features([photo.path for photo in chosen], device=_CPU)
    taught = load_head().embed(torch.from_numpy(features.vectors))[:, :4]
    for index, height in zip(features.kept, F.normalize(taught), strict=True):
        picture, height = chosen[index].picture(640), height.lerp(_height_of(chosen[index].light), 0.5)
        yield from ((view.embed_images(picture)[0], height) for view in _views(dino))


@torch.no_grad()
def edited_examples(photos: Sequence[LabelledPhoto], dino: Dino, cache: Path) -> Iterator[Example]:
    heights = list(map(_height_of, _EDITED_LIGHTS))
    for edits in own_edits(photos, _EDITED_LIGHTS, dino, cache):
        for view in _views(dino):
            yield from zip(view.embed_images(edits), heights, strict=True)


def fit_guide_head(real: Sequence[Example], edited: Sequence[Example]) -> Head:
    tokens, heights = map(torch.stack, zip(*real, *edited, strict=True))
    features, is_edit = F.normalize(tokens).numpy(), np.arange(len(tokens)) >= len(real)
    fits = (
        Ridge(0.3).fit(features, heights.numpy(), sample_weight=np.where(is_edit, 0.3, 1)),
        Ridge(2.0).fit(features, is_edit),
    )
    weight, bias = np.vstack([fit.coef_ for fit in fits]), np.hstack([fit.intercept_ for fit in fits])
    adaptor = Adaptor([384, 5], centred=True)
    adaptor.load_state_dict({"layers.0.weight": torch.tensor(weight), "layers.0.bias": torch.tensor(bias)})
    return Head(adaptor, height_embeddings(), _SCALE, DINO, "clip").requires_grad_(False)


def train_guide_head(data: Path, cache: Path, on_example: Callable[[], None]) -> Head:
    dino, photos = load_dino(_CPU, half=True), labelled_photos(data)

    def gather(examples: Iterator[Example]) -> list[Example]:
        gathered = []
        for example in examples:
            gathered.append(example)
            on_example()
        return gathered

    return fit_guide_head(gather(real_examples(photos, dino)), gather(edited_examples(photos, dino, cache)))
