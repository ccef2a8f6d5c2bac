"""Window IoU on the fifth of CMP's facades that the part network was not trained on.

    python benchmarks/quality/windows.py DATA [--cache DIR]

The truth is CMP's windows and blinds. Pixels are pooled over all facades.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from ticl.backbones.dino import load_dino
from ticl.files import cache_dir
from ticl.generators.relight.filters import length_unit, resize
from ticl.generators.relight.parts import PARTS, load_part_network
from ticl.generators.relight.training.parts_examples import (
    CMP_BLIND,
    CMP_WINDOW,
    FACADE_PATCHES,
    read_classes,
    read_pixels,
    split_facades,
)
from ticl.generators.relight.training.patches import cached_patches
from ticl.generators.relight.window_panes import find_panes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with masks/cmp")
    parser.add_argument("--cache", type=Path, default=cache_dir() / "patches")
    options = parser.parse_args()
    cpu = torch.device("cpu")
    network, dino, facades = load_part_network(cpu), load_dino(cpu), split_facades(options.data)[1]
    counts = {"network": np.zeros(3), "panes": np.zeros(3)}
    for file in facades:
        truth = np.isin(read_classes(file), [CMP_WINDOW, CMP_BLIND])
        working_shape = tuple(round(side / length_unit(truth)) for side in truth.shape)
        image = resize(read_pixels(file) / 255, working_shape)
        patches = cached_patches(file, FACADE_PATCHES, dino, options.cache)
        found = network.find(torch.from_numpy(image).permute(2, 0, 1)[None], patches[None])
        chances = dict(zip(PARTS, found[0].numpy(), strict=True))
        panes = find_panes(chances["window"], chances["shop"], image)
        masks = {"network": chances["window"], "panes": panes.alpha * ~panes.is_shop[panes.labels]}
        for name, soft in masks.items():
            mask = resize(soft, truth.shape) > 0.5
            counts[name] += (mask & truth).sum(), mask.sum(), truth.sum()
    for name, (both, said, true) in counts.items():
        print(
            f"{name}: IoU {both / (said + true - both):.3f}, precision {both / said:.3f}, "
            f"recall {both / true:.3f} on {len(facades)} facades"
        )


if __name__ == "__main__":
    main()
