"""A trained TICL head: CLIP features and times of day in one space."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Head(nn.Module):
    """An adaptor and one embedding per class of the day, with the CLIP set-up that it was trained on."""

    classes: Tensor  # [C, D], unit length

    def __init__(
        self, adaptor: nn.Module, classes: Tensor, scale: float, backbone: str, preprocessing: str
    ) -> None:
        super().__init__()
        self.adaptor, self.scale = adaptor, scale
        self.backbone, self.preprocessing = backbone, preprocessing
        self.register_buffer("classes", F.normalize(classes, dim=-1))

    def embed(self, features: Tensor) -> Tensor:
        """Unnormalised CLIP image features [B, F] to unit TICL embeddings [B, D]. Differentiable."""
        return F.normalize(self.adaptor(features), dim=-1)

    def probabilities(self, features: Tensor) -> Tensor:
        return (self.scale * self.embed(features) @ self.classes.T).softmax(dim=-1)

    def embed_hours(self, hours: Sequence[float]) -> Tensor:
        """Unit embeddings [N, D], blended between neighbouring classes so that any minute has its own."""
        count = len(self.classes)
        position = torch.tensor(hours, device=self.classes.device) * count / 24 - 0.5
        lower = position.floor().long()
        blend = (position - lower)[:, None]
        return F.normalize(self.classes[lower % count].lerp(self.classes[(lower + 1) % count], blend), dim=-1)
