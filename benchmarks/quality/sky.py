"""The sky matte, as the relight editor computes it, against masks that people drew.

    python benchmarks/quality/sky.py MASKS [--half 1|2]

MASKS holds manifest.csv, with the columns file, mask, mask_kind and classes, and a folder for each source.
A mask of kind sky_alpha is 0 to 255; one of kind class_ids has 1 for sky, 6 for plants and 255 for unknown.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from ticl.backbones.dino import load_dino
from ticl.editing.relight.perception import working_picture
from ticl.generators.relight.filters import Array, resize
from ticl.generators.relight.matte import find_matte
from ticl.generators.relight.regions import REGIONS, load_region_model
from ticl.images.read import read_photo
from ticl.tables import Row, markdown_table, read_table

CPU = torch.device("cpu")
SKY, PLANT, UNKNOWN = 1, 6, 255


def sky_share(file: Path) -> Array:
    picture = working_picture(read_photo(file))
    reading = load_region_model(CPU).read(picture, load_dino(CPU))
    image = np.ascontiguousarray(picture[0].permute(1, 2, 0).numpy())
    return find_matte(
        image, reading.sky, *(reading.shares[REGIONS.index(name)] for name in ("plant", "water"))
    ).share(image)


def count_pixels(row: Row) -> Array:
    """[2, 256]: the pixels of each class that were taken for sky, and all of them."""
    classes = np.asarray(Image.open(row.path("mask")))
    if row["mask_kind"] == "sky_alpha":
        classes = np.where(classes > 127, SKY, 0)
    taken = resize(sky_share(row.path("file")), classes.shape) > 0.5
    return np.stack([np.bincount(pixels, minlength=256) for pixels in (classes[taken], classes.ravel())])


def figures(counts: Array, ignored: list[int]) -> list[str]:
    """The sky's IoU and the share of the ground taken for it, over the pixels of all pictures together."""
    wrong, ground = np.delete(counts, [SKY, *ignored], axis=1).sum(axis=1)
    found, sky = counts[:, SKY]
    return [f"{found / (sky + wrong):.3f}", f"{wrong / ground:.2%}"]


def main(masks: Path, half: int | None) -> None:
    sources = defaultdict(list)
    for row in read_table(masks / "manifest.csv", {"file": [], "mask": [], "mask_kind": [], "classes": []}):
        if "sky" in row["classes"].split():
            sources[row.path("file").parent.name].append(row)
    table = []
    for source, rows in sources.items():
        chosen = sorted(rows, key=lambda row: row["file"])[slice(half - 1, None, 2) if half else slice(None)]
        counts = np.sum([count_pixels(row) for row in chosen], axis=0)
        # An outline drawn round a bare tree counts the sky between its branches as plant.
        table.append(
            [source, str(len(chosen)), *figures(counts, [UNKNOWN]), *figures(counts, [UNKNOWN, PLANT])]
        )
    measures = ["Sky IoU", "Ground taken for sky"]
    print(
        markdown_table(["Source", "Pictures", *measures, *(f"{m}, without plants" for m in measures)], table)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("masks", type=Path)
    parser.add_argument("--half", type=int, choices=(1, 2), help="every other picture of each source")
    main(**vars(parser.parse_args()))
