"""What to train and how. Loads no torch."""

import math
from dataclasses import dataclass, fields
from typing import Literal, get_args

from ticl.backbones.named import is_clip
from ticl.catalogue.hub import RESNET_FILES, VIT_L
from ticl.errors import TiclError

Model = Literal["ticl", "scalar", "cyclic", "von-mises"]
Label = Literal["hour", "month", "month-hour", "season-hour"]
TimeEncoding = Literal["one-hot", "rff", "time2vec", "none"]
Loss = Literal["contrastive", "segsort"]
Preprocessing = Literal["clip", "authors"]

_CHOICES = {
    "model": Model,
    "label": Label,
    "time_encoding": TimeEncoding,
    "loss": Loss,
    "preprocessing": Preprocessing,
}
_MOST_CLASSES = 288


@dataclass(frozen=True)
class TrainSettings:
    """The defaults are the TICL paper's recipe. None stands for the published value for the model."""

    model: Model = "ticl"
    label: Label = "hour"
    classes: int = 24  # parts of the day
    backbone: str = VIT_L
    preprocessing: Preprocessing = "clip"
    adaptor: bool = True
    time_encoding: TimeEncoding = "one-hot"
    loss: Loss = "contrastive"
    finetune: bool = False
    epochs: int = 20
    batch_size: int | None = None
    learning_rate: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in get_args(choices):
                raise TiclError(f"{name} must be one of {', '.join(get_args(choices))}")
        if not 2 <= self.classes <= _MOST_CLASSES:
            raise TiclError(f"--classes must be between 2 and {_MOST_CLASSES}")
        if self.epochs < 1 or (self.batch_size is not None and self.batch_size < 2):
            raise TiclError("--epochs must be at least 1 and --batch-size at least 2")
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise TiclError("--learning-rate must be above 0")
        if self.finetune and (self.model == "ticl" or self.backbone not in RESNET_FILES):
            raise TiclError("--finetune needs a regressor as --model and resnet18 or resnet50 as --backbone")
        if self.model != "ticl":
            self._unused(f"--model {self.model}", "label", "classes", "adaptor", "time_encoding", "loss")
        if self.loss == "segsort":
            self._unused("--loss segsort", "adaptor", "time_encoding")
        if not is_clip(self.backbone):
            self._unused(f"--backbone {self.backbone}", "preprocessing")
        if self.label == "month":
            self._unused("--label month", "classes")
        if self.label != "hour" and self.time_encoding in ("rff", "time2vec"):
            raise TiclError(f"--time-encoding {self.time_encoding} codes a clock time: it needs --label hour")

    def _unused(self, reason: str, *names: str) -> None:
        for field in fields(self):
            if field.name in names and getattr(self, field.name) != field.default:
                option = "no-adaptor" if field.name == "adaptor" else field.name.replace("_", "-")
                raise TiclError(f"--{option} does not apply to {reason}")

    def batch_for(self, samples: int) -> int:
        # The paper's 512 would leave a few hundred photos with two steps an epoch.
        published = min(512, max(16, samples // 32)) if self.model == "ticl" else 64
        return self.batch_size or published

    @property
    def rate(self) -> float:
        return self.learning_rate or (5e-4 if self.model == "ticl" else 1e-4)
