"""Previews, corrections and saving, without the page."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.relight.drawn import SIZE, WINDOWS
from ticl import TiclError
from ticl.editing.corrections import brushed, with_window_added, with_window_switched
from ticl.images.read import read_photo
from ticl.workflow.shoot import Choices, Shoot

TWILIGHT = Choices.of("twilight", {})
FULL_CIRCLE = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description xmlns:GPano="http://ns.google.com/photos/1.0/panorama/" '
    b'GPano:ProjectionType="equirectangular"/></rdf:RDF></x:xmpmeta>'
)


@pytest.fixture
def shoot(photos):
    shoot = Shoot(Path("out"))
    assert shoot.add(["shoot"]) == []
    return shoot


def middle(place):
    _, rows, columns = place
    return (columns.start + columns.stop) / 2 / SIZE[1], (rows.start + rows.stop) / 2 / SIZE[0]


def switch(shoot, shot, place):
    shoot.correct(shot, TWILIGHT, "windows", lambda mask: with_window_switched(mask, middle(place)))


def lit(shoot, shot, **options):
    pixels = shoot.picture(shot, TWILIGHT, **options).pixels
    return [pixels[window[1:]].mean() > 90 for window in WINDOWS]


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("twilight", {"exposure": -0.5, "windows": "some", "label": "$(Virtual) 'dusk'"}),
        ("22:00", {"warmth": 0.5, "size": 400}),  # with the usual steps
        ("sunset", {"like": "shoot/garden/b.png", "sun_at": 0.1}),
    ],
)
def test_the_preview_is_the_saved_file_and_that_is_its_commands(shoot, by_command, target, options):
    shot, choices = shoot.shots[0], Choices.of(target, options)
    shoot.correct(shot, choices, "sky", lambda mask: brushed(mask, [(0.1, 0.1), (0.2, 0.3)], 0.05, 0))
    shoot.correct(shot, choices, "windows", lambda mask: with_window_switched(mask, middle(WINDOWS[0])))
    shown, saved = shoot.picture(shot, choices), shoot.save(shot, choices).output
    assert np.array_equal(shown.pixels, read_photo(saved).pixels)
    assert saved.read_bytes() == by_command(shoot.command(shot, choices))
    draft = shoot.picture(shot, choices, draft=True)
    assert np.abs(draft.pixels.astype(int) - shown.pixels).mean() < 2


def test_a_panoramas_preview_is_its_saved_file(photos):
    Image.open(photos[0]).save("round.webp", xmp=FULL_CIRCLE, lossless=True)
    shoot, choices = Shoot(Path("out")), Choices.of("twilight", {"format": "png"})
    shoot.add(["round.webp"])
    (shot,) = shoot.shots
    shoot.correct(shot, choices, "sky", lambda mask: brushed(mask, [(0, 0.1)], 0.1, 0))
    assert np.array_equal(
        shoot.picture(shot, choices).pixels, read_photo(shoot.save(shot, choices).output).pixels
    )


def test_a_click_switches_one_window_and_can_be_taken_back(shoot):
    shot, all_but_one = shoot.shots[0], [index != 3 for index in range(len(WINDOWS))]
    switch(shoot, shot, WINDOWS[3])
    assert lit(shoot, shot, draft=True) == lit(shoot, shot) == all_but_one
    switch(shoot, shot, WINDOWS[3])
    assert all(lit(shoot, shot))
    shoot.undo(shot)
    assert lit(shoot, shot) == all_but_one
    shoot.reset(shot)
    assert all(lit(shoot, shot)) and "--masks" not in shoot.command(shot, TWILIGHT)
    shoot.undo(shot)
    assert lit(shoot, shot) == all_but_one and not shoot.shots[1].corrections


def test_a_missed_window_is_added_with_a_box(shoot):
    shot, place = shoot.shots[0], np.s_[..., 300:320, 340:380]
    with pytest.raises(TiclError, match="drag a box"):
        switch(shoot, shot, place)
    before = shoot.picture(shot, TWILIGHT).pixels[place[1:]]
    shoot.correct(shot, TWILIGHT, "windows", lambda mask: with_window_added(mask, (0.53, 0.67), (0.47, 0.62)))
    assert shoot.picture(shot, TWILIGHT).pixels[place[1:]][..., 0].mean() > before[..., 0].mean() + 15


def test_saved_corrections_are_never_replaced_and_can_be_taken_up_again(shoot):
    shot = shoot.shots[0]
    for window in WINDOWS[:2]:
        switch(shoot, shot, window)
        assert shoot.needs_saving_for_its_command(shot)
        assert shoot.save(shot, TWILIGHT).status == "edited" and not shoot.needs_saving_for_its_command(shot)
    assert len(list(Path("out").glob("masks-*/garden/b.png.windows.png"))) == 2
    later = Shoot(Path("out"))
    later.add(["shoot"])
    later.take_masks(Path(shoot.command(shot, TWILIGHT).split()[-1]).parent)
    assert later.save(later.shots[0], TWILIGHT).status == "skipped"


def test_saving_replaces_only_its_own_results_and_never_a_photo(shoot):
    shot, brighter = shoot.shots[0], Choices.of("twilight", {"exposure": 1})
    first = (path := shoot.save(shot, TWILIGHT).output).read_bytes()
    assert shoot.save(shot, brighter).output == path and path.read_bytes() != first
    Image.new("RGB", (64, 64)).save(path)  # retouched elsewhere
    mine = path.read_bytes()
    assert "--force" in shoot.save(shot, TWILIGHT).error and path.read_bytes() == mine
    shoot.force = True
    shoot.add([path])
    assert "is an input" in shoot.save(shot, TWILIGHT).error and path.read_bytes() == mine
    shoot.shots.pop()
    assert shoot.save(shot, TWILIGHT).output.read_bytes() == first


def test_photos_of_one_name_stay_apart_and_bad_files_are_named(photos, tmp_path):
    shoot = Shoot(Path("out"), copies=tmp_path / "copies")
    files = [tmp_path / "copies" / name for name in ("1a/x.png", "2b/x.jpg", "3c/notes.jpg")]
    for file in files:
        file.parent.mkdir(parents=True)
        Image.open(photos[0]).save(file)
    files[2].write_text("no picture")
    assert shoot.add([*files, files[0]]) == ["notes.jpg is not an image in a format that ticl reads"]
    assert [shot.name.as_posix() for shot in shoot.shots] == ["x.png", "2/x.jpg"]
    assert shoot.command(shoot.shots[1], TWILIGHT) == "ticl-edit x.jpg -t twilight"
