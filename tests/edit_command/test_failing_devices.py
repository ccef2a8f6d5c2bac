"""What a GPU can do wrong, simulated on the CPU."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch

import ticl
from tests.edit_command.conftest import Dimmer
from ticl.devices import pick_device
from ticl.editing import methods


def run_out_of_memory(*_):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.\nSee the documentation")


@pytest.mark.parametrize(
    ("paint", "cause"),
    [
        (lambda rows, top: rows * torch.nan, "not finite"),
        (lambda rows, top: rows * torch.inf, "not finite"),
        (run_out_of_memory, "not enough memory"),
    ],
)
def test_a_picture_that_cannot_be_painted_is_not_saved(cli, editor, photo, monkeypatch, paint, cause):
    photo("a.png")
    usual = Dimmer._edit
    monkeypatch.setattr(Dimmer, "_edit", lambda *given: replace(usual(*given), paint=paint))
    monkeypatch.setattr(Dimmer, "sweep", lambda *_: [paint])
    for arguments in (("-t", "22:00"), ("--sweep", "5-23", "-o", "day.gif")):
        done = cli("edit", "a.png", *arguments)
        (line,) = done.err.splitlines()
        assert done.code == 1 and cause in line
    with pytest.raises(ticl.TiclError, match=cause):
        ticl.edit("a.png", "22:00")
    assert [path.name for path in Path().iterdir()] == ["a.png"]


def test_networks_that_do_not_fit_are_one_line(cli, editor, photo, monkeypatch):
    photo("a.png")
    monkeypatch.setattr(methods, "load_editor", run_out_of_memory)
    with pytest.raises(ticl.TiclError, match="not enough memory to load"):
        ticl.edit_files("a.png", "22:00")
    monkeypatch.setattr("ticl.estimation.head_file.load_estimator", run_out_of_memory)
    done = cli("estimate", "a.png")
    assert done.code == 1 and done.err.startswith("error: not enough memory") and done.err.count("\n") == 1


def test_a_card_that_allocates_but_cannot_compute_gives_way_to_the_cpu(monkeypatch, caplog):
    monkeypatch.setattr(
        torch.accelerator, "current_accelerator", lambda check_available: torch.device("meta")
    )
    assert [pick_device(), pick_device()] == [torch.device("cpu")] * 2
    (note,) = caplog.messages
    assert "using the CPU" in note
    with pytest.raises(ticl.TiclError, match="not available"):
        pick_device("meta")
