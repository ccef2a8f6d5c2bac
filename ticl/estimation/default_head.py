"""How the packaged head is made.

A few hundred daytime photos cannot teach 24 hours, and captions alone do not look like pictures to CLIP.
So photos are relit in feature space, by the difference between two captions, and one linear layer is
fitted to them. Content varies freely among these samples, so the layer learns to ignore it.
"""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.clock import circular_gap, class_centres
from ticl.devices import pick_device
from ticl.estimation.captions import SCENES, WORDINGS, captions
from ticl.estimation.head import Adaptor, Head
from ticl.estimation.head_file import save_estimator
from ticl.features.cache import OnProgress, cached_features
from ticl.features.datasets import Dataset, Sample, read_dataset
from ticl.hub import VIT_L
from ticl.sun import Light, light_at

SCALE = 5.5
RELIT_SAMPLES = 4000
RELIGHT_STEP = 0.35  # light moves a picture's embedding about a third as far as a caption's
NOISE = 0.012
SHARES = (0.15, 0.8, 0.05)  # of the loss: photos, relit photos, captions
LABEL_TRUST = (0.6, 0.1)  # for photos and relit photos; the rest of the target is the captions' vote
WEIGHT_DECAY = 2e-4

_MINUTES = class_centres(288)


def rebuild(
    photos: Path, output: Path, device: str | None = None, on_progress: OnProgress | None = None
) -> Dataset:
    """Returns the photos that were used."""
    dataset = read_dataset(photos)
    features = cached_features(dataset.files, VIT_L, "clip", device, on_progress)
    dataset = dataset.keep(features.kept, features.problems)
    from ticl.features.clip import load_clip

    texts = load_clip(VIT_L, pick_device(device)).embed_texts(captions()).cpu()
    head = fit(torch.from_numpy(features.vectors), [ordinary_hours(one) for one in dataset.samples], texts)
    save_estimator(head, output, {"photos": len(dataset.samples), "captions": len(texts)})
    return dataset


def ordinary_hours(sample: Sample) -> float:
    """The clock time, except under a low sun, where it is when the ordinary day has that light."""
    if sample.date and sample.place and sample.utc_offset is not None:
        light = light_at(sample.hours, sample.date, sample.place, sample.utc_offset)
        if abs(light.elevation) < 10:
            return light.hours
    return sample.hours


def hour_embeddings() -> Tensor:
    """Fixed, smooth functions of the sun's path, [24, 8], so that similar light lies close together."""
    elevation = np.array([Light.at(hours).elevation for hours in class_centres()])
    angle = (class_centres() - 12.5) * np.pi / 12
    low_sun = np.exp(-((elevation / 12) ** 2))
    axes = np.stack(
        [
            np.tanh(elevation / 10),  # day or night
            0.5 * np.cos(angle),  # how deep into either
            1.4 * low_sun,
            low_sun * elevation / 8,  # golden or blue
            0.5 * np.sin(angle),  # after or before noon
            0.35 * np.sin(2 * angle),  # lets that differ between day and night
            0.5 * low_sun * np.sign(angle),  # dusk or dawn
            np.zeros(24),  # no hour: a picture that tells little leans this way
        ],
        axis=1,
    )
    return F.normalize(torch.from_numpy(axes - axes.mean(axis=0)).float(), dim=1)


def fit(features: Tensor, hours: list[float], texts: Tensor) -> Head:
    """From CLIP features of photos [N, F], their hours, and CLIP features of `captions()`."""
    random = torch.Generator().manual_seed(0)
    photos = F.normalize(features, dim=1)
    photo_labels = torch.stack([_soft_label(one, one, blur=0.6) for one in hours])
    photo_weights = photo_labels @ (photo_labels.mean(dim=0) + 0.01).rsqrt()  # halfway to even hours

    texts = F.normalize(texts, dim=1).view(len(SCENES), len(WORDINGS), -1)
    lights = texts.mean(dim=0)
    labels = torch.stack([_soft_label(period.start, period.end, blur=0.35) for _, period in WORDINGS])
    prior = torch.ones(len(WORDINGS))
    for _ in range(20):  # weights of the wordings under which all hours are equally likely
        prior *= (labels / (prior @ labels)).mean(dim=1)

    def vote(samples: Tensor) -> Tensor:
        return (100 * samples @ F.normalize(lights, dim=1).T + prior.log()).softmax(dim=1) @ labels

    photo, scene = (torch.randint(len(one), (RELIT_SAMPLES,), generator=random) for one in (photos, texts))
    wording = torch.multinomial(prior, RELIT_SAMPLES, replacement=True, generator=random)
    own_light = photo_labels @ (prior[:, None] * labels / (prior @ labels)).T @ lights
    step = RELIGHT_STEP * (0.5 + torch.rand(RELIT_SAMPLES, 1, generator=random))
    relit = photos[photo] + step * (texts[scene, wording] - own_light[photo])
    relit = F.normalize(relit + NOISE * torch.randn(relit.shape, generator=random), dim=1)

    inputs = photos, relit, texts.flatten(0, 1)
    targets = (
        vote(photos).lerp(photo_labels, LABEL_TRUST[0]),
        vote(relit).lerp(labels[wording], LABEL_TRUST[1]),
        labels.repeat(len(SCENES), 1),
    )
    weights = photo_weights, torch.ones(RELIT_SAMPLES), prior.repeat(len(SCENES))
    shares = [share * weight / weight.sum() for share, weight in zip(SHARES, weights, strict=True)]
    return _fit_layer(torch.cat(inputs), torch.cat(targets), torch.cat(shares))


def _soft_label(start: float, end: float, blur: float) -> Tensor:
    """A distribution over the 24 hours: even from `start` to `end`, with Gaussian edges."""
    outside = (circular_gap(_MINUTES, (start + end) / 2) - (end - start) / 2).clip(min=0)
    weights = np.exp(-0.5 * (outside / blur) ** 2).reshape(24, -1).sum(axis=1)
    return torch.from_numpy(weights / weights.sum()).float()


def _fit_layer(inputs: Tensor, targets: Tensor, weights: Tensor) -> Head:
    classes, centre = hour_embeddings(), weights @ inputs
    inputs = 10 * (inputs - centre)  # conditions the weights like the bias
    weight = (inputs.T @ (weights[:, None] * targets @ classes)).requires_grad_()
    bias = torch.zeros(classes.shape[1]).index_fill(0, torch.tensor(-1), 0.3).requires_grad_()
    optimiser = torch.optim.LBFGS(
        [weight, bias], max_iter=150, history_size=10, line_search_fn="strong_wolfe"
    )

    def closure() -> Tensor:
        optimiser.zero_grad()
        embeddings = inputs @ weight + bias
        logits = SCALE * F.normalize(embeddings, dim=1) @ classes.T
        loss = weights @ F.cross_entropy(logits, targets, reduction="none")
        # Cosines ignore length, so decay is relative to it and the last term holds it near 1.
        power = weights @ embeddings.square().sum(dim=1)
        loss = loss + WEIGHT_DECAY * (10 * weight).square().sum() / power + 0.1 * power.log().square()
        loss.backward()
        return loss

    optimiser.step(closure)
    adaptor = Adaptor(list(weight.shape), centred=True)
    adaptor.load_state_dict({"layers.0.weight": 10 * weight.T, "layers.0.bias": bias - 10 * centre @ weight})
    return Head(adaptor, classes, SCALE, VIT_L, "clip").requires_grad_(False)
