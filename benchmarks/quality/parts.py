"""Precision and recall per object, on the tenth of the outlined photos that the part network never saw.

    python benchmarks/quality/parts.py DATA [--cache DIR]

A blob of chances above a half is right if a third of it lies on the part, and is not counted if most of it
lies where the labels are unsure. An object is found if such blobs cover a third of it.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage

from ticl.backbones.dino import load_dino
from ticl.files import cache_dir
from ticl.generators.relight.filters import Array, grow, resize
from ticl.generators.relight.parts import PARTS, PartNetwork, load_part_network
from ticl.generators.relight.training.parts_examples import Example, Labels, read_outlined

SMALLEST_BLOB = 4  # pixels


def shares_on(objects: Array, mask: Array) -> Array:
    """Of each connected piece of `objects`."""
    pieces = ndimage.label(objects)[0].ravel()
    sizes = np.bincount(pieces)[1:]
    return (np.bincount(pieces, mask.ravel())[1:] / sizes)[sizes >= SMALLEST_BLOB]


def report(network: PartNetwork, examples: Iterable[Example]) -> None:
    counts = {part: np.zeros(4, int) for part in PARTS}
    for example in examples:
        labels = Labels.unpacked(example.labels)
        image = torch.from_numpy(example.pixels).permute(2, 0, 1)[None] / 255
        for part, chance in zip(PARTS, network.find(image, example.patches[None])[0].numpy(), strict=True):
            said, truth = resize(chance, example.pixels.shape) > 0.5, labels.present[part]
            right = shares_on(said, grow(truth, 1)) > 1 / 3
            counted = right | (shares_on(said, labels.known[part]) > 0.5)
            found = shares_on(truth, said) > 1 / 3
            counts[part] += right.sum(), counted.sum(), found.sum(), len(found)
    for part, (right, said, found, true) in counts.items():
        print(
            f"{part}: precision {right / max(said, 1):.2f} of {said}, "
            f"recall {found / max(true, 1):.2f} of {true}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with lights and photos")
    parser.add_argument("--cache", type=Path, default=cache_dir() / "patches")
    options = parser.parse_args()
    cpu = torch.device("cpu")
    report(load_part_network(cpu), read_outlined(options.data, load_dino(cpu), options.cache, held_out=True))


if __name__ == "__main__":
    main()
