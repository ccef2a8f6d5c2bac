"""Tests run the real code on tiny random networks, placed where users can put model files by hand."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.browsers"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

if "PYTEST_XDIST_WORKER" in os.environ:  # there is a worker on every core already
    os.environ.setdefault("OMP_NUM_THREADS", "1")

SHARED = Path(os.environ.get("TICL_TEST_DATA", Path(__file__).parents[2] / "shared"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA GPU")


@pytest.fixture(scope="session")
def shared():
    """`shared("data/inputs")` gives that path, or skips the test."""

    def find(relative):
        if not (SHARED / relative).exists():
            pytest.skip(f"{relative} is not in the repository; set TICL_TEST_DATA to a folder that has it")
        return SHARED / relative

    return find


@pytest.fixture(scope="session")
def tiny_home(tmp_path_factory):
    from tests.tiny_backbones import write_tiny_backbones

    home = tmp_path_factory.mktemp("ticl-home")
    write_tiny_backbones(home)
    return home


@pytest.fixture
def tiny_models(tiny_home, monkeypatch):
    """Both CLIPs and DINOv2 load by their usual names, as tiny networks, here and in subprocesses."""
    monkeypatch.setenv("TICL_HOME", str(tiny_home))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    return tiny_home


@dataclass
class Finished:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys):
    """`cli("estimate", path)` runs the `ticl` command in this process."""
    from ticl.cli.main import main

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["ticl", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main()
        return Finished(stopped.value.code or 0, *capsys.readouterr())

    return call
