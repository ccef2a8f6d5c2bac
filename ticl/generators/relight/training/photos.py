"""The training photos, with their model-labelled setting and light."""

import csv
from dataclasses import dataclass
from pathlib import Path

from ticl.errors import TiclError

LABELS_FILE = Path(__file__).with_name("photo_labels.csv")
PATCH_COUNT = 600  # of DINOv2, per photo


@dataclass(frozen=True)
class LabelledPhoto:
    path: Path
    setting: str  # indoors, town, country or other
    light: str  # day, sunset, dusk or night


def labelled_photos(data: Path) -> list[LabelledPhoto]:
    """Those that `data` holds, without the ones marked odd: aurora, fireworks, black and white."""
    with LABELS_FILE.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if not row["odd"] and (data / row["file"]).is_file()]
    if not rows:
        raise TiclError(f"{data} holds none of the photos that {LABELS_FILE} lists")
    return [
        LabelledPhoto(path=data / row["file"], setting=row["setting"], light=row["light"]) for row in rows
    ]
