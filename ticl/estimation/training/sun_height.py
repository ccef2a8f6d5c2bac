"""The default head's main part: how high the sun stands.

A few hundred daytime photos cannot teach 24 hours, and captions alone do not look like pictures to CLIP.
So photos are relit in feature space, by the difference between two captions, and one linear layer is
fitted to the captions' vote on them. A photo's own time says only which light to take out of it.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.clock import circular_gap, class_centres
from ticl.estimation.training.captions import SCENES, WORDINGS
from ticl.estimation.zero_shot import CLIP_SCALE
from ticl.sun import Light

SCALE = 4.5  # of the logits
RELIT_SAMPLES = 4000
RELIGHT_STEP = 0.3  # a picture's embedding moves less than a caption's when the light changes
NOISE = 0.012
PHOTO_SHARE = 0.1  # of the loss
WEIGHT_DECAY = 1.5e-4

ELEVATIONS = np.array([Light.at(hours).elevation for hours in class_centres()])
HOUR_ANGLES = (class_centres() - Light(90, rising=False).hours) * np.pi / 12

_MINUTES = class_centres(288)


def height_embeddings() -> Tensor:
    """Smooth functions of the sun's height at each hour, [24, 5], so that like light lies together."""
    low_sun = np.exp(-((ELEVATIONS / 12) ** 2))
    axes = np.stack(
        [
            np.tanh(ELEVATIONS / 10),  # day or night
            0.5 * np.cos(HOUR_ANGLES),  # how deep into either
            1.4 * low_sun,
            low_sun * ELEVATIONS / 8,  # golden or blue
            np.zeros(24),  # a direction for pictures that suggest no hour
        ],
        axis=1,
    )
    return F.normalize(torch.from_numpy(axes - axes.mean(axis=0)).float(), dim=1)


def fit_height(photos: Tensor, hours: Tensor, texts: Tensor) -> tuple[Tensor, Tensor]:
    """A weight [F, 5] and a bias, from unit features of photos [N, F] and of `captions()`."""
    random = torch.Generator().manual_seed(0)
    photo_labels = torch.stack([_soft_label(one, one, blur=0.6) for one in hours.tolist()])
    photo_weights = photo_labels @ (photo_labels.mean(dim=0) + 0.01).rsqrt()  # halfway to even hours

    texts = texts.view(len(SCENES), len(WORDINGS), -1)
    lights = texts.mean(dim=0)
    labels = torch.stack([_soft_label(period.start, period.end, blur=0.35) for _, period in WORDINGS])
    prior = torch.ones(len(WORDINGS))
    for _ in range(20):  # weights of the wordings under which all hours are equally likely
        prior *= (labels / (prior @ labels)).mean(dim=1)

    def vote(samples: Tensor) -> Tensor:
        return (CLIP_SCALE * samples @ F.normalize(lights, dim=1).T + prior.log()).softmax(dim=1) @ labels

    photo, scene = (torch.randint(len(one), (RELIT_SAMPLES,), generator=random) for one in (photos, texts))
    wording = torch.multinomial(prior, RELIT_SAMPLES, replacement=True, generator=random)
    own_light = photo_labels @ (prior[:, None] * labels / (prior @ labels)).T @ lights
    step = RELIGHT_STEP * (0.5 + torch.rand(RELIT_SAMPLES, 1, generator=random))
    relit = photos[photo] + step * (texts[scene, wording] - own_light[photo])
    relit = F.normalize(relit + NOISE * torch.randn(relit.shape, generator=random), dim=1)

    samples = torch.cat([photos, relit])
    weights = (
        PHOTO_SHARE * photo_weights / photo_weights.sum(),
        torch.full((RELIT_SAMPLES,), (1 - PHOTO_SHARE) / RELIT_SAMPLES),
    )
    return _fit_layer(samples, vote(samples), torch.cat(weights))


def _soft_label(start: float, end: float, blur: float) -> Tensor:
    """A distribution over the 24 hours: even from `start` to `end`, with Gaussian edges."""
    outside = (circular_gap(_MINUTES, (start + end) / 2) - (end - start) / 2).clip(min=0)
    weights = np.exp(-0.5 * (outside / blur) ** 2).reshape(24, -1).sum(axis=1)
    return torch.from_numpy(weights / weights.sum()).float()


def _fit_layer(inputs: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    classes, centre = height_embeddings(), weights @ inputs
    inputs = 10 * (inputs - centre)  # conditions the weights like the bias
    weight = (inputs.T @ (weights[:, None] * targets @ classes)).requires_grad_()
    bias = torch.zeros(classes.shape[1]).index_fill(0, torch.tensor(-1), 0.3).requires_grad_()
    varying = classes.any(dim=0)  # the last axis is constant, so no edit can move along it
    optimiser = torch.optim.LBFGS(
        [weight, bias], max_iter=150, history_size=10, line_search_fn="strong_wolfe"
    )

    def closure() -> Tensor:
        optimiser.zero_grad()
        embeddings = inputs @ (weight * varying) + bias
        logits = SCALE * F.normalize(embeddings, dim=1) @ classes.T
        loss = weights @ F.cross_entropy(logits, targets, reduction="none")
        # Cosines ignore length, so decay is divided by the embeddings' and the last term keeps that near 1.
        power = weights @ embeddings.square().sum(dim=1)
        loss = loss + WEIGHT_DECAY * (10 * weight).square().sum() / power + 0.1 * power.log().square()
        loss.backward()
        return loss

    optimiser.step(closure)
    return 10 * weight.detach(), (bias - 10 * centre @ weight).detach()
