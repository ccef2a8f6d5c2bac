import json
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from PIL import Image

from tests.relight.drawn import NOON, TOWN, street
from ticl.editing.output import to_pixels
from ticl.editing.relight import editor, preview
from ticl.editing.relight.perception import perceive
from ticl.workflow.run import loaded_editor


@pytest.fixture
def photos(tiny_models, tmp_path, monkeypatch):
    """The drawn street in two files. Random networks find no windows, so it comes with its own."""
    monkeypatch.chdir(tmp_path)
    picture, reading, parts = street()
    names = ["shoot/it's a house.png", "shoot/garden/b.png"]
    (tmp_path / "shoot/garden").mkdir(parents=True)
    for name, gain in zip(names, (1, 0.9), strict=True):
        Image.fromarray(to_pixels(gain * picture)).save(name)

    def perceive_street(shown, guide):
        found = {"reading": reading, "parts": parts, "setting": TOWN, "light": NOON}
        return [
            replace(seen, picture=torch.from_numpy(photo.preview(720)), **found)
            for photo, seen in zip(shown, perceive(shown, guide), strict=True)
        ]

    for module in (editor, preview):
        monkeypatch.setattr(module, "perceive", perceive_street)
    yield names
    loaded_editor.cache_clear()


@pytest.fixture
def by_command(cli):
    """`by_command(line)` runs a command that the app shows, and gives the bytes of its result."""

    def run(line):
        program, *words = shlex.split(line)
        done = cli("edit", *words, "-o", "by-command/", "--force", "--json")
        assert program == "ticl-edit" and done.code == 0, done.err
        return Path(json.loads(done.out)["output"]).read_bytes()

    return run
