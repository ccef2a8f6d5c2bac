"""`ticl fid` against pytorch-fid: the same pictures, the same random Inception, each tool's defaults.

Run as `python benchmarks/fid.py [PICTURES]`. Times are CPU time on one thread, which other
work on the machine disturbs little. Each tool runs twice, and the quicker run counts.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from PIL import Image
from pytorch_fid import fid_score, inception

from ticl.evals.fid.extractors import load_extractor
from ticl.evals.fid.measure import measure
from ticl.evals.fid.pictures import open_pictures


def random_inception(path: Path) -> torch.nn.Module:
    """pytorch-fid's network, whose weights are also saved at `path`."""
    with (
        mock.patch.object(inception, "load_state_dict_from_url"),
        mock.patch.object(torch.nn.Module, "load_state_dict"),
    ):
        network = inception.fid_inception_v3()
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d):  # the default start fades every picture to the same features
            torch.nn.init.kaiming_normal_(layer.weight)
    torch.save(network.state_dict(), path)
    with mock.patch.object(inception, "fid_inception_v3", return_value=network):
        return inception.InceptionV3()


def timed(mean_features: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    runs = []
    for _ in range(2):
        start = time.process_time()
        mean = mean_features()
        runs.append(time.process_time() - start)
    return min(runs), mean


def main() -> None:
    count, cpu = int(sys.argv[1]) if sys.argv[1:] else 50, torch.device("cpu")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        for index in range(count):
            coarse = Image.fromarray(random.integers(0, 256, (48, 48, 3), np.uint8))
            coarse.resize((256, 256)).save(Path(scratch, f"{index}.png"), compress_level=1)
        network = random_inception(weights := Path(scratch, "inception.pth"))
        extractor = load_extractor("inception", None, weights, cpu)
        theirs, expected = timed(
            lambda: fid_score.compute_statistics_of_path(scratch, network, 50, 2048, cpu, 0)[0]
        )
        with open_pictures(Path(scratch)) as pictures:
            ours, mean = timed(lambda: measure(pictures, extractor).mean)
    gap = np.abs(mean - expected).max() / np.abs(expected).max()
    print("| Pictures | pytorch-fid | `ticl fid` | Speed-up | Relative gap |\n|--:|--:|--:|--:|--:|")
    each = " | ".join(f"{1000 * seconds / count:.0f} ms" for seconds in (theirs, ours))
    print(f"| {count} | {each} | {theirs / ours:.1f}× | {gap:.0e} |")


if __name__ == "__main__":
    main()
