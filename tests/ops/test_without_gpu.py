"""What can be known of the kernels without a GPU. Triton fixes its mode on import, hence subprocesses."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="Triton is for Linux")
HERE = Path(__file__).parent


def python(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, *arguments], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_kernels_match_in_the_interpreter():
    report = python("-m", "pytest", HERE / "test_kernels.py", "-q", "-m", "not gpu", TRITON_INTERPRET="1")
    assert "passed" in report and "skipped" not in report


def test_kernels_compile_for_a100_and_h100_without_spilling():
    kernels = [json.loads(line) for line in python(HERE / "compile_ahead.py", "80", "90").splitlines()]
    assert len({(kernel["kernel"], kernel["architecture"]) for kernel in kernels}) == 10
    assert not [kernel for kernel in kernels if kernel["spilled"]]
    assert {kernel["kernel"] for kernel in kernels if not kernel["wide_loads"]} <= {"resample._along"}


def test_the_cpu_never_imports_triton():
    code = "import sys, torch, ticl.editing.optimise.loop, ticl.ops.fir as f; f.blur(torch.ones(1, 1, 5, 5))"
    assert python("-c", f"{code}; print('triton' in sys.modules)") == "False\n"
