"""Teaching a head from photos that have a named light and no time, such as sunsets from a gallery."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.errors import TiclError
from ticl.estimation.day import ordinary_day
from ticl.estimation.head import Head
from ticl.tables import read_table
from ticl.tables.cells import fold

LIGHTS = ("day", "golden hour", "twilight", "night")
_SYNONYMS = {"sunrise": "golden hour", "sunset": "golden hour", "dawn": "twilight", "dusk": "twilight"}
_WRONG_LABELS = 0.06
_BALANCE = 0.4  # 0 weighs each light by its share of the day, and 1 weighs all alike
_WEIGHT_DECAY = 1e-3


def read_lights(source: Path) -> dict[Path, int]:
    """Each photo's position in `LIGHTS`, from a CSV or a folder's manifest.csv."""
    table, lights = source / "manifest.csv" if source.is_dir() else source, {}
    for row in read_table(table, {"file": [], "light": []}):
        if (name := _SYNONYMS.get(fold(row["light"]), fold(row["light"]))) not in LIGHTS:
            raise row.error(f"light {row['light']!r} is not one of {', '.join([*LIGHTS, *_SYNONYMS])}")
        lights[row.path("file")] = LIGHTS.index(name)
    return lights


def learn_lights(head: Head, features: Tensor, lights: Tensor) -> None:
    """Adds to the head's correction one direction for each light, from CLIP features [N, F] and labels [N].

    A label says nothing of the side of noon, so all the hours with that light share its likelihood.
    """
    assert head.correction is not None
    counts = lights.bincount(minlength=len(LIGHTS))
    if not counts.all():
        raise TiclError(f"the photos of named lights include no {LIGHTS[int(counts.argmin())]}")
    names = np.array([light.kind for light in ordinary_day().lights]).reshape(24, -1, 1)
    shares = torch.from_numpy((names == LIGHTS).mean(axis=1)).float()  # of each hour, [24, 4]
    likelihoods = (1 - _WRONG_LABELS) * shares.T[lights] + _WRONG_LABELS / len(LIGHTS)
    weights = (shares.mean(dim=0) ** (1 - _BALANCE) / counts)[lights]
    photos, before = F.normalize(features, dim=1), head.probabilities(features).log()
    directions = torch.zeros(len(LIGHTS), photos.shape[1], requires_grad=True)
    optimiser = torch.optim.LBFGS([directions], max_iter=100, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimiser.zero_grad()
        after = (before + photos @ (shares @ directions).T).softmax(dim=1)
        surprise = -(after * likelihoods).sum(dim=1).log()
        loss = weights @ surprise / weights.sum() + _WEIGHT_DECAY * directions.square().sum()
        loss.backward()
        return loss

    optimiser.step(closure)
    head.correction[:, :-1] += shares @ directions.detach()
