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


# Where a skip is no surprise: without a GPU, and without the data that other people's licences keep out.
EXPECTED_SKIPS = ("needs a CUDA GPU", "GB of GPU memory", "is not in the repository")


def pytest_addoption(parser):
    parser.addoption(
        "--strict-skips", action="store_true", help="fail a test that skips for any other reason"
    )


def fail_unexpected_skip(report, config):
    if config.getoption("strict_skips") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if not any(expected in reason for expected in EXPECTED_SKIPS):
            report.outcome, report.longrepr = "failed", f"unexpected skip: {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return fail_unexpected_skip((yield), item.config)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    return fail_unexpected_skip((yield), collector.config)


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


@pytest.fixture
def random_resnet(tiny_models):
    import timm
    import torch
    from safetensors.torch import save_file

    from ticl.catalogue.hub import RESNET_FILES

    path = RESNET_FILES["resnet18"].manual_path
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        save_file(timm.create_model("resnet18").state_dict(), path)
