"""Search speed on indexes of random CLIP features, with the default head. Needs no model download."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from ticl.retrieval.index import Index, embed, load_hashed_head, stamp_of, update_index
from ticl.retrieval.search import Searcher
from ticl.tables import markdown_table


def milliseconds(action, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(1000 * (time.perf_counter() - start))
    return f"{statistics.median(times):,.1f}"


def measure(folder, count):
    files = [str(folder / f"{number:06d}.jpg") for number in range(count)]
    for file in files:
        Path(file).touch()
    head, head_hash = load_hashed_head(None)
    vectors = embed(head, np.random.default_rng(0).standard_normal((count, 768), np.float32))
    path, photo = folder / "index", Path(files[0])
    Index(files=files, stamps=[*map(stamp_of, files)], vectors=vectors, head=None, head_hash=head_hash).save(
        path
    )
    searcher = Searcher(path)
    command = [sys.executable, "-m", "ticl", "search", path, "--time", "22:00"]
    return {
        "load the index": milliseconds(lambda: Searcher(path)),
        "by time, once loaded": milliseconds(lambda: searcher.at(22), 21),
        "like a photo, once loaded": milliseconds(lambda: searcher.like(photo), 21),
        "by content (768 wide), once loaded": milliseconds(lambda: searcher.like(photo, by="content"), 21),
        "ticl search --time, whole process": milliseconds(
            lambda: subprocess.run(command, check=True, capture_output=True), 3
        ),
        "update with nothing changed": milliseconds(lambda: update_index([folder], path)),
    }


if __name__ == "__main__":
    columns = {}
    for count in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as temporary:
            columns[f"{count:,} photos (ms)"] = measure(Path(temporary).resolve(), count)
    cases = next(iter(columns.values()))
    rows = [[case, *(column[case] for column in columns.values())] for case in cases]
    print(markdown_table(["Case", *columns], rows))
