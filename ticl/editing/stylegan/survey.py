"""Samples of a generator in every light, with their CLIP features. Made once per generator and backbone.

Most generators rarely draw a night or a sunset, and scoring a thousand random samples to find a few takes
40 core-minutes. So colour gradients steer the search, and CLIP sees only what it finds.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from ticl.backbones.clip import Clip
from ticl.checkpoints import save_tensors, tensors_sha256
from ticl.files import cache_dir
from ticl.generators.stylegan.loading import fingerprint
from ticl.generators.stylegan.network import StyleGan
from ticl.losses.scene import shrunk

FORMAT_VERSION = 1

# Weights on the mean RGB of the upper and the lower half of a picture.
_LOOKS = (
    ((-1.0, -1.0, -0.4), (-0.2, -0.2, -0.2)),  # dark
    ((3.0, -2.4, -0.2), (-0.4, -0.4, -0.4)),  # a warm sky over dark ground
)
_PER_LOOK, _RANDOM_PER_LOOK = 32, 8
SAMPLES = len(_LOOKS) * _PER_LOOK


@dataclass(frozen=True)
class Survey:
    latents: Tensor  # [N, w_dim]
    thumbnails: Tensor  # [N, 3, 16, 16]
    features: Tensor  # [N, F]


def cached_survey(network: StyleGan, clip: Clip) -> Survey:
    backbone = tensors_sha256([clip.model.visual.proj.float()])[:8]
    name = f"v{FORMAT_VERSION}-{fingerprint(network)}-{backbone}-{clip.preprocessing}.safetensors"
    path = cache_dir() / "surveys" / name
    try:
        return Survey(**{key: tensor.to(network.device) for key, tensor in load_file(path).items()})
    except (FileNotFoundError, SafetensorError):
        if sys.stderr.isatty():
            print(f"looking at {SAMPLES} samples of this generator; this happens once", file=sys.stderr)
    rows = [(w, shrunk(image, 16), clip.embed_images(image)) for w, image in _search(network)]
    survey = Survey(*map(torch.cat, zip(*rows, strict=True)))
    save_tensors(vars(survey), path, force=True)
    return survey


def _search(network: StyleGan) -> Iterator[tuple[Tensor, Tensor]]:
    """Latents [1, w_dim] and their pictures: for each look a few at random, then the likeliest to have it."""
    offsets = network.mapping.population() - network.mapping.w_avg
    directions = F.normalize(offsets, dim=1)
    # Put every latent at the typical distance from the mean, or the search picks outliers, which draw badly.
    candidates = network.mapping.w_avg + 0.9 * offsets.norm(dim=1).median() * directions
    seen: list[int] = []
    for look in torch.tensor(_LOOKS, device=network.device):
        slope, scores = torch.zeros_like(network.mapping.w_avg), dict[int, float]()
        for count in range(_PER_LOOK):
            if count < _RANDOM_PER_LOOK:
                index = min(set(range(SAMPLES)) - set(seen))
            else:
                best = sorted(scores, key=scores.__getitem__)[-(count // 4) :]
                uphill, alike = directions @ slope, directions @ directions[best].mean(dim=0)
                promise = uphill / uphill.std() + 0.5 * alike / alike.std()
                promise[seen] = -torch.inf
                index = int(promise.argmax())
            w = candidates[index, None].clone().requires_grad_()
            with torch.enable_grad():
                image = network(network.broadcast(w))
                score = (image[0].unflatten(1, (2, -1)).mean(dim=(2, 3)).T * look).sum()
                slope += F.normalize(torch.autograd.grad(score, w)[0])[0]
            seen.append(index)
            scores[index] = score.item()
            yield w.detach(), image.detach().clamp(0, 1)
