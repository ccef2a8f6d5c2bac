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
from ticl.generators.relight.generator import Relight
from ticl.generators.relight.look import LIMITS, look_between
from ticl.generators.relight.night_lights import Switches
from ticl.generators.relight.parts import load_part_network
from ticl.generators.relight.regions import load_region_model
from ticl.generators.relight.scene import analyse
from ticl.generators.relight.setting import describe, read_setting
from ticl.generators.relight.training.patches import cached_patches, cached_summary
from ticl.generators.relight.training.photos import PATCH_COUNT, LabelledPhoto, labelled_photos
from ticl.images.read import read_photo
from ticl.sun import Light

# Hours of the ordinary day that each label stands for.
_HOURS = {"day": (9.5, 11, 12.5, 14, 15.5), "sunset": (18.4, 18.9), "dusk": (19.5, 19.8), "night": (21.5, 23)}
_EDITED_LIGHTS = ("night", "night", "dusk", "sunset")
_REAL_DAYS, _EDITED_DAYS = 300, 130
_SCALE = 9.0  # of the logits
_CPU = torch.device("cpu")

Example = tuple[Tensor, Tensor]  # DINOv2's class token, and the height of the sun that it should give


def _picture(photo: LabelledPhoto) -> Tensor:
    return torch.from_numpy(read_photo(photo.path).preview(640))


def _edits(photo: LabelledPhoto, dino: Dino, cache: Path, random: np.random.Generator) -> Tensor:
    """The photo in each of `_EDITED_LIGHTS`, with looks from all over the optimiser's range."""
    picture = _picture(photo)
    summary, patches = (
        read(photo.path, PATCH_COUNT, dino, cache).float() for read in (cached_summary, cached_patches)
    )
    reading = load_region_model(_CPU).read_with(picture, summary, patches[None])
    parts = load_part_network(_CPU).find(picture, patches[None])
    scene = analyse(picture, reading, parts, read_setting(describe(picture, summary, patches)), Switches())
    looks = [look_between(Light.at(12), Light.at(random.choice(_HOURS[light]))) for light in _EDITED_LIGHTS]
    parameters = torch.from_numpy(random.standard_normal((len(looks), len(LIMITS)), np.float32))
    return Relight.bind([scene] * len(looks), looks, _CPU).render(0.8 * parameters)


def _height_of(light: str) -> Tensor:
    """The first four axes of a TICL embedding, which say how high the sun stands."""
    return (
        Head(Adaptor([5]), height_embeddings(), _SCALE, DINO, "clip")
        .embed_hours(_HOURS[light])
        .mean(dim=0)[:4]
    )


@torch.no_grad()
def real_examples(photos: Sequence[LabelledPhoto], dino: Dino) -> Iterator[Example]:
    """A label names one of four lights. The CLIP head tells the shades within each, and counts as much."""
    days = [photo for photo in photos if photo.light == "day"]
    chosen = [photo for photo in photos if photo.light != "day"] + days[:: len(days) // _REAL_DAYS + 1]
    features = cached_features([photo.path for photo in chosen], device=_CPU)
    taught = load_head().embed(torch.from_numpy(features.vectors))[:, :4]
    for index, height in zip(features.kept, F.normalize(taught), strict=True):
        yield dino.embed_images(_picture(chosen[index]))[0], height.lerp(_height_of(chosen[index].light), 0.5)


@torch.no_grad()
def edited_examples(photos: Sequence[LabelledPhoto], dino: Dino, cache: Path) -> Iterator[Example]:
    days = [photo for photo in photos if photo.light == "day" and photo.setting in ("town", "country")]
    random, heights = np.random.default_rng(0), list(map(_height_of, _EDITED_LIGHTS))
    for photo in days[:: len(days) // _EDITED_DAYS + 1]:
        yield from zip(dino.embed_images(_edits(photo, dino, cache, random)), heights, strict=True)


def fit_guide_head(real: Sequence[Example], edited: Sequence[Example]) -> Head:
    tokens, heights = map(torch.stack, zip(*real, *edited, strict=True))
    features, is_edit = F.normalize(tokens).numpy(), np.arange(len(tokens)) >= len(real)
    fits = (
        Ridge(0.15).fit(features, heights.numpy(), sample_weight=np.where(is_edit, 0.3, 1)),
        Ridge(1.0).fit(features, is_edit),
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
