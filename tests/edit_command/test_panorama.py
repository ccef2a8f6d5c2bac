from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

import ticl
from tests.edit_command.conftest import Dimmer
from ticl.editing.editor import Edit, Request
from ticl.editing.panorama import edit_seamlessly
from ticl.generators.relight.masks import Masks
from ticl.images.read import read_photo

TAGS = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:GPano="http://ns.google.com/photos/1.0/panorama/"
 GPano:ProjectionType="equirectangular"
 GPano:CroppedAreaImageWidthPixels="480" GPano:FullPanoWidthPixels="{}"/></rdf:RDF></x:xmpmeta>"""


def lit_from_the_right(rows, top=0):
    return rows * torch.linspace(0.2, 1, rows.shape[3])


@pytest.fixture(autouse=True)
def lopsided(editor, monkeypatch):
    def edit(self, request):
        source = torch.from_numpy(request.source.preview(1000))
        raw = editor.loads[-1].changed().get("raw")
        return Edit(
            source=source, result=lit_from_the_right(source), paint=None if raw else lit_from_the_right
        )

    monkeypatch.setattr(Dimmer, "_edit", edit)
    monkeypatch.setattr(
        Dimmer, "sweep", lambda self, photo, lights, on_step: (lit_from_the_right for _ in lights)
    )


def write(full_width):
    """With a dark post, which must stay where it is."""
    pixels = np.full((240, 480, 3), 200, np.uint8)
    pixels[:100, 8:16] = 0
    Image.fromarray(pixels).save("pano.jpg", xmp=TAGS.format(full_width).encode(), quality=100)


def read(path):
    picture = np.asarray(Image.open(path).convert("L"), float)
    assert picture.shape == (240, 480) and list(np.flatnonzero(picture[50] < 20)) == list(range(8, 16))
    row = picture[120:].mean(axis=0)
    return np.abs(row - np.roll(row, 1))  # the first is the step across the seam


@pytest.mark.parametrize("options", [{}, {"method": "diffusion", "raw": True}])
def test_the_edges_of_a_full_circle_meet(options):
    write(480)
    ticl.edit_files("pano.jpg", "sunset", "out.png", **options)
    assert read("out.png").max() < 5


def test_they_meet_in_a_sweep_too():
    write(480)
    ticl.sweep("pano.jpg", "12:00-19:00", "day", frames=2, format="png")
    assert read("day/0001_1900.png").max() < 5


def test_part_of_a_circle_is_edited_like_any_photo():
    write(1000)
    ticl.edit_files("pano.jpg", "sunset", "out.png")
    assert read("out.png")[0] == pytest.approx(160, abs=1)


def test_masks_come_and_go_in_the_photos_own_frame():
    def edit(requests, on_step):
        (request,) = requests
        assert np.array_equal(request.masks.sky[50] > 0.5, request.source.pixels[50, :, 0] > 100)
        small = torch.from_numpy(request.source.preview(100))
        return [Edit(source=small, result=small, masks=request.masks)]

    write(480)
    photo = read_photo("pano.jpg")
    sky = np.float32(photo.pixels[..., 0] > 100)
    (done,) = edit_seamlessly(SimpleNamespace(edit=edit), [Request(photo, None, masks=Masks(sky=sky))], None)
    assert np.array_equal(done.masks.sky, sky)
