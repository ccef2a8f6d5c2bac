"""Perceptual distances between pictures [B, 3, H, W] in 0..1, one value per pair."""

import warnings
from typing import Literal

import torch
import torch.nn.functional as F
import torchvision
from safetensors.torch import load_file
from torch import Tensor, nn

from ticl.catalogue.models import MODELS
from ticl.errors import expecting, require
from ticl.ops.resize import resize


class PerceptualDistance(nn.Module):
    """The squared distance between embeddings, so a fixed reference is embedded only once."""

    def embed(self, images: Tensor) -> Tensor:
        """[B, N]. Differentiable."""
        raise NotImplementedError

    def to_embedded(self, images: Tensor, reference: Tensor) -> Tensor:
        return (self.embed(images) - reference).square().sum(dim=1)

    def forward(self, images: Tensor, others: Tensor) -> Tensor:
        return self.to_embedded(images, self.embed(others))


class Lpips(PerceptualDistance):
    """The `lpips` package's network (Zhang et al. 2018), in two halves so that a reference is run once."""

    def __init__(self, net: Literal["alex", "vgg"]) -> None:
        super().__init__()
        import lpips

        # A random backbone, filled in below, keeps the package from downloading one unannounced.
        with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
            self.lpips = lpips.LPIPS(net=net, pnet_rand=True, verbose=False).requires_grad_(False)
        self.normalise = lpips.normalize_tensor
        _load_weights(self.lpips.net, "alexnet" if net == "alex" else "vgg16")

    def embed(self, images: Tensor) -> Tensor:
        parts = []
        for x, head in zip(
            self.lpips.net(self.lpips.scaling_layer(2 * images - 1)), self.lpips.lins, strict=True
        ):
            channel_weights = head.model[-1].weight / (x.shape[2] * x.shape[3])
            parts.append((self.normalise(x) * channel_weights.sqrt()).flatten(1))
        return torch.cat(parts, dim=1)


class DinoDistance(PerceptualDistance):
    """The mean of 1 − cos over DINOv2's patches, at 224 px. Takes `load_dino`'s module."""

    def __init__(self, dino: nn.Module) -> None:
        super().__init__()
        self.dino = dino

    def embed(self, images: Tensor) -> Tensor:
        _, patches = self.dino(resize(images, 224, 224))
        return F.normalize(patches, dim=1).flatten(1) / (2 * patches.shape[2] * patches.shape[3]) ** 0.5


def load_convolutions(name: Literal["vgg16", "vgg19"]) -> nn.Sequential:
    """The frozen `features` of a torchvision ImageNet classifier, on the CPU."""
    with torch.device("meta"):
        features = torchvision.models.get_model(name).features
    _load_weights(features, name)
    return features.eval().requires_grad_(False)


def _load_weights(layers: nn.Module, name: str) -> None:
    """`layers` keeps torchvision's layer numbers, though it may group them, as in `slice2.5.weight`."""
    [path] = MODELS[name].fetch()
    with expecting(path, f"{name} from torchvision"):
        is_safetensors = path.suffix == ".safetensors"
        weights = (
            load_file(path) if is_safetensors else torch.load(path, map_location="cpu", weights_only=True)
        )
        wanted = {key: weights[".".join(["features", *key.split(".")[-2:]])] for key in layers.state_dict()}
        layers.load_state_dict(wanted, assign=True)


def load_lpips(device: torch.device, net: Literal["alex", "vgg"] = "vgg") -> Lpips:
    """vgg is the better loss to optimise; alex is the score that most papers report."""
    require("stylegan", "lpips")
    return Lpips(net).to(device)
