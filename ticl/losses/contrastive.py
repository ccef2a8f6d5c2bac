"""Losses that train a TICL head. Each takes unit embeddings and returns one value per sample."""

import torch
import torch.nn.functional as F
from torch import Tensor

SEGSORT_CONCENTRATION = 10.0


def contrastive_loss(
    images: Tensor, classes: Tensor, targets: Tensor, scale: Tensor, counts: Tensor
) -> Tensor:
    """The paper's image-to-time cross-entropy, from embeddings [B, D] and [C, D].

    Its B × B logits repeat class c's column once for each of the `counts[c]` samples that have that class.
    Adding log(count) to a B × C table gives the same sum with each time encoded only once.
    """
    logits = scale * images @ classes.T
    return (logits + counts.log()).logsumexp(dim=1) - logits.gather(1, targets[:, None])[:, 0]


def segsort_loss(images: Tensor, targets: Tensor, prototypes: Tensor, prototype_targets: Tensor) -> Tensor:
    """Hwang et al. 2019: −log of the von Mises-Fisher weight that falls on the own class's prototypes."""
    logits = SEGSORT_CONCENTRATION * images @ prototypes.T
    own = logits.masked_fill(targets[:, None] != prototype_targets, -torch.inf)
    return logits.logsumexp(dim=1) - own.logsumexp(dim=1)


def spherical_kmeans(points: Tensor, clusters: int = 25, iterations: int = 10) -> Tensor:
    """Unit centres [K, D] of unit points [N, D]; fewer than `clusters` if there are fewer points."""
    centres = points[torch.randperm(len(points))[:clusters]]
    for _ in range(iterations):
        nearest = (points @ centres.T).argmax(dim=1)
        # The trace of the old centre keeps an emptied cluster in place.
        centres = F.normalize((1e-6 * centres).index_add(0, nearest, points), dim=1)
    return centres
