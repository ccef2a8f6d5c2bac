"""What `ticl-edit` writes, and what it never touches."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ticl
from ticl.sun import parse_target
from ticl.workflow import plan
from ticl.workflow.options import read_options
from ticl.workflow.run import loaded_editor, run_plan

NIGHT = ("edit", "--target", "22:00")


def pixels(path):
    return np.asarray(Image.open(path))


def files(folder="."):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_photo_is_edited_beside_itself_and_reported(cli, editor, photo):
    before = photo("a [1].png")
    done = cli(*NIGHT, "a [1].png")
    assert done.code == 0
    assert np.abs(pixels("a [1]_2200.png") - before * 0.2).max() < 1.3
    (line,) = done.out.splitlines()
    for part in ("a [1].png: ", " → ", "saved a [1]_2200.png", "night on an ordinary day", "gain 0.2"):
        assert part in line


def test_bad_files_are_named_and_the_rest_go_on_with_one_load(cli, editor, photo):
    for name in ("a.jpg", "b.jpg", "d.jpg", "sub/e.JPG"):
        photo(f"in/{name}")
    for name in ("0.jpg", "c.jpg"):
        Path("in", name).write_bytes(Path("in/a.jpg").read_bytes()[:900])
    Path("in/text.png").write_text("hello")
    Path("in/notes.txt").write_text("hello")
    done = cli(*NIGHT, "in", "missing.jpg", "-o", "out", "--json")
    records = {record["file"]: record for record in map(json.loads, done.out.splitlines())}
    failed = {name for name, record in records.items() if record["status"] == "failed"}
    assert failed == {"in/0.jpg", "in/c.jpg", "in/text.png", "missing.jpg"}
    assert all(f"error: {name}" in done.err for name in failed)
    assert set(files("out")) == {"out/a_2200.jpg", "out/b_2200.jpg", "out/d_2200.jpg", "out/sub/e_2200.JPG"}
    assert records["in/sub/e.JPG"]["output"] == "out/sub/e_2200.JPG"
    assert (done.code, len(editor.loads)) == (1, 1)


def test_only_bad_files_load_no_model(cli, editor, photo):
    photo("a.jpg")
    Path("a.jpg").write_bytes(Path("a.jpg").read_bytes()[:900])
    done = cli(*NIGHT, "a.jpg")
    assert (done.code, done.err, editor.loads) == (
        1,
        "error: a.jpg is a truncated or damaged JPEG file\n",
        [],
    )


@pytest.mark.parametrize("inputs", [".", "*.jpg"])
def test_a_rerun_skips_finished_work_and_earlier_edits(cli, editor, photo, inputs):
    photo("a.jpg")
    cli("edit", "--target", "sunset", inputs, "--compare")
    cli(*NIGHT, inputs)
    finished = files()
    assert set(finished) == {"a.jpg", "a_sunset.jpg", "a_sunset_compare.jpg", "a_2200.jpg"}
    loaded_editor.cache_clear()
    editor.loads.clear()
    done = cli(*NIGHT, inputs, "--device", "cpu")
    assert (done.code, editor.loads, files()) == (0, [], finished)
    assert "already done" in done.out


def test_a_rerun_adds_a_missing_comparison_without_rewriting_the_edit(cli, editor, photo):
    photo("a.png")
    cli(*NIGHT, "a.png")
    written = Path("a_2200.png").stat().st_ino
    assert cli(*NIGHT, "a.png", "--compare", "--progress-strip").code == 0
    assert Path("a_2200.png").stat().st_ino == written
    comparison = pixels("a_2200_compare.png")
    assert np.array_equal(comparison[-48:, :64], pixels("a.png"))
    assert np.array_equal(comparison[-48:, -64:], pixels("a_2200.png"))
    steps = pixels("a_2200_steps.png")[-1, 16::34].mean(axis=1)
    assert len(steps) == 8 and all(np.diff(steps[1:]) < 0)


@pytest.mark.parametrize(
    ("change", "reason"),
    [("source", "another picture"), ("settings", "other settings"), ("stranger", "already exists")],
)
def test_another_file_is_neither_accepted_nor_replaced_without_force(cli, editor, photo, change, reason):
    photo("a.png")
    command = [*NIGHT, "a.png", "-o", "out.png"]
    cli(*command)
    if change == "settings":
        command += ["--strength", "0.5"]
    else:
        photo("a.png" if change == "source" else "out.png")
    before = files()
    done = cli(*command)
    assert (done.code, files()) == (1, before)
    assert reason in done.err
    assert cli(*command, "--force").code == 0
    assert files()["out.png"] != before["out.png"]


@pytest.mark.parametrize("output", ["a.png", "./sub/../a.png", "soft.png", "hard.png", "mask.png"])
def test_an_input_is_never_overwritten(cli, editor, photo, output):
    photo("a.png"), photo("mask.png"), photo("sub/other.png")
    Path("soft.png").symlink_to("a.png")
    os.link("a.png", "hard.png")
    before = files()
    done = cli(*NIGHT, "a.png", "--protect", "mask.png", "-o", output, "--force")
    assert (done.code, files()) == (1, before)
    assert "is an input" in done.err


def test_a_path_through_a_missing_folder_does_not_reach_an_input(cli, editor, photo):
    photo("a.png")
    before = files()
    assert (cli(*NIGHT, "a.png", "-o", "new/../a.png", "--force").code, files()) == (1, before)


def test_a_photo_with_the_name_of_a_result_is_not_overwritten(cli, editor, photo):
    photo("a.png")
    other = photo("a_2200.png")
    assert cli(*NIGHT, ".", "--force").code == 1
    assert np.array_equal(pixels("a_2200.png"), other)


def test_two_inputs_never_share_an_output(cli, editor, photo):
    names = ["one/x.png", "two/x.png", "two/X.png", "two/x.bmp", "two/one_x.png"]
    originals = {name: photo(name) for name in names}
    command = (*NIGHT, "--strength", "0", "-o", "out/", "--json")
    records = list(map(json.loads, cli(*command, *names).out.splitlines()))
    assert len({record["output"].lower() for record in records}) == len(names)
    for record in records:
        assert np.array_equal(pixels(record["output"]), originals[record["file"]])
    assert cli(*command, *reversed(names)).out.count('"skipped"') == len(names)


def test_format_quality_and_lost_transparency(cli, editor, photo):
    photo("a.png", (48, 64, 4))
    assert "laid on white" in cli(*NIGHT, "a.png", "--format", "JPG").out
    cli(*NIGHT, "a.png", "-o", "small.jpg", "--quality", "30")
    assert len(files()["small.jpg"]) < len(files()["a_2200.jpg"])
    cli(*NIGHT, "a.png")
    assert np.array_equal(pixels("a_2200.png")[..., 3], pixels("a.png")[..., 3])


def test_a_picture_that_cannot_be_saved_fails_alone(cli, editor, photo):
    photo("a.png", (2, 17000, 3)), photo("b.png")
    done = cli(*NIGHT, ".", "--format", "webp")
    assert (done.code, set(files())) == (1, {"a.png", "b.png", "b_2200.webp"})
    assert "16383" in done.err


def test_seeds_get_a_file_each(cli, editor):
    assert cli(*NIGHT, "--method", "stylegan", "--seeds", "1,5-6", "-o", "out").code == 0
    assert set(files()) == {f"out/seed000{seed}_2200.png" for seed in (1, 5, 6)}
    assert [request.source for request in editor.requests] == [1, 5, 6]


def test_the_demo_lands_in_the_current_folder(cli, editor):
    assert cli("edit", "--demo").code == 0
    assert pixels("china_2200.jpg").shape == (427, 640, 3)


def test_a_file_saved_under_an_outputs_name_during_the_run_is_kept(editor, photo):
    photo("a.png"), photo("b.png")
    planned = plan.plan_edits(["."], [], parse_target("22:00"), "out", *read_options({}))
    assert ticl.edit_files("a.png", "22:00", "out", strength=0.5)[0].status == "edited"
    first = files("out")
    a, b = run_plan(planned)
    assert (a.status, b.status) == ("failed", "edited") and "--force" in a.error
    assert first.items() < files("out").items() and len(files("out")) == 2


@pytest.mark.parametrize("output", [(), ("-o", "out")])
def test_a_name_with_no_room_for_the_time_fails_alone(cli, editor, photo, output):
    photo(f"in/{'a' * 249}.png"), photo("in/b.png")
    done = cli(*NIGHT, "in", *output)
    assert done.code == 1 and "too long" in done.err and "1 edited, 1 failed" in done.err
    assert len(files()) == 3


def test_an_edit_by_other_networks_is_not_already_done(cli, editor, photo, monkeypatch):
    photo("a.png")
    Path("package").mkdir()
    monkeypatch.setattr(plan, "_PACKAGE", Path("package"))
    monkeypatch.setattr(plan, "_release", plan._release.__wrapped__)
    Path("package/light.safetensors").write_text("old")
    cli(*NIGHT, "a.png")
    assert "already done" in cli(*NIGHT, "a.png").out
    Path("package/light.safetensors").write_text("newer")
    done = cli(*NIGHT, "a.png")
    assert done.code == 1 and "other networks" in done.err


def test_an_edit_by_other_weights_in_a_folder_is_not_already_done(cli, editor, photo):
    photo("a.png"), photo("turbo/weights.png")
    command = (*NIGHT, "a.png", "--method", "diffusion", "--generator", "turbo")
    cli(*command)
    photo("turbo/weights.png", (9, 9, 3))
    assert "other settings" in cli(*command).err
    assert cli(*command, "--force").code == 0 and len(editor.loads) == 2


def test_nothing_in_an_edit_tells_two_places_in_one_town_apart(cli, editor, photo):
    photo("a.png")
    for name, place in {"one.png": "60.1712,24.9411", "two.png": "60.2301,24.8702"}.items():
        assert cli(*NIGHT, "a.png", "-o", name, "--date", "2024-08-14", "--place", place).code == 0
    assert files()["one.png"] == files()["two.png"]
