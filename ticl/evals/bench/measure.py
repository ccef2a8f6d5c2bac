"""Timing editors as `ticl-edit` loads and runs them. `run.py` starts this module as a process."""

import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from ticl.api import demo_photo, edit_files
from ticl.editing.batching import edit_in_batches
from ticl.editing.diffusion.settings import DiffusionSettings
from ticl.editing.editor import Editor, Request
from ticl.editing.guide import load_guide
from ticl.editing.methods import load_editor, read_settings
from ticl.editing.optimise import replay
from ticl.errors import TiclError
from ticl.evals.bench.cases import Case
from ticl.evals.bench.stopwatch import Stopwatch
from ticl.evals.bench.weights import generator_file
from ticl.files import cache_dir
from ticl.images.photo import Photo
from ticl.ops.memory import release_memory
from ticl.sun import Light


def measure(case: Case, device: torch.device, steps: int, baseline: bool = False) -> dict[str, Any]:
    editor = _editor(
        case, {"method": case.method, "device": device, "steps": steps, "batch_size": case.batch}
    )
    photo = None if case.method == "stylegan" else Photo(np.array(_picture(case)))
    # Random weights may see night in the photo already, and an editor may then take no steps.
    for hours in (22, 12):
        requests = [Request(photo or seed, Light.at(hours)) for seed in range(case.batch)]
        cold = warm = Stopwatch(device)
        list(edit_in_batches(editor, requests, cold.lap))
        if len(cold.laps) > steps:
            break
    batch = editor.batch_size
    if batch < case.batch or (device.type != "cpu" and not baseline):
        warm = Stopwatch(device)
        editor.edit(requests[:batch], warm.lap)
    row = {
        "batch": batch,
        "ms_per_image_step": warm.median() / batch,
        "first_step_seconds": cold.milliseconds()[0] / 1000,
        "peak_gb": _peak_gb(device),
        "graph": bool(replay.recordings()),
    }
    if case.method == "relight" and not baseline:
        row["photos_per_second"] = _photos_per_second(case, device, f"{hours}:00")
    return row


def _editor(case: Case, options: dict[str, Any]) -> Editor:
    if case.method == "stylegan":
        options |= {"recipe": "paper", "generator": generator_file(cache_dir(), case)}
    settings = read_settings(options)
    if not isinstance(settings, DiffusionSettings):
        return load_editor(settings)

    from ticl.editing.diffusion.editor import editor_of
    from ticl.generators.diffusion.untrained import random_networks

    guide = load_guide(settings)
    return editor_of(random_networks(guide.device), settings, guide)


def _picture(case: Case) -> Image.Image:
    """With grain, since a smooth enlargement would be too quick to decode and to save."""
    with Image.open(demo_photo()) as photo:
        pixels = np.asarray(photo.resize(case.size[::-1], Image.Resampling.BICUBIC))
    return Image.fromarray(pixels ^ np.random.default_rng(0).integers(0, 8, pixels.shape, np.uint8))


def _photos_per_second(case: Case, device: torch.device, target: str) -> float:
    """From JPEG files to JPEG files at the default settings, with the models already loaded."""
    count = 3 * case.batch if device.type == "cuda" else 1
    with tempfile.TemporaryDirectory() as folder:
        photos = [Path(folder, f"{index}.jpg") for index in range(count)]
        _picture(case).save(photos[0], quality=92)
        for photo in photos[1:]:
            photo.write_bytes(photos[0].read_bytes())
        started = time.perf_counter()
        outcomes = edit_files(photos, target, Path(folder, "out"), device=str(device), batch_size=case.batch)
        seconds = time.perf_counter() - started
    for outcome in outcomes:
        if outcome.error:
            raise TiclError(outcome.error)
    return count / seconds


def _peak_gb(device: torch.device) -> float | None:
    if device.type == "cuda":
        return torch.cuda.max_memory_reserved(device) / 1e9
    if device.type == "mps":
        return torch.mps.driver_allocated_memory() / 1e9
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1e-9 if sys.platform == "darwin" else 1024e-9
    )


def main(order: dict[str, Any]) -> None:
    replay.STEPS_TO_COMPILE = 0  # if it is asked for at all
    rows = []
    for fields in order["cases"]:
        case = Case(**fields | {"size": tuple(fields["size"])})
        try:
            rows.append(measure(case, torch.device(order["device"]), order["steps"], order["baseline"]))
        except (TiclError, torch.OutOfMemoryError) as error:
            rows.append({"error": str(error).partition("\n")[0]})
        release_memory()
    Path(order["report"]).write_text(json.dumps(rows))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
