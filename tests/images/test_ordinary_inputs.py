"""The kinds of file that people bring must all come back as the scene that was drawn into them."""

import numpy as np
import pytest

from tests.images.drawn import ALPHA, FILES, GREY, SCENE, write_ordinary_files
from ticl.errors import TiclError
from ticl.images.formats import output_suffix
from ticl.images.read import read_mark, read_photo, read_preview
from ticl.images.write import write_photo

MIDDLES = np.s_[32::64, 32::64]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_ordinary_files(folder := tmp_path_factory.mktemp("ordinary"))
    return folder


def visible_gap(photo, expected):
    gaps = np.abs(photo.eight_bit().pixels.astype(int) - expected).max(axis=2)
    return gaps[MIDDLES][ALPHA[MIDDLES] > 0 if photo.alpha is not None else ...].max()


@pytest.mark.parametrize("name", FILES)
def test_is_read_upright_in_its_colours_and_survives_writing(folder, name, tmp_path):
    photo = read_photo(folder / name)
    assert photo.pixels.shape == SCENE.shape and (photo.pixels.dtype == np.uint16) == ("16" in name)
    assert visible_gap(photo, GREY if "grey" in name else SCENE) <= 2
    assert np.array_equal(photo.alpha, ALPHA) if "alpha" in name else photo.alpha is None

    write_photo(photo, output := tmp_path / f"out{output_suffix(folder / name)}", mark={"target": "22:00"})
    again = read_photo(output)
    assert (again.size, again.pixels.dtype, again.taken) == (photo.size, photo.pixels.dtype, photo.taken)
    assert np.array_equal(again.alpha, photo.alpha)
    assert visible_gap(again, photo.eight_bit().pixels) <= 2
    assert again.place is None and read_mark(output) == {"target": "22:00"}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("share", [0.2, 0.5])
def test_is_refused_in_one_line_when_cut_short(folder, name, share, tmp_path):
    whole = (folder / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: int(len(whole) * share)])
    with pytest.raises(TiclError, match=rf"^[^\n]*{name} is a truncated or damaged \w+ file$"):
        read_photo(tmp_path / name)


@pytest.mark.parametrize("name", FILES)
def test_random_damage_gives_a_photo_or_one_line(folder, name):
    whole, random = np.fromfile(folder / name, np.uint8), np.random.default_rng(0)
    for _ in range(8):
        damaged = whole.copy()
        damaged[random.integers(0, len(whole), 3)] = random.integers(0, 256, 3)
        try:
            assert read_photo(name, damaged.tobytes()).pixels.shape[2] == 3
        except TiclError as error:
            assert name in str(error) and "\n" not in str(error)


@pytest.mark.parametrize("name", ["orientation_6.jpg", "cmyk.jpg", "alpha.png"])
def test_a_preview_looks_like_the_shrunk_photo(folder, name):
    preview, expected = read_preview(folder / name, 24), read_photo(folder / name).shrunk(24)
    assert preview.size == expected.size
    assert np.abs(preview.pixels.astype(int) - expected.pixels).mean() < 3
