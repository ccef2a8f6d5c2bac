"""Forty files of the kinds that people bring, against values from three independent decoders."""

import csv

import numpy as np
import pytest

from tests.conftest import SHARED
from ticl.errors import TiclError
from ticl.images.formats import output_suffix
from ticl.images.read import read_mark, read_photo, read_preview
from ticl.images.write import write_photo

TABLE = SHARED / "data/inputs/expected.csv"
ROWS = list(csv.DictReader(TABLE.read_text().splitlines())) if TABLE.exists() else []
each_input = pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])


def mean_colour(photo, region=np.s_[:]):
    scale = np.iinfo(photo.pixels.dtype).max
    pixels = photo.pixels[region]
    if photo.alpha is None:
        return pixels.mean(axis=0).mean(axis=0) * 255 / scale
    return np.average(pixels.reshape(-1, 3), axis=0, weights=photo.alpha[region].ravel()) * 255 / scale


@each_input
def test_is_read_upright_in_its_colours_and_survives_writing(row, tmp_path):
    path = TABLE.with_name(row["file"])
    photo = read_photo(path)
    height, width = photo.size
    assert (width, height) == (int(row["width"]), int(row["height"]))
    tolerance = 6 if path.name == "hdr_pq.avif" else 1.5  # the table clips highlights, and we roll them off
    for column, region in (("mean", np.s_[:]), ("top_left", np.s_[: height // 2, : width // 2])):
        expected = [float(row[f"{column}_{channel}"]) for channel in "rgb"]
        assert mean_colour(photo, region) == pytest.approx(expected, abs=tolerance)
    opacity = 1 if photo.alpha is None else photo.alpha.mean() / np.iinfo(photo.alpha.dtype).max
    assert opacity == pytest.approx(float(row["mean_alpha"]), abs=0.002)
    assert (photo.pixels.dtype == np.uint16) == ("16" in path.name or "hdr" in path.name)

    photo, output = photo.shrunk(600), tmp_path / f"out{output_suffix(path)}"
    write_photo(photo, output, mark={"target": "22:00"})
    again = read_photo(output)
    assert (again.size, again.pixels.dtype, again.taken) == (photo.size, photo.pixels.dtype, photo.taken)
    assert (again.alpha is None) == (photo.alpha is None)
    corner = np.s_[: photo.size[0] // 2, : photo.size[1] // 2]
    assert mean_colour(again, corner) == pytest.approx(mean_colour(photo, corner), abs=1)
    assert again.place is None
    assert read_mark(output) == {"target": "22:00"}


@each_input
def test_is_refused_in_one_line_when_cut_short(row, tmp_path):
    whole = TABLE.with_name(row["file"]).read_bytes()
    (path := tmp_path / row["file"]).write_bytes(whole[: len(whole) // 5])
    with pytest.raises(TiclError, match=rf"^[^\n]*{row['file']} is a truncated or damaged \w+ file$"):
        read_photo(path)


@pytest.mark.parametrize("name", ["orientation_6.jpg", "cmyk.jpg", "rgba.png"])
def test_a_preview_looks_like_the_shrunk_photo(shared, name):
    path = shared("data/inputs") / name
    preview, expected = read_preview(path, 100), read_photo(path).shrunk(100)
    assert preview.size == expected.size
    assert np.abs(preview.pixels.astype(int) - expected.pixels).mean() < 3
