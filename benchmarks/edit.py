"""Whole edits with the published weights, already cached: `python benchmarks/edit.py [WORD]`.

Command-line rows time the whole process. WORD keeps only the rows whose name has it.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_image


def make_photo(path: Path, megapixels: float) -> Path:
    """The demo photo enlarged, with grain so that it compresses like a camera's file."""
    width = round((megapixels * 1e6 * 4 / 3) ** 0.5)
    pixels = np.array(Image.fromarray(load_sample_image("china.jpg")).resize((width, width * 3 // 4)))
    grain = np.random.default_rng(0).integers(0, 8, pixels.shape, dtype=np.uint8)
    Image.fromarray(np.minimum(pixels, 247) + grain).save(path, quality=92)
    return path


def time_command(*arguments: object) -> tuple[float, float]:
    """Seconds and peak gigabytes."""
    began = time.perf_counter()
    command = [str(Path(sys.executable).with_name("ticl-edit")), *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - began, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def main(word: str = "") -> None:
    print("| Edit | Seconds | Peak GB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        night = ["--target", "22:00", "--force", "-o", folder / "out.jpg"]
        cases = {
            "`--help`": (0.3, ["--help"]),  # first, as a child's peak memory starts at this process's
            "0.3 MP": (0.3, night),
            "12 MP": (12, night),
            "12 MP, `--steps 0`": (12, [*night, "--steps", 0]),
            "100 MP": (100, night),
            "12 MP, `--sweep 05:00-23:00` to MP4": (12, ["--sweep", "05:00-23:00", "-o", folder / "day.mp4"]),
        }
        for case, (megapixels, options) in cases.items():
            if word in case:
                seconds, gigabytes = time_command(make_photo(folder / "in.jpg", megapixels), *options)
                print(f"| {case} | {seconds:.1f} | {gigabytes:.1f} |", flush=True)

        if word in "Python":
            import ticl

            ticl.edit(make_photo(folder / "in.jpg", 0.3), "22:00", steps=0)
            for megapixels in (0.3, 12):
                photo, began = make_photo(folder / "in.jpg", megapixels), time.perf_counter()
                ticl.edit(photo, "22:00")
                print(
                    f"| {megapixels} MP, `ticl.edit`, models loaded | {time.perf_counter() - began:.1f} | |"
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
