"""A linear probe on the mean embedding of a video's frames, alone or beside VideoMAE's."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ticl.checkpoints import load_network, save_network
from ticl.errors import TiclError
from ticl.estimation.head import Adaptor, Head
from ticl.features.cache import OnProgress, open_cache
from ticl.features.probe import Standardise, fit
from ticl.scenes.features import frame_features, videomae_features

Features = Literal["both", "ticl", "clip"]


@dataclass(frozen=True)
class Pooling:
    """How a probe turns a video into one vector."""

    features: Features
    frames: int
    backbone: str
    preprocessing: str
    widths: list[int]  # of the adaptor
    centred: bool
    videomae: str | None
    videomae_hash: str | None
    videomae_width: int


class Probe(nn.Module):
    """It keeps its own copy of the head's adaptor. `seen` holds the hashes of the training videos."""

    def __init__(self, scenes: list[str], seen: list[str], **pooling: Any) -> None:
        super().__init__()
        self.scenes, self.seen, self.pooling = scenes, seen, Pooling(**pooling)
        self.adaptor = Adaptor(self.pooling.widths, self.pooling.centred)
        width = self.pool(torch.zeros(1, 1, self.pooling.widths[0]), torch.zeros(1, 0)).shape[1]
        width += self.pooling.videomae_width
        self.standardise = Standardise(width)
        self.linear = nn.Linear(width, len(scenes))
        for parameter in self.linear.parameters():
            nn.init.zeros_(parameter)  # a random start would outweigh the few steps that a small set gives

    @torch.no_grad()
    def pool(self, frames: Tensor, motion: Tensor) -> Tensor:
        spaces = {"ticl": self.adaptor(frames), "clip": frames}
        chosen = [space for name, space in spaces.items() if self.pooling.features in (name, "both")]
        return torch.cat([*(F.normalize(space, dim=-1).mean(dim=1) for space in chosen), motion], dim=1)

    def forward(self, pooled: Tensor) -> Tensor:
        return self.linear(self.standardise(pooled))

    def save(self, path: Path, *, force: bool = False) -> None:
        save_network(
            self,
            path,
            "scenes",
            {"scenes": self.scenes, "seen": self.seen, **asdict(self.pooling)},
            force=force,
        )


def load_probe(path: Path) -> Probe:
    return load_network(path, "scenes", Probe)


def train(
    videos: Mapping[Path, str],
    head: Head,
    *,
    features: Features = "both",
    videomae: str | None = None,
    frames: int = 16,
    epochs: int = 20,
    learning_rate: float = 1e-3,
    device: str | None = None,
    on_progress: OnProgress | None = None,
) -> Probe:
    """`videos` maps each file to its scene.

    The paper probes TICL embeddings alone. A narrow head keeps little but the light, so CLIP's go in too.
    """
    files, scenes = list(videos), sorted(set(videos.values()))
    if len(scenes) < 2:
        raise TiclError("training needs videos of at least two scenes")
    if not 0 < learning_rate <= 1:
        raise TiclError("the learning rate must be above 0 and at most 1")
    if videomae and Path(videomae).is_dir():
        videomae = str(Path(videomae).resolve())
    motion, weights = _motion(files, videomae, device, on_progress)
    embedded = frame_features(files, frames, head.backbone, head.preprocessing, device, on_progress)
    set_up = features, frames, head.backbone, head.preprocessing, head.adaptor.widths, head.adaptor.centred
    probe = Probe(scenes, _hashes(files), **asdict(Pooling(*set_up, videomae, weights, motion.shape[1])))
    probe.adaptor.load_state_dict(head.adaptor.state_dict())
    pooled, labels = probe.pool(embedded, motion), torch.tensor([*map(scenes.index, videos.values())])
    probe.standardise.fit(pooled)
    torch.manual_seed(0)
    optimiser = torch.optim.AdamW(probe.linear.parameters(), learning_rate)
    fit(lambda batch: F.cross_entropy(probe(pooled[batch]), labels[batch]), optimiser, len(files), epochs, 32)
    return probe.eval().requires_grad_(False)


@torch.no_grad()
def predict(
    probe: Probe, files: Sequence[Path], device: str | None = None, on_progress: OnProgress | None = None
) -> list[tuple[str, float]]:
    """Each video's likeliest scene and its probability."""
    pooling = probe.pooling
    motion, weights = _motion(files, pooling.videomae, device, on_progress)
    if weights != pooling.videomae_hash:
        raise TiclError(
            f"the weights of {pooling.videomae} have changed since training; train the probe again"
        )
    features = frame_features(
        files, pooling.frames, pooling.backbone, pooling.preprocessing, device, on_progress
    )
    rows = probe(probe.pool(features, motion)).softmax(dim=1)
    return [(probe.scenes[int(row.argmax())], float(row.max())) for row in rows]


def evaluate(
    probe: Probe, videos: Mapping[Path, str], device: str | None = None, on_progress: OnProgress | None = None
) -> dict[str, Any]:
    """Accuracy, overall and per scene. Training videos and their copies are left out and counted."""
    if unknown := sorted(set(videos.values()) - set(probe.scenes)):
        raise TiclError(f"the probe has no scene {unknown[0]!r}; it knows {', '.join(probe.scenes)}")
    seen = set(probe.seen)
    files = [file for file, digest in zip(videos, _hashes(list(videos)), strict=True) if digest not in seen]
    if not files:
        raise TiclError("the probe was trained on all of these videos; evaluate it on others")
    hits: dict[str, list[bool]] = {}
    for file, (scene, _) in zip(files, predict(probe, files, device, on_progress), strict=True):
        hits.setdefault(videos[file], []).append(scene == videos[file])
    return {
        "videos": len(files),
        "left_out": len(videos) - len(files),
        "accuracy": sum(map(sum, hits.values())) / len(files),
        "accuracy_by_scene": {scene: fmean(hits[scene]) for scene in sorted(hits)},
    }


def _motion(
    files: Sequence[Path], videomae: str | None, device: str | None, on_progress: OnProgress | None
) -> tuple[Tensor, str | None]:
    if videomae is None:
        return torch.empty(len(files), 0), None
    features, weights = videomae_features(files, videomae, device, on_progress)
    return F.normalize(features, dim=1), weights


def _hashes(files: Sequence[Path]) -> list[str]:
    with open_cache() as cache:
        return [cache.digest(file).hex() for file in files]
