"""The two CLIPTime heads on frozen ViT-B/32 embeddings, and their training."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ticl.catalogue.hub import VIT_B
from ticl.checkpoints import load_network, save_network
from ticl.cliptime.data import Frame
from ticl.devices import pick_device
from ticl.errors import TiclError
from ticl.features.cache import OnProgress, cached_features
from ticl.features.probe import Standardise, fit

_WIDTH = 512


@dataclass(frozen=True)
class Prediction:
    stage: str
    probability: float  # of that stage
    hours: float


class ClipTime(nn.Module):
    """`span` is the least and greatest time in training, and `runs` names the runs that it saw."""

    def __init__(self, stages: list[str], span: list[float], uses_text: bool, runs: list[str]) -> None:
        super().__init__()
        self.stages, self.span, self.uses_text, self.runs = stages, span, uses_text, runs
        self.standardise = Standardise(_WIDTH)
        self.stage_head = nn.Linear(_WIDTH, len(stages))
        layers = [nn.TransformerEncoderLayer(_WIDTH, 8, 2048, batch_first=True) for _ in range(2)]
        self.time_transformer = nn.Sequential(*layers)
        self.time_head = nn.Linear(_WIDTH, 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Stage logits [B, S], and time as a share of the span [B]."""
        features = self.standardise(features)
        pooled = self.time_transformer(features[:, None]).mean(dim=1)  # one token, as published
        return self.stage_head(features), self.time_head(pooled).sigmoid()[:, 0]

    def save(self, path: Path, *, force: bool = False) -> None:
        settings = {name: getattr(self, name) for name in ("stages", "span", "uses_text", "runs")}
        save_network(self, path, "cliptime", settings, force=force)


def load_cliptime(path: Path) -> ClipTime:
    return load_network(path, "cliptime", ClipTime)


def train(
    frames: Sequence[Frame],
    use_text: bool = False,
    epochs: int = 30,
    seed: int = 0,
    device: str | None = None,
    on_progress: OnProgress | None = None,
) -> ClipTime:
    """Minimises cross-entropy plus the mean squared error of the scaled time."""
    names = sorted({frame.stage for frame in frames})
    stages = sorted(names, key=lambda stage: fmean(frame.hours for frame in frames if frame.stage == stage))
    first, last = min(frame.hours for frame in frames), max(frame.hours for frame in frames)
    if len(stages) < 2 or first == last:
        raise TiclError("training needs frames of at least two stages and two times")
    chosen = pick_device(device)
    texts = [frame.description for frame in frames] if use_text else None
    features = _embed([frame.file for frame in frames], texts, device, on_progress).to(chosen)
    labels = torch.tensor([stages.index(frame.stage) for frame in frames], device=chosen)
    shares = torch.tensor([(frame.hours - first) / (last - first) for frame in frames], device=chosen)

    torch.manual_seed(seed)
    model = ClipTime(stages, [first, last], use_text, sorted({frame.run for frame in frames})).to(chosen)
    model.standardise.fit(features)

    def loss_of(batch: Tensor) -> Tensor:
        logits, predicted = model(features[batch])
        return F.cross_entropy(logits, labels[batch]) + F.mse_loss(predicted, shares[batch])

    groups = [
        {"params": model.stage_head.parameters(), "lr": 3e-3},
        {"params": [*model.time_transformer.parameters(), *model.time_head.parameters()], "lr": 1e-4},
    ]
    fit(loss_of, torch.optim.AdamW(groups, fused=True), len(frames), epochs, 64, on_progress)
    return model.cpu().eval().requires_grad_(False)


@torch.no_grad()
def predict(
    model: ClipTime,
    files: Sequence[Path],
    texts: Sequence[str] | None = None,
    device: str | None = None,
    on_progress: OnProgress | None = None,
) -> list[Prediction]:
    """`texts`, one per file, are for a model that was trained with descriptions."""
    if model.uses_text != (texts is not None):
        trained, advice = ("with", "give one with") if model.uses_text else ("without", "leave out")
        raise TiclError(f"this model was trained {trained} descriptions; {advice} --text")
    first, last = model.span
    predictions = []
    for batch in _embed(files, texts, device, on_progress).split(1024):
        logits, shares = model(batch)
        for row, share in zip(logits.softmax(dim=1), shares.tolist(), strict=True):
            stage = model.stages[int(row.argmax())]
            predictions.append(Prediction(stage, float(row.max()), first + share * (last - first)))
    return predictions


def _embed(
    files: Sequence[Path], texts: Sequence[str] | None, device: str | None, on_progress: OnProgress | None
) -> Tensor:
    """Unit image embeddings, plus those of the descriptions if there are any."""
    if texts is not None and not all(texts):
        raise TiclError(f"{files[list(texts).index('')]} has no description")
    found = cached_features(files, VIT_B, device=device, on_progress=on_progress)
    if found.problems:
        raise TiclError(f"{found.problems[0]} ({len(found.problems)} of {len(files)} files are unreadable)")
    features = F.normalize(torch.from_numpy(found.vectors), dim=1)
    if texts is None:
        return features
    from ticl.backbones.clip import load_clip  # slow to import, and not needed for cached pictures

    rows = {text: row for row, text in enumerate(dict.fromkeys(texts))}
    embedded = load_clip(VIT_B, pick_device(device)).embed_texts(list(rows)).cpu()
    return features + F.normalize(embedded, dim=1)[[rows[text] for text in texts]]
