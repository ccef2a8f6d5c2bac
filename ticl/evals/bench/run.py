"""Running cases in fresh processes, so that each one's first step and peak memory are its own."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from ticl.devices import pick_device
from ticl.errors import TiclError, require
from ticl.evals.bench.cases import CASES, QUICK_CASE, Case, find_cases
from ticl.evals.bench.weights import write_weights
from ticl.evals.doctor import describe_device

Row = dict[str, Any]


def bench(
    names: Sequence[str] = (),
    device: str | None = None,
    steps: int | None = None,
    batch_size: int | None = None,
    baseline: bool = True,
    compiled: bool = False,
    on_start: Callable[[str], None] = lambda name: None,
) -> list[Row]:
    """One row per case: all of them on CUDA by default, and elsewhere the quickest.

    A case that cannot run has `error` in place of its figures.
    """
    chosen = pick_device(device)
    cuda = chosen.type == "cuda"
    steps = (20 if cuda else 3) if steps is None else steps
    if steps < 2:
        raise TiclError("timing needs at least 2 steps, as the first is reported apart")
    cases = [
        replace(case, batch=1 if case.batch == 1 else batch_size or (case.batch if cuda else 1))
        for case in find_cases(names or (list(CASES) if cuda else [QUICK_CASE]))
    ]
    if any(case.method == "diffusion" for case in cases):
        require("diffusion", "diffusers", "transformers")
    with tempfile.TemporaryDirectory(prefix="ticl-bench-") as folder:
        home, rows = Path(folder), []
        on_start("random weights")
        write_weights(home, cases)
        for case in cases:
            on_start(case.name)
            [figures] = _in_process([case], home, chosen, steps, False, TICL_COMPILE=str(int(compiled)))
            about = {"device": describe_device(chosen), "compiled": compiled, "h100_target": case.h100_target}
            rows.append({"case": case.name, "ms_per_image_step": None} | figures | about)
        if baseline:
            on_start("float32 eager baselines")
            plain = _in_process(cases, home, chosen, min(steps, 5), True, TICL_DISABLE="graphs,half,kernels")
            for row, figures in zip(rows, plain, strict=True):
                kept = figures.keys() & {"ms_per_image_step", "batch", "error"}
                row |= {f"baseline_{name}": figures[name] for name in sorted(kept)}
    return rows


def _in_process(
    cases: Sequence[Case], home: Path, device: torch.device, steps: int, baseline: bool, **environment: str
) -> list[Row]:
    report = home / "report.json"
    order = {"device": str(device), "steps": steps, "baseline": baseline, "report": str(report)}
    order["cases"] = [asdict(case) for case in cases]
    done = subprocess.run(
        [sys.executable, "-m", "ticl.evals.bench.measure", json.dumps(order)],
        env=os.environ | environment | {"TICL_HOME": str(home), "HF_HUB_OFFLINE": "1"},
        stdout=subprocess.DEVNULL,
    )
    if done.returncode:
        hint = ", probably for lack of memory" if done.returncode == -9 else ""
        return [{"error": f"its process ended with status {done.returncode}{hint}"} for _ in cases]
    return json.loads(report.read_text())
