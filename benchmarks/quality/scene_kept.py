"""How the check for a lost scene scores relit pictures, real nights and other scenes."""

import argparse
from pathlib import Path

import numpy as np
import torch

from ticl.editing.batching import edit_in_batches
from ticl.editing.editor import Request
from ticl.editing.methods import load_editor, read_settings
from ticl.editing.output import deliver
from ticl.editing.scene_kept import LOST_BELOW, scene_kept
from ticl.images.find import images_in
from ticl.images.read import read_preview
from ticl.sun import Light

SIDE = 512


def main(pairs):
    days, nights = (
        [read_preview(path, SIDE) for path in images_in(pairs / when)] for when in ("day", "night")
    )
    editor = load_editor(read_settings({"method": "relight"}))
    edits = edit_in_batches(editor, (Request(day, Light.at(22)) for day in days))
    results = {
        "its relight edit to 22:00": map(deliver, edits, days),
        "the real night": nights,
        "another scene by day": days[len(days) // 2 :] + days[: len(days) // 2],
    }
    print("| A day against | Lowest | Median | Highest | Called lost |\n|---|--:|--:|--:|--:|")
    for name, photos in results.items():
        scores = np.array(
            [
                scene_kept(*(torch.from_numpy(photo.preview(SIDE)) for photo in pair))
                for pair in zip(days, photos, strict=True)
            ]
        )
        figures = " | ".join(f"{score:.2f}" for score in np.percentile(scores, [0, 50, 100]))
        print(f"| {name} | {figures} | {(scores < LOST_BELOW).sum()} of {len(scores)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, help="day/ and night/, with the same names in each")
    main(parser.parse_args().pairs)
