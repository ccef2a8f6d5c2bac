"""The terms of the editing objective. Each returns one value per image."""

import torch.nn.functional as F
from torch import Tensor

# Finished edits move a unit CLIP embedding by about 0.3 to 0.7.
_SHORTEST_MOVE = 0.1


def cosine_loss(embeddings: Tensor, targets: Tensor) -> Tensor:
    """1 − cos. On TICL embeddings and an hour it is the TICL loss; on CLIP's and a text, StyleCLIP's."""
    return 1 - F.cosine_similarity(embeddings, targets, dim=-1)


def directional_loss(edited: Tensor, source: Tensor, text_direction: Tensor) -> Tensor:
    """1 − cos(ΔI, ΔT) of StyleGAN-NADA, on CLIP embeddings [B, D].

    An edit starts at ΔI = 0, where the cosine is undefined and its gradient grows as 1/‖ΔI‖. Flooring
    the length keeps the first gradients ordinary and leaves the loss exact once the picture has moved.
    """
    move = F.normalize(edited, dim=-1) - F.normalize(source, dim=-1)
    length = move.square().sum(dim=-1).clamp(min=_SHORTEST_MOVE**2).sqrt()
    return 1 - (move * F.normalize(text_direction, dim=-1)).sum(dim=-1) / length


def l2_loss(parameters: Tensor, start: Tensor) -> Tensor:
    """Σ(θ − θ0)², as in the authors' code. The paper prints a plain norm."""
    return (parameters - start).square().flatten(1).sum(dim=1)
