"""The training photos, with their model-labelled setting and light."""

import csv
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from ticl.errors import TiclError
from ticl.images.read import read_photo

LABELS_FILE = Path(__file__).with_name("photo_labels.csv")
PATCH_COUNT = 600  # of DINOv2, per photo
# Hours of the ordinary day that each label stands for.
HOURS = {"day": (9.5, 11, 12.5, 14, 15.5), "sunset": (18.4, 18.9), "dusk": (19.5, 19.8), "night": (21.5, 23)}


@dataclass(frozen=True)
class LabelledPhoto:
    path: Path
    setting: str  # indoors, town, country or other
    light: str  # day, sunset, dusk or night

    def picture(self, longest_side: int) -> Tensor:
        return torch.from_numpy(read_photo(self.path).preview(longest_side))


def labelled_photos(data: Path) -> list[LabelledPhoto]:
    """Those that `data` holds, without the ones marked odd: aurora, fireworks, black and white."""
    with LABELS_FILE.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if not row["odd"] and (data / row["file"]).is_file()]
    if not rows:
        raise TiclError(f"{data} holds none of the photos that {LABELS_FILE} lists")
    return [
        LabelledPhoto(path=data / row["file"], setting=row["setting"], light=row["light"]) for row in rows
    ]
