"""What a photographer delivers with: the twilight, saved looks, corrected masks, a size and a label."""

import shlex
import tomllib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ticl
from ticl.images.label import labelled
from ticl.images.photo import Photo
from ticl.sun import Light
from ticl.workflow.mask_files import read_masks
from ticl.workflow.run import loaded_editor


@pytest.fixture
def run(cli, tiny_models, tmp_path, monkeypatch):
    """The real editor on shoot/a.png and shoot/garden/b.png, which it takes for photos by day."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ticl.editing.relight.perception.read_light", lambda *_: Light.at(12))
    Path("shoot/garden").mkdir(parents=True)
    with Image.open(ticl.demo_photo()) as demo:
        small = demo.resize((150, 100))
    small.save("shoot/a.png", icc_profile=None)
    small.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save("shoot/garden/b.png", icc_profile=None)

    def call(arguments, code=0):
        done = cli("edit", *shlex.split(arguments))
        assert done.code == code, done.err
        return done.out + done.err

    yield call
    loaded_editor.cache_clear()


def pixels(path):
    return np.asarray(Image.open(path))


def test_twilight_is_the_blue_hour_with_its_look_unless_another_is_given(run):
    def picture(target, **options):
        return np.asarray(ticl.edit("shoot/a.png", target, **options))

    twilight, moonlit = picture("twilight"), picture("twilight", look="moonlit")
    assert np.array_equal(twilight, picture("blue hour", look="twilight"))
    assert np.array_equal(moonlit, picture("blue hour", look="moonlit"))
    assert not np.array_equal(twilight, moonlit)
    run("-t twilight shoot/a.png -o twilight")
    assert np.array_equal(pixels("twilight/a_twilight.png"), twilight)
    assert "already done" in run("-t twilight shoot/a.png -o twilight")  # the folder is not taken for a look


def test_a_saved_look_gives_the_same_picture_and_survives_a_rerun(run):
    command = "-t twilight shoot/a.png --like shoot/garden/b.png --warmth 0.5 --save-look my.toml"
    run(f"{command} -o first.png")
    look = tomllib.loads(Path("my.toml").read_text())
    assert (look["warmth"], look["windows"]) == (0.5, "all")
    run("-t twilight shoot/a.png --look my.toml --save-look my.toml -o second.png")
    assert np.array_equal(pixels("first.png"), pixels("second.png"))
    assert "already done" in run(f"{command} -o first.png")
    assert "add --force" in run(f"{command} --exposure 1 -o third.png", code=1)
    assert "is an input" in run("-t night shoot/a.png --save-look shoot/a.png --force", code=1)
    assert tomllib.loads(Path("my.toml").read_text()) == look and not Path("third.png").exists()


def test_masks_are_saved_upright_and_not_taken_for_photos(run):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open("shoot/a.png").save("shoot/turned.jpg", exif=exif)
    command = "-t twilight shoot -o out --save-masks shoot/masks"
    run(command)
    sizes = {
        path.relative_to("shoot/masks").as_posix(): Image.open(path).size
        for path in Path("shoot/masks").rglob("*.png")
    }
    photos = {"a.png": (150, 100), "garden/b.png": (150, 100), "turned.jpg": (100, 150)}
    assert sizes == {
        f"{name}.{kind}.png": size for name, size in photos.items() for kind in ("sky", "windows")
    }
    assert run(command).endswith("3 skipped\n")
    Image.new("L", (150, 100)).save("shoot/masks/a.png.sky.png")
    assert run(command, code=1).endswith("1 failed, 2 skipped\n")
    assert "is an input" in run(f"{command} --masks shoot/masks --force", code=1)
    assert not pixels("shoot/masks/a.png.sky.png").any()


def test_corrected_masks_decide_the_sky_and_count_in_what_is_done(run):
    Path("masks").mkdir()
    sky = Image.new("RGB", (300, 200))
    sky.save("masks/a.png.sky.png")
    command = "-t twilight shoot -o out --masks masks"
    run(f"{command} --save-masks used")
    assert pixels("used/a.png.sky.png").max() < 80
    without_sky = pixels("out/a_twilight.png")
    assert np.array_equal(without_sky, ticl.edit("shoot/a.png", "twilight", masks="masks"))
    sky.paste("white", (0, 0, 300, 100))
    sky.save("masks/a.png.sky.png")
    said = run(command, code=1)
    assert "a_twilight.png was made with other masks" in said and "b.png: already done" in said
    run(f"{command} --save-masks used --force")
    assert pixels("used/a.png.sky.png")[:45].min() > 175
    assert not np.array_equal(pixels("out/a_twilight.png"), without_sky)


@pytest.mark.parametrize(
    ("mode", "paper", "lit", "unlit"),
    [
        ("L", 0, 255, 128),
        ("I;16", 0, 65535, 32896),
        ("RGB", (2, 1, 3), (255, 0, 0), (128, 128, 128)),
        ("RGBA", (255, 255, 255, 0), (255, 255, 255, 255), (128, 128, 128, 255)),
        ("RGBA", (0, 0, 0, 0), (0, 0, 0, 255), (0, 0, 0, 128)),
    ],
)
def test_masks_are_read_as_paint_programs_save_them(tmp_path, mode, paper, lit, unlit):
    Image.fromarray(np.array([[paper, lit, unlit]], np.uint16 if "16" in mode else np.uint8)).save(
        tmp_path / "m.png"
    )
    masks = read_masks({"windows": tmp_path / "m.png"}, (100, 300))
    assert masks.sky is None and masks.windows.tolist() == [[0, 1, pytest.approx(0.5, abs=0.01)]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-t night a.png --masks nowhere", "no such folder"),
        ("-t night a.png --masks .", "no mask for these photos, such as a.png.sky.png"),
        ("-t night b.png --masks .", "b.png.sky.png: the mask is 48 × 64, not the shape"),
        ("-t night a.png --save-masks m --method diffusion", "for --method relight"),
        ("-t night a.png --save-look l.toml --method stylegan", "for --method relight"),
        ("-t night a.png --save-look a_night.png", "also the name of a picture"),
        ("-t night --seeds 0 --method stylegan --size 64", "--size has no effect"),
        ("-t night a.png --label ' '", "1 to 300 letters"),
        ("-t night a.png --label '\U000f0000'", "no font here"),
        ("--sweep 5-23 a.png -o a.gif --masks .", "--masks has no effect"),
        ("--sweep 5-23 a.png -o a.gif --save-masks m", "--save-masks has no effect"),
        ("--sweep 5-23 a.png -o a.gif --save-look l.toml", "--save-look has no effect"),
        ("--sweep 5-23 a.png -o a.gif --size 5000", "to 4096"),
    ],
)
def test_mistakes_get_one_line_and_load_nothing(cli, editor, photo, arguments, message):
    photo("a.png"), photo("b.png"), photo("b.png.sky.png", (64, 48))
    done = cli("edit", *shlex.split(arguments))
    (line,) = done.err.splitlines()
    assert done.code == 1 and message in line and not editor.loads


def test_size_and_label_reach_files_sweeps_and_python(cli, editor, photo):
    source = photo("a.png", (300, 400, 3))
    options = {"size": 200, "label": "Virtual twilight"}
    (outcome,) = ticl.edit_files("a.png", "night", **options)
    ticl.sweep("a.png", "22-23", "frames", frames=2, format="png", **options)
    for picture in (
        pixels(outcome.output),
        pixels("frames/0000_2200.png"),
        ticl.edit(source, "night", **options),
    ):
        assert picture.shape == (150, 200, 3)
        assert picture[120:].max() > 240 and picture[:120].max() < 60
    assert ticl.edit(source, "night", size=9000).shape == source.shape
    with pytest.raises(ticl.TiclError, match="picture in memory"):
        ticl.edit(source, "night", masks=".")


@pytest.mark.parametrize("size", [(120, 160), (600, 130), (1500, 2000)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_label_stands_out_on_white_and_on_nothing(size, dtype):
    white = np.iinfo(dtype).max
    blank = Photo(np.full((*size, 3), white, dtype), np.zeros(size, dtype))
    result = labelled(blank, "Virtuelle Dämmerung, Виртуальный закат")
    rows, columns = np.nonzero(result.alpha)
    plate = result.pixels[rows, columns] / white
    assert np.ptp(rows) > max(18, size[0] / 40) and columns.min() > 0 and columns.max() < size[1] - 1
    assert np.median(plate) < 0.35 and np.mean(plate > 0.8) > 0.02
    assert (result.pixels[result.alpha == 0] == white).all() and not blank.alpha.any()


def test_each_letter_of_a_label_is_its_own_and_one_that_cannot_fit_is_refused():
    black = Photo(np.zeros((60, 60, 3), np.uint8))
    assert len({labelled(black, letter).pixels.tobytes() for letter in "aäåłЖλ©"}) == 7
    with pytest.raises(ticl.TiclError, match="does not fit"):
        labelled(black, "This picture was taken by day, and its twilight is virtual")
