"""Reading, painting and writing photos of 0.3, 12 and 100 megapixels, and planning 10 and 1,000 files."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch

import ticl
from ticl.editing.output import paint_photo
from ticl.images.photo import Photo
from ticl.images.read import read_photo, read_preview
from ticl.images.write import write_photo
from ticl.sun import parse_target
from ticl.workflow.options import read_options
from ticl.workflow.plan import plan_edits

SIZES = {"0.3 MP": (640, 480), "12 MP": (4000, 3000), "100 MP": (12000, 8400)}

# In a process of its own. VmHWM, unlike getrusage, does not start from the parent's peak.
PEAK_MEMORY = """
import sys
from ticl.images.read import read_photo
from ticl.images.write import write_photo
write_photo(read_photo(sys.argv[1]), sys.argv[1], force=True)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def cpu_seconds() -> float:
    """Of all threads and finished subprocesses. Other work on the machine disturbs it little."""
    children = os.times()
    return time.process_time() + children.children_user + children.children_system


def timed(function: Callable, *arguments: object) -> str:
    start = cpu_seconds()
    function(*arguments)
    return f"{cpu_seconds() - start:.3f} s"


def grainy_photo(width: int, height: int) -> Photo:
    pixels = cv2.resize(read_photo(ticl.demo_photo()).pixels, (width, height))
    grain = np.random.default_rng(0).integers(0, 4, (120, width, 3), np.uint8)
    return Photo(cv2.add(pixels, np.tile(grain, (height // 120, 1, 1))))


def measure_photo(photo: Photo, folder: Path) -> dict[str, str]:
    figures = {}
    for suffix in ("jpg", "png", "tif", "webp", "avif", "heic"):
        if photo.pixels.size < 10**8 or suffix in ("jpg", "png", "tif"):
            figures[f"write .{suffix}"] = timed(write_photo, photo, folder / f"photo.{suffix}")
            figures[f"read .{suffix}"] = timed(read_photo, folder / f"photo.{suffix}")
    figures["448 px preview of a .jpg"] = timed(read_preview, folder / "photo.jpg", 448)
    dim = timed(paint_photo, lambda rows, top: rows * 0.3, photo, torch.device("cpu"))
    figures["strips and dithering around a plain gain"] = dim
    if sys.platform == "linux":
        kilobytes = int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, folder / "photo.jpg"]))
        figures["peak memory to read and write a .jpg"] = f"{kilobytes / 1024:.0f} MB"
    return figures


def measure_planning(count: int, folder: Path) -> dict[str, str]:
    inputs, outputs, photo = folder / f"in{count}", folder / f"out{count}", grainy_photo(640, 480)
    for index in range(count):
        write_photo(photo, inputs / f"{index}.jpg")
    arguments = [inputs], [], parse_target("22:00"), outputs, *read_options({})
    figures = {"plan a new run": timed(plan_edits, *arguments)}
    plan = plan_edits(*arguments)
    for task in plan.tasks:
        write_photo(photo, task.output, mark=plan.mark(task.source))
    figures["finished run, `ticl.edit_files`"] = timed(ticl.edit_files, inputs, "22:00", outputs)
    command = [sys.executable, "-m", "ticl", "edit", "--target", "22:00", inputs, "-o", outputs]
    figures["finished run, whole command"] = timed(
        lambda: subprocess.run(command, capture_output=True, check=True)
    )
    return figures


def print_table(columns: dict[str, dict[str, str]]) -> None:
    print("| |", " | ".join(columns), "|\n|---" + "|---:" * len(columns) + "|")
    for row in next(iter(columns.values())):
        print(f"| {row} |", " | ".join(column.get(row, "not run") for column in columns.values()), "|")
    print()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            {name: measure_photo(grainy_photo(*size), Path(scratch, name)) for name, size in SIZES.items()}
        )
        print_table({f"{count:,} files": measure_planning(count, Path(scratch)) for count in (10, 1000)})
