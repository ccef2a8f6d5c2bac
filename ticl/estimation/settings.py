"""What to train and how. Loads no torch."""

from dataclasses import dataclass
from typing import Annotated, Literal

from ticl.backbones.named import BACKBONES, is_clip
from ticl.catalogue.hub import RESNET_FILES, VIT_L
from ticl.errors import TiclError
from ticl.options import Option, Options

Model = Literal["ticl", "scalar", "cyclic", "von-mises"]
Label = Literal["hour", "month", "month-hour", "season-hour"]
TimeEncoding = Literal["one-hot", "rff", "time2vec", "none"]
Loss = Literal["contrastive", "segsort"]
Preprocessing = Literal["clip", "authors"]


@dataclass(frozen=True, kw_only=True)
class TrainSettings(Options):
    """The defaults are the TICL paper's recipe. None stands for the published value for the model."""

    model: Annotated[Model, Option("A TICL head, or a regressor.")] = "ticl"
    label: Annotated[Label, Option("What the classes are.")] = "hour"
    classes: Annotated[int, Option("Parts of the day.", within=(2, 288))] = 24
    backbone: Annotated[str, Option(f"{', '.join(BACKBONES)} or a CLIP weights file.")] = VIT_L
    preprocessing: Annotated[Preprocessing, Option("For CLIP: its own, or the TICL authors'.")] = "clip"
    adaptor: Annotated[bool, Option("Learn no image-time adaptor.")] = True
    time_encoding: Annotated[TimeEncoding, Option("none gives each class a free vector.")] = "one-hot"
    loss: Annotated[Loss, Option("Of a TICL head.")] = "contrastive"
    finetune: Annotated[bool, Option("Train a regressor's ResNet too.")] = False
    epochs: Annotated[int, Option("Passes over the photos.", within=(1, 10**6))] = 20
    batch_size: Annotated[
        int | None, Option("Over all processes. Default: up to 512; regressors 64.", within=(2, 10**6))
    ] = None
    learning_rate: Annotated[
        float | None, Option("Default: 5e-4; regressors 1e-4.", within=(1e-12, 1e12))
    ] = None
    seed: Annotated[int, Option("For random choices.", within=(0, 2**32))] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.finetune and (self.model == "ticl" or self.backbone not in RESNET_FILES):
            raise TiclError("--finetune needs a regressor as --model and resnet18 or resnet50 as --backbone")
        if self.model != "ticl":
            self.refuse(
                ["label", "classes", "adaptor", "time_encoding", "loss"], f"with --model {self.model}"
            )
        if self.loss == "segsort":
            self.refuse(["adaptor", "time_encoding"], "with --loss segsort")
        if not is_clip(self.backbone):
            self.refuse(["preprocessing"], f"with --backbone {self.backbone}")
        if self.label == "month":
            self.refuse(["classes"], "with --label month")
        if self.label != "hour" and self.time_encoding in ("rff", "time2vec"):
            raise TiclError(f"--time-encoding {self.time_encoding} codes a clock time: it needs --label hour")

    def batch_for(self, samples: int) -> int:
        # The paper's 512 would leave a few hundred photos with two steps an epoch.
        published = min(512, max(16, samples // 32)) if self.model == "ticl" else 64
        return self.batch_size or published

    @property
    def rate(self) -> float:
        return self.learning_rate or (5e-4 if self.model == "ticl" else 1e-4)
