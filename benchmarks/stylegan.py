"""StyleGAN2 at the published sizes with random weights, and the detail transfer, on the CPU."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from ticl.editing.optimise.adam import gradient
from ticl.editing.output import paint_photo
from ticl.generators.detail import detail_painter
from ticl.generators.stylegan.loading import load_stylegan, save_stylegan
from ticl.generators.stylegan.network import Architecture, StyleGan
from ticl.images.photo import Photo

CPU = torch.device("cpu")


def timed(label, function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    print(f"| {label} | {time.perf_counter() - start:.2f} |", flush=True)
    return result


def ticl(*arguments):
    subprocess.run([sys.executable, "-m", "ticl", *map(str, arguments)], check=True, capture_output=True)


def transfer(photo):
    before, after = torch.rand(2, 1, 3, 256, 256)
    paint_photo(detail_painter(torch.from_numpy(photo.preview(512)), before, after, photo.size), photo, CPU)


def main(folder):
    print("| Work | Seconds |\n|---|---|")
    timed("`ticl models`", ticl, "models")
    for side in (256, 1024):
        path = folder / f"{side}.safetensors"
        save_stylegan(StyleGan(Architecture.published(side)), path)
        network = timed(f"Load a {side} px generator", load_stylegan, str(path), CPU)
        timed(f"Draw a seed, {side} px", network, network.latents([0]))
        timed(f"Draw and differentiate, {side} px", gradient, network, network.latents([0]))
    timed("`ticl models convert`, 1024 px", ticl, "models", "convert", path, folder / "copy.safetensors")
    for height, width in ((950, 1265), (3000, 4000)):
        photo = Photo(np.random.default_rng(0).integers(0, 256, (height, width, 3), dtype=np.uint8))
        timed(f"Carry a change onto a {height * width / 1e6:.1f} MP photo", transfer, photo)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
