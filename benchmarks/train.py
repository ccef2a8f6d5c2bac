"""`ticl train` on cached vectors, at a tenth of TOC's size and at all of it. Takes a few minutes."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from ticl.features.cache import open_cache
from ticl.features.datasets import Sample, read_dataset, write_dataset

SIZES = (13_000, 130_000)


def make_tables(folder: Path) -> list[Path]:
    """Placeholder files whose 768 features, noisy functions of the hour, are in the cache already."""
    random = np.random.default_rng(0)
    basis = random.normal(0, 0.1, (2, 768))
    samples = []
    with open_cache() as cache:
        for number, hours in enumerate(random.uniform(0, 24, max(SIZES))):
            file = folder / f"{number}.jpg"
            file.write_text(str(number))
            angle = hours * np.pi / 12
            cache.put(cache.digest(file), [np.cos(angle), np.sin(angle)] @ basis + random.normal(0, 0.7, 768))
            samples.append(Sample(file, hours))
    tables = [folder / f"{size}.csv" for size in SIZES]
    for table, size in zip(tables, SIZES, strict=True):
        write_dataset(table, samples[:size])
    return tables


def command_seconds(*arguments: object) -> str:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "ticl", *map(str, arguments)], check=True, capture_output=True)
    return f"{time.perf_counter() - start:.1f}"


def main() -> None:
    from ticl.estimation.settings import TrainSettings
    from ticl.estimation.train import train

    rows = []
    with tempfile.TemporaryDirectory() as name:
        os.environ["TICL_HOME"] = name
        tables = make_tables(Path(name))
        for table, size in zip(tables, SIZES, strict=True):
            head = table.with_suffix(".safetensors")
            seconds = command_seconds("train", table, "-o", head, "--batch-size", 512, "--device", "cpu")
            rows.append(("`ticl train`, 20 epochs", f"{size:,}", seconds))
            rows.append(("`ticl evaluate`", f"{size:,}", command_seconds("evaluate", table, head)))
        start = time.perf_counter()
        train(read_dataset(tables[0]), settings=TrainSettings(batch_size=512), device="cpu")
        rows.append(("`train()` in Python, 20 epochs", f"{SIZES[0]:,}", f"{time.perf_counter() - start:.1f}"))
    print("| Job | Cached vectors | Seconds |\n|---|--:|--:|")
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


if __name__ == "__main__":
    main()
