"""A trained TICL head: CLIP features and times of day in one space."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Adaptor(nn.Module):
    """Linear layers of the given widths with ReLU between them. A single width makes it the identity.

    The paper's takes features as they are, has no bias and ends in a ReLU. A `centred` one takes them at
    unit length, has biases and ends in a linear layer, as the packaged head does.
    """

    def __init__(self, widths: Sequence[int], centred: bool = False) -> None:
        super().__init__()
        self.widths, self.centred = list(widths), centred
        self.layers = nn.ModuleList(nn.Linear(*pair, bias=centred) for pair in pairwise(widths))

    def forward(self, features: Tensor) -> Tensor:
        states = F.normalize(features, dim=-1) if self.centred else features
        for layer in self.layers:
            states = layer(states)
            if not (self.centred and layer is self.layers[-1]):
                states = states.relu()
        return states


class Head(nn.Module):
    """An adaptor and one embedding per class, with the backbone set-up that it was trained on.

    The classes split the day evenly, unless `label` names another scheme of `estimation.labels`.
    """

    classes: Tensor  # [C, D], unit length
    text_classes: Tensor | None  # [C, F], scaled: the classes in CLIP's text space, if they differ
    correction: Tensor | None  # [C, F + 1]: weights and bias added to the logits, for cues other than light

    def __init__(
        self,
        adaptor: Adaptor,
        classes: Tensor,
        scale: float,
        backbone: str,
        preprocessing: str,
        label: str = "hour",
        text_classes: Tensor | None = None,
        correction: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.adaptor, self.scale, self.label = adaptor, scale, label
        self.backbone, self.preprocessing = backbone, preprocessing
        self.register_buffer("classes", F.normalize(classes, dim=-1))
        self.register_buffer("text_classes", text_classes)
        self.register_buffer("correction", correction)

    @property
    def reads_the_sun(self) -> bool:
        """Whether its classes are lights, named by their hour on the ordinary day, and not clock times.

        Only such heads need a correction: `ticl train` leaves every cue to the adaptor.
        """
        return self.correction is not None

    def embed(self, features: Tensor) -> Tensor:
        """Unnormalised CLIP image features [B, F] to unit TICL embeddings [B, D]. Differentiable."""
        return F.normalize(self.adaptor(features), dim=-1)

    def probabilities(self, features: Tensor) -> Tensor:
        """The correction is left out of `embed`, so that editors change the light and not its other cues."""
        logits = self.scale * self.embed(features) @ self.classes.T
        if self.correction is not None:
            logits = logits + F.linear(
                F.normalize(features, dim=-1), self.correction[:, :-1], self.correction[:, -1]
            )
        return logits.softmax(dim=-1)

    def text_probabilities(self, features: Tensor) -> Tensor:
        """The paper's text query: CLIP text features against the classes, without the adaptor."""
        classes = self.scale * self.classes if self.text_classes is None else self.text_classes
        return (F.normalize(features, dim=-1) @ classes.T).softmax(dim=-1)

    def embed_hours(self, hours: Sequence[float]) -> Tensor:
        """Unit embeddings [N, D], blended between neighbouring classes so that any minute has its own."""
        count = len(self.classes)
        position = torch.tensor(hours, device=self.classes.device) * count / 24 - 0.5
        lower = position.floor().long()
        blend = (position - lower)[:, None]
        return F.normalize(self.classes[lower % count].lerp(self.classes[(lower + 1) % count], blend), dim=-1)
