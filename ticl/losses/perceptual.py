"""Perceptual distances between pictures [B, 3, H, W] in 0..1, one value per pair."""

import importlib.util
import pickle
from pathlib import Path
from typing import Literal

import torch
import torch.nn.functional as F
import torchvision
from torch import Tensor, nn

from ticl.catalogue.models import MODELS
from ticl.errors import TiclError, require
from ticl.ops.resize import resize

# The ReLUs that LPIPS compares, as indices into torchvision's `features`.
_LPIPS_LAYERS = {"alex": (1, 4, 7, 9, 11), "vgg": (3, 8, 15, 22, 29)}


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
    """Zhang et al. 2018, version 0.1, with the `lpips` package's channel weights."""

    shift: Tensor
    scale: Tensor

    def __init__(self, features: nn.Sequential, net: Literal["alex", "vgg"]) -> None:
        super().__init__()
        self.layers = _LPIPS_LAYERS[net]
        self.features = features[: self.layers[-1] + 1]
        package = importlib.util.find_spec("lpips")
        assert package and package.origin
        file = Path(package.origin).parent / "weights" / "v0.1" / f"{net}.pth"
        weights = torch.load(file, map_location="cpu", weights_only=True)
        self.gains = nn.ParameterList(weights[f"lin{i}.model.1.weight"].sqrt() for i in range(5))
        self.register_buffer("shift", torch.tensor([-0.030, -0.088, -0.188]).view(3, 1, 1))
        self.register_buffer("scale", torch.tensor([0.458, 0.448, 0.450]).view(3, 1, 1))
        self.eval().requires_grad_(False)

    def embed(self, images: Tensor) -> Tensor:
        x = (2 * images - 1 - self.shift) / self.scale
        parts: list[Tensor] = []
        for index, layer in enumerate(self.features):
            x = layer(x)
            if index in self.layers:
                gain = self.gains[len(parts)] / (x.shape[2] * x.shape[3]) ** 0.5
                parts.append((F.normalize(x, dim=1, eps=1e-10) * gain).flatten(1))
        return torch.cat(parts, dim=1)


class DinoDistance(PerceptualDistance):
    """The mean of 1 − cos over DINOv2's patches, at 224 px. Takes `features.dino.load_dino`'s module."""

    def __init__(self, dino: nn.Module) -> None:
        super().__init__()
        self.dino = dino

    def embed(self, images: Tensor) -> Tensor:
        _, patches = self.dino(resize(images, 224, 224))
        return F.normalize(patches, dim=1).flatten(1) / (2 * patches.shape[2] * patches.shape[3]) ** 0.5


def load_convolutions(name: Literal["alexnet", "vgg16", "vgg19"]) -> nn.Sequential:
    """The frozen `features` of a torchvision ImageNet classifier, on the CPU."""
    [path] = MODELS[name].fetch()
    with torch.device("meta"):
        features = torchvision.models.get_model(name).features
    try:
        weights = torch.load(path, map_location="cpu", weights_only=True)
        features.load_state_dict(
            {key: weights[f"features.{key}"] for key in features.state_dict()}, assign=True
        )
    except (pickle.UnpicklingError, EOFError, KeyError, RuntimeError) as error:
        raise TiclError(f"{path} is not torchvision's whole {name}") from error
    return features.eval().requires_grad_(False)


def load_lpips(device: torch.device, net: Literal["alex", "vgg"] = "alex") -> Lpips:
    """alex is the usual score; vgg is the better loss to optimise."""
    require("stylegan", "lpips")
    return Lpips(load_convolutions("alexnet" if net == "alex" else "vgg16"), net).to(device)
