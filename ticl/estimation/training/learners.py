"""Each kind of estimator as something to optimise: a module from a batch's positions to its loss."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ticl.backbones.named import PREVIEW_SIDE
from ticl.backbones.resnet import augmented, load_resnet, resized
from ticl.estimation.head import Adaptor, Head
from ticl.estimation.regressor import Regressor
from ticl.estimation.settings import TrainSettings
from ticl.estimation.time_encoder import TimeEncoder
from ticl.images.read import read_preview
from ticl.losses.contrastive import SEGSORT_CONCENTRATION, contrastive_loss, segsort_loss, spherical_kmeans


class Learner(nn.Module):
    """Data are plain attributes, already on the device, so that distributed training does not sync them."""

    weight_decay = 0.0

    def epoch(self) -> Tensor:
        """The positions of the samples to visit next, in order."""
        raise NotImplementedError

    def rate_factor(self, progress: float) -> float:
        return 1.0

    def finish(self) -> Head | Regressor:
        raise NotImplementedError


class _HeadLearner(Learner):
    weight_decay = 1e-6

    def __init__(self, features: Tensor, targets: Tensor, classes: int, settings: TrainSettings) -> None:
        super().__init__()
        self.features, self.targets, self.class_count, self.settings = features, targets, classes, settings
        width = features.shape[1]
        self.adaptor = Adaptor([width, width // 4, width] if settings.adaptor else [width])

    def epoch(self) -> Tensor:
        return torch.randperm(len(self.features))

    def rate_factor(self, progress: float) -> float:
        """Halved ten times: every second epoch of the paper's twenty."""
        return 0.5 ** math.floor(10 * progress + 1e-9)

    def embed(self, positions: Tensor) -> Tensor:
        return F.normalize(self.adaptor(self.features[positions]), dim=1)

    def head(self, classes: Tensor, scale: float) -> Head:
        settings = self.settings
        return Head(self.adaptor, classes, scale, settings.backbone, settings.preprocessing, settings.label)


class Contrastive(_HeadLearner):
    def __init__(self, features: Tensor, targets: Tensor, classes: int, settings: TrainSettings) -> None:
        super().__init__(features, targets, classes, settings)
        self.time_encoder = TimeEncoder(classes, features.shape[1], settings.time_encoding)
        self.log_scale = nn.Parameter(torch.tensor(math.log(1 / 0.07)))
        # A class without photos would never be a negative, and could end up as anyone's answer.
        self.empty = targets.bincount(minlength=classes) == 0

    def forward(self, positions: Tensor) -> Tensor:
        targets = self.targets[positions]
        counts = targets.bincount(minlength=self.class_count) + self.empty
        classes = F.normalize(self.time_encoder(), dim=1)
        return contrastive_loss(self.embed(positions), classes, targets, self.log_scale.exp(), counts).mean()

    def finish(self) -> Head:
        # Every batch holds the same classes, so batch norm's batch statistics are exact; running ones lag.
        for module in self.time_encoder.modules():
            module.train(isinstance(module, nn.BatchNorm1d))
        return self.head(self.time_encoder(), float(self.log_scale.exp()))


class SegSort(_HeadLearner):
    def epoch(self) -> Tensor:
        with torch.no_grad():
            present = self.targets.unique()
            centres = [spherical_kmeans(self._embed_class(int(target))) for target in present]
        self.prototypes = torch.cat(centres)
        self.prototype_targets = present.repeat_interleave(
            present.new_tensor([len(part) for part in centres])
        )
        return super().epoch()

    def forward(self, positions: Tensor) -> Tensor:
        targets = self.targets[positions]
        return segsort_loss(self.embed(positions), targets, self.prototypes, self.prototype_targets).mean()

    def finish(self) -> Head:
        """Class means stand in for time embeddings. The paper scores this one by nearest neighbour."""
        sums = [self._embed_class(target).sum(dim=0) for target in range(self.class_count)]
        return self.head(torch.stack(sums), SEGSORT_CONCENTRATION)

    def _embed_class(self, target: int) -> Tensor:
        return self.embed((self.targets == target).nonzero()[:, 0])


class _RegressorLearner(Learner):
    def __init__(self, regressor: Regressor, hours: Tensor) -> None:
        super().__init__()
        self.regressor, self.hours = regressor, hours

    def epoch(self) -> Tensor:
        """As many draws as there are photos, with every hour that has any equally likely."""
        hour = self.hours.long().cpu()
        return torch.multinomial(1 / hour.bincount()[hour], len(hour), replacement=True)

    def loss(self, inputs: Tensor, positions: Tensor) -> Tensor:
        return self.regressor.loss(self.regressor(inputs), self.hours[positions]).mean()

    def finish(self) -> Regressor:
        return self.regressor


class OnFeatures(_RegressorLearner):
    def __init__(self, features: Tensor, hours: Tensor, settings: TrainSettings) -> None:
        super().__init__(
            Regressor(settings.model, features.shape[1], settings.backbone, settings.preprocessing), hours
        )
        self.features = features
        self.regressor.trunk[0].fit(features)

    def forward(self, positions: Tensor) -> Tensor:
        return self.loss(self.features[positions], positions)


class FineTuned(_RegressorLearner):
    def __init__(self, files: Sequence[Path], hours: Tensor, settings: TrainSettings) -> None:
        trunk = load_resnet(settings.backbone)
        regressor = Regressor(
            settings.model, trunk.num_features, settings.backbone, settings.preprocessing, True
        )
        regressor.trunk.load_state_dict(trunk.state_dict())
        super().__init__(regressor, hours)
        self.files = files

    def forward(self, positions: Tensor) -> Tensor:
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            images = list(pool.map(_read_square, (self.files[position] for position in positions)))
        return self.loss(augmented(torch.cat(images).to(self.hours.device)), positions)


def _read_square(file: Path) -> Tensor:
    return resized(torch.from_numpy(read_preview(file, PREVIEW_SIDE).preview(PREVIEW_SIDE)))
