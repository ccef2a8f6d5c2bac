"""How the packaged head is made: five axes for the sun's height, and two for the side of noon."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.backbones.clip import load_clip
from ticl.catalogue.hub import VIT_L
from ticl.devices import pick_device
from ticl.errors import TiclError
from ticl.estimation.head import Adaptor, Head
from ticl.estimation.head_file import save_estimator
from ticl.estimation.training.captions import (
    MIRRORED,
    PHOTO_FRAME,
    WEBCAM_FRAME,
    WORDINGS,
    captions,
    framed,
    on_the_dial,
)
from ticl.estimation.training.named_lights import learn_lights, read_lights
from ticl.estimation.training.sun_height import ELEVATIONS, HOUR_ANGLES, SCALE, fit_height, height_embeddings
from ticl.estimation.zero_shot import CLIP_SCALE, zero_shot_classes
from ticl.features.cache import OnProgress, cached_features
from ticl.features.datasets import Dataset, Sample, read_dataset
from ticl.sun import light_at

# Morning and afternoon differ too little to learn, so they are told by fixed pairs of phrases: one mixture
# for daylight and one for twilight and night. Gains are in logits per standard deviation of the photos.
CUES = (
    {"photos": 2, "day": 1, "day, 24-hour clock": 1, "words": 1},
    {"photos": 1, "day": 2, "twilight": 2, "night": 1},
)
GAINS, OFFSETS = (0.85, 1.0), (0.3, 0.25)
ZERO_SHOT_SHARE = 0.4  # its mistakes differ from ours
# At full strength these cues would swamp an editor's gradient, so the embeddings hold only a trace.
_SIDE_IN_PICTURE, _SIDE_IN_HOUR = 0.06, 0.25
_TEXT_SCALE = 30
CONFIDENCE = 0.45  # of the logits, so that an estimate's ranges hold the true time as often as they say
EVENING_GAIN, TYPICAL_WEBCAM = 6.0, -0.08  # photos lie near 0.04, and get 0.7 logits


def rebuild(
    photos: Path,
    output: Path,
    device: str | None = None,
    on_progress: OnProgress | None = None,
    *,
    lights: Path | None = None,
    force: bool = False,
) -> Dataset:
    """`lights` is a table of further photos, by light. Returns the timed photos used, with all problems."""
    dataset, named = read_dataset(photos), read_lights(lights) if lights else {}
    timed = cached_features(dataset.files, VIT_L, "clip", device, on_progress)
    untimed = cached_features(list(named), VIT_L, "clip", device, on_progress)
    dataset = dataset.keep(timed.kept, timed.problems + untimed.problems)
    clip = load_clip(VIT_L, pick_device(device))

    def embed_texts(texts: list[str]) -> Tensor:
        return clip.embed_texts(texts).cpu()

    head = fit(torch.from_numpy(timed.vectors), dataset.samples, embed_texts)
    calibrate(head, embed_texts)
    if named:
        labels = torch.tensor(list(named.values()))[untimed.kept]
        learn_lights(head, torch.from_numpy(untimed.vectors), labels)
    record = {"photos": len(dataset.samples), "lights": len(untimed.kept), "captions": len(captions())}
    save_estimator(head, output, record, force=force)
    return dataset


def fit(features: Tensor, samples: Sequence[Sample], embed_texts: Callable[[list[str]], Tensor]) -> Head:
    """From the samples' CLIP features [N, F]."""

    def concept(phrases: Sequence[str]) -> Tensor:
        return F.normalize(embed_texts(framed(phrases)), dim=1).mean(dim=0)

    def standardised(direction: Tensor) -> Tensor:
        return direction / (photos @ direction).std()

    photos, hours = F.normalize(features, dim=1), torch.tensor([ordinary_hours(sample) for sample in samples])
    morning, afternoon = photos[(hours > 5) & (hours < 11)], photos[(hours > 13.5) & (hours < 19)]
    if not (len(morning) and len(afternoon)):
        raise TiclError("the photos must include mornings (05:00 to 11:00) and afternoons (13:30 to 19:00)")
    weight, bias = fit_height(photos, hours, F.normalize(embed_texts(captions()), dim=1))

    cues = {name: concept(after) - concept(before) for name, (before, after) in MIRRORED.items()}
    cues["photos"] = afternoon.mean(dim=0) - morning.mean(dim=0)
    mixtures = (
        torch.stack([share * standardised(cues[name]) for name, share in one.items()]) for one in CUES
    )
    sides = torch.stack([standardised(one.sum(dim=0)) for one in mixtures]) * torch.tensor(GAINS)[:, None]
    offsets = torch.tensor(OFFSETS) - sides @ photos.mean(dim=0)
    after_noon = _after_noon()
    correction = after_noon @ torch.cat([sides, offsets[:, None]], dim=1)
    correction[:, :-1] += ZERO_SHOT_SHARE * CLIP_SCALE * zero_shot_classes(embed_texts)

    adaptor = Adaptor([len(weight), weight.shape[1] + len(sides)], centred=True)
    layer = {
        "weight": torch.cat([weight.T, _SIDE_IN_PICTURE * sides]),
        "bias": torch.cat([bias, _SIDE_IN_PICTURE * offsets]),
    }
    adaptor.layers[0].load_state_dict(layer)
    classes = torch.cat([height_embeddings(), _SIDE_IN_HOUR * after_noon], dim=1)
    dial = torch.stack([concept(on_the_dial(hour)) for hour in range(24)])
    text_classes = _TEXT_SCALE * F.normalize(dial - dial.mean(dim=0), dim=1)
    return Head(adaptor, classes, SCALE, VIT_L, "clip", "hour", text_classes, correction).requires_grad_(
        False
    )


def calibrate(head: Head, embed_texts: Callable[[list[str]], Tensor]) -> None:
    """Makes a fitted head as unsure as it should be, and lets it expect photographers in the evening.

    Of the timed photos with a low or set sun, nine in ten are evenings. A webcam has no such habit, so the
    prior grows with how much more the picture looks like a photo than like a webcam's frame.
    """
    assert head.correction is not None
    head.scale *= CONFIDENCE
    head.correction *= CONFIDENCE
    photo, webcam = (
        F.normalize(embed_texts([frame.format(wording) for wording, _ in WORDINGS]), dim=1).mean(dim=0)
        for frame in (PHOTO_FRAME, WEBCAM_FRAME)
    )
    by_hand = torch.cat([F.normalize(photo - webcam, dim=0), torch.tensor([-TYPICAL_WEBCAM])])
    head.correction += EVENING_GAIN * _after_noon()[:, 1:] * by_hand


def _after_noon() -> Tensor:
    """From −1 in the morning to 1 in the evening, [24, 2]: by day, and at twilight and night."""
    daylight = 1 / (1 + np.exp((12 - ELEVATIONS) / 5))
    return torch.from_numpy(np.sin(HOUR_ANGLES) * np.stack([daylight, 1 - daylight])).float().T


def ordinary_hours(sample: Sample) -> float:
    """The clock time, except under a low sun, where it is when the ordinary day has that light."""
    if sample.date and sample.place and sample.utc_offset is not None:
        light = light_at(sample.hours, sample.date, sample.place, sample.utc_offset)
        if abs(light.elevation) < 10:
            return light.hours
    return sample.hours
