"""A stand-in editor, so that these tests see exactly what the command does around any editor."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from PIL.ExifTags import IFD, Base

from ticl.editing.editor import Edit, Editor


def gain(light):
    return 0.6 + 0.4 * min(1, max(-1, light.elevation / 18))


class Dimmer(Editor):
    """Darkens a picture as the sun goes down."""

    batch_size = 2

    def __init__(self, guide, log):
        self.guide, self.log = guide, log

    def edit(self, requests, on_step=None):
        self.log.requests += requests
        return [self._edit(request) for request in requests]

    def _edit(self, request):
        seeded, factor = isinstance(request.source, int), gain(request.light)
        source = torch.full((1, 3, 16, 16), 0.8) if seeded else torch.from_numpy(request.source.preview(32))
        paint = None if seeded else lambda rows, top: rows * factor
        frames = [source * step for step in np.linspace(1, factor, 20)] * request.keep_frames
        return Edit(source=source, result=source * factor, paint=paint, frames=frames, facts={"gain": factor})

    def sweep(self, photo, lights, on_step=None):
        return (lambda rows, top, light=light: rows * gain(light) for light in lights)

    def clip(self, frames, light):
        for frame in frames:
            self.log.frames.append(frame)
            yield frame, lambda rows, top: rows * gain(light)


@pytest.fixture
def editor(tiny_models, monkeypatch, tmp_path):
    """Records the settings of each load and every request. The test runs in an empty folder."""
    from ticl.editing import methods
    from ticl.editing.guide import load_guide
    from ticl.workflow import run

    log = SimpleNamespace(loads=[], requests=[], frames=[])

    def load(settings):
        log.loads.append(settings)
        return Dimmer(load_guide(settings), log)

    monkeypatch.setattr(methods, "load_editor", load)
    monkeypatch.chdir(tmp_path)
    run.loaded_editor.cache_clear()
    yield log
    run.loaded_editor.cache_clear()


@pytest.fixture
def photo(tmp_path):
    """`photo("a/b.png")` writes a bright picture, different each time, and gives its pixels."""
    random = np.random.default_rng(0)

    def write(name, shape=(48, 64, 3), **options):
        pixels = random.integers(150, 250, shape, np.uint8)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / name, **options)
        return pixels

    return write


@pytest.fixture
def located(photo):
    """`located("a.jpg", 60.17, 24.94)` writes a photo taken there on 14 August 2022, by a clock on UTC+3."""

    def write(name, latitude, longitude):
        exif = Image.Exif()
        exif.get_ifd(IFD.Exif).update(
            {Base.DateTimeOriginal: "2022:08:14 12:00:00", Base.OffsetTimeOriginal: "+03:00"}
        )
        exif.get_ifd(IFD.GPSInfo).update({1: "N", 2: (latitude, 0, 0), 3: "E", 4: (longitude, 0, 0)})
        return photo(name, exif=exif)

    return write
