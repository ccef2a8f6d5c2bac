"""User-study and TimeSpot timings on simulated votes and answers. Needs no model."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from ticl.evals.timespot.fields import CLASSES, LATITUDE, LONGITUDE, TIME, answer_lines, as_text
from ticl.evals.timespot.score import score
from ticl.tables import markdown_table, write_csv
from ticl.user_study.collect import collect

METHODS = 5
random = np.random.default_rng(0)


def seconds(action, *arguments):
    """Processor time, of this process and of those it starts."""
    start = sum(os.times()[:4])
    action(*arguments)
    return f"{sum(os.times()[:4]) - start:.2f}"


def ticl(*arguments):
    subprocess.run([sys.executable, "-m", "ticl", *arguments], check=True, capture_output=True)


def write_votes(path, count):
    """Each rater scores every method's edit of 20 scenes."""
    rows = []
    for rater in range(count // (20 * METHODS)):
        for scene in random.choice(max(20, count // 100), 20, replace=False):
            scores = random.normal(np.linspace(2, 4, METHODS), 0.8).round().clip(1, 5)
            rows += [[f"r{rater}", f"s{scene}", f"m{m}", f"s{scene}", int(v)] for m, v in enumerate(scores)]
    write_csv(path, ["rater", "stimulus", "method", "scene", "score"], rows)


def write_edits(folder, scenes):
    for method in ["source", *(f"m{m}" for m in range(METHODS))]:
        (folder / method).mkdir(parents=True)
        picture = Image.fromarray(random.integers(0, 256, (64, 64, 3), np.uint8)).resize((1024, 1024))
        for scene in range(scenes):
            picture.save(folder / method / f"{scene}.jpg", quality=95)


def write_answers(path, count):
    def fields():
        values = {field: names[random.integers(len(names))] for field, names in CLASSES.items()}
        ranges = {TIME: (0, 24), LATITUDE: (-60, 70), LONGITUDE: (-180, 180)}
        return as_text(
            values | {"country": "Peru"} | {name: random.uniform(*r) for name, r in ranges.items()}
        )

    records = [
        {"image_file": f"{n}.jpg", "ground_truth": fields(), "raw_model_answer": answer_lines(fields())}
        for n in range(count)
    ]
    path.write_text(json.dumps(records))


def measure(folder):
    for count in (1_000, 100_000):
        write_votes(votes := folder / f"{count}.csv", count)
        size = f"{count:,} votes"
        yield "collect() in Python", size, seconds(collect, [votes])
        yield "ticl study collect", size, seconds(ticl, "study", "collect", votes)
        yield (
            "the same with -o",
            size,
            seconds(ticl, "study", "collect", votes, "-o", folder / f"report{count}"),
        )
    for scenes in (2, 20):
        write_edits(edits := folder / f"edits{scenes}", scenes)
        command = "study", "export", edits, "-o", folder / f"study{scenes}"
        yield "ticl study export", f"{scenes * METHODS} edits of 1024 px", seconds(ticl, *command)
    for count in (1_455, 14_550):
        write_answers(answers := folder / f"{count}.json", count)
        yield "TimeSpot score() in Python", f"{count:,} answers", seconds(score, answers)
        yield "ticl timespot score", f"{count:,} answers", seconds(ticl, "timespot", "score", answers)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        print(markdown_table(["Case", "Input", "CPU seconds"], measure(Path(temporary))))
