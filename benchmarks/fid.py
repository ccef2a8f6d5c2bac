"""`ticl fid` against pytorch-fid: the same folders, the same random Inception, each tool's defaults.

Run from anywhere as `python benchmarks/fid.py [PICTURES_PER_FOLDER ...]`. Both use a GPU if there is one.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from ticl.evals.fid.compare import FidSettings, compare

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.evals.random_inception import write_random_inception


def write_folder(folder: Path, count: int, seed: int) -> Path:
    folder.mkdir()
    random = np.random.default_rng(seed)
    for index in range(count):
        coarse = random.integers(0, 256 - 60 * seed, (48, 48, 3), np.uint8)
        Image.fromarray(coarse).resize((256, 256)).save(folder / f"{index}.png", compress_level=1)
    return folder


def timed(*arguments: object) -> tuple[float, str]:
    start = time.perf_counter()
    finished = subprocess.run([sys.executable, "-m", *map(str, arguments)], capture_output=True, text=True)
    if finished.returncode:
        sys.exit(finished.stderr)
    return time.perf_counter() - start, finished.stdout


def main() -> None:
    counts = [int(word) for word in sys.argv[1:]] or [10, 100]
    print("| Pictures | pytorch-fid | `ticl fid` | Speed-up | Relative FID gap |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TORCH_HOME"] = scratch
        weights, times = write_random_inception(Path(scratch)), []
        for count in counts:
            folders = [write_folder(Path(scratch, f"{count}-{seed}"), count, seed) for seed in (0, 1)]
            theirs, their_text = timed("pytorch_fid", *folders)
            ours, our_text = timed("ticl", "fid", *folders, "--weights", weights, "--json")
            gap = abs(json.loads(our_text)["fid"] / float(their_text.split()[-1]) - 1)
            print(f"| 2 × {count} | {theirs:.1f} s | {ours:.1f} s | {theirs / ours:.1f}× | {gap:.0e} |")
            times.append((theirs, ours))
        if len(counts) > 1:
            # Start-up and the matrix square root drop out, so this is the ratio for very large sets.
            theirs, ours = 1000 * np.subtract(times[-1], times[0]) / (2 * (counts[-1] - counts[0]))
            print(f"| each further picture | {theirs:.0f} ms | {ours:.0f} ms | {theirs / ours:.1f}× | |")
        start = time.perf_counter()
        compare(*(Path(scratch, f"{counts[0]}-{seed}") for seed in (0, 1)), FidSettings(weights=weights))
        print(f"| 2 × {counts[0]}, from Python | | {time.perf_counter() - start:.1f} s | | |")


if __name__ == "__main__":
    main()
