"""Whole edits with the published weights, already cached: `python benchmarks/edit.py`.

Command rows time the whole process. `--beside` times another checkout, such as an older release, too.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_image

HERE = Path(__file__).parent.parent
LOADED = """
import pathlib, statistics, sys, time, ticl
files, seconds = sorted(pathlib.Path(sys.argv[1]).iterdir()), []
for file in [files[0], *files]:
    began = time.perf_counter()
    ticl.edit(file, "22:00")
    seconds.append(time.perf_counter() - began)
print(statistics.mean(seconds[1:]))
"""


def make_photos(folder: Path, sources: list[Path], size: tuple[int, int], count: int) -> Path:
    """Resized, with grain so that they compress like a camera's files."""
    folder.mkdir()
    for index in range(count):
        source = sources[index % len(sources)] if sources else None
        picture = (
            Image.open(source).convert("RGB") if source else Image.fromarray(load_sample_image("china.jpg"))
        )
        pixels = np.array(picture.resize(size))
        grain = np.random.default_rng(index).integers(0, 8, pixels.shape, dtype=np.uint8)
        Image.fromarray(np.minimum(pixels, 247) + grain).save(folder / f"{index:04}.jpg", quality=92)
    return folder


def measure(checkout: Path, arguments: list[object]) -> tuple[float, float]:
    """Seconds and peak gigabytes. A script given by `-c` prints its own seconds."""
    # A child's peak memory starts at its parent's, so a small go-between starts it.
    report = "import os, sys; _, s, u = os.wait4(os.spawnv(1, sys.executable, sys.argv[1:]), 0)"
    report += "; print(s, u.ru_maxrss)"
    command = [sys.executable, "-c", report, sys.executable, *map(str, arguments)]
    began = time.perf_counter()
    done = subprocess.run(
        command, cwd=checkout, env=os.environ | {"PYTHONPATH": ""}, capture_output=True, text=True
    )
    seconds, words = time.perf_counter() - began, done.stdout.split()
    if words[-2] != "0":
        sys.exit(done.stderr)
    gigabytes = int(words[-1]) / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    return float(words[0]) if arguments[0] == "-c" else seconds, gigabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, help="JPEGs to use in place of the demo photo")
    parser.add_argument("--beside", type=Path, help="another checkout")
    parser.add_argument("--only", default="", help="keeps the rows that match this pattern")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run counts")
    parser.add_argument("--many", type=int, default=0, help="adds a folder of this many 720p frames")
    options = parser.parse_args()
    sources = sorted(options.photos.glob("*.jpg")) if options.photos else []
    checkouts = [HERE, *filter(None, [options.beside])]

    edit = ["-m", "ticl", "edit", "IN", "--force"]
    night = [*edit, "--target", "22:00", "-o", "OUT"]
    sweep = ["-m", "ticl", "edit", "FIRST", "--force", "--sweep", "05:00-23:00", "-o", "MP4"]
    small, frame, large = (640, 480), (1280, 720), (4000, 3000)
    cases = {
        "`--help`": (small, 1, [*edit, "--help"]),
        "0.3 MP": (small, 1, night),
        "12 MP": (large, 1, night),
        "100 MP": ((11550, 8660), 1, night),
        "Twelve 720p frames": (frame, 12, night),
        "12 MP, `--sweep 05:00-23:00` to MP4": (large, 1, sweep),
        "Python, models loaded: 0.3 MP": (small, 12, ["-c", LOADED, "IN"]),
        "Python, models loaded: 720p": (frame, 12, ["-c", LOADED, "IN"]),
        "Python, models loaded: 12 MP": (large, 3, ["-c", LOADED, "IN"]),
        "Python, models loaded: 100 MP": ((11550, 8660), 1, ["-c", LOADED, "IN"]),
    }
    if options.many:
        cases[f"{options.many:,} 720p frames"] = (frame, options.many, night)
    print("| Edit |" + " Seconds | Peak GB |" * len(checkouts) + "\n|---|" + "---|---|" * len(checkouts))
    for case, (size, count, arguments) in cases.items():
        if re.search(options.only, case):
            with tempfile.TemporaryDirectory() as name:
                photos = make_photos(Path(name, "in"), sources, size, count)
                paths = {
                    "IN": photos,
                    "FIRST": photos / "0000.jpg",
                    "OUT": f"{name}/out/",
                    "MP4": f"{name}/day.mp4",
                }
                filled = [paths.get(argument, argument) for argument in arguments]
                runs = [[measure(checkout, filled) for checkout in checkouts] for _ in range(options.repeats)]
            cells = (f"{seconds:.2f} | {gigabytes:.2f}" for seconds, gigabytes in np.min(runs, axis=0))
            print(f"| {case} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
