import dataclasses
import json

import numpy as np
import pytest
import torch
from PIL import Image

from ticl import checkpoints
from ticl.cliptime.data import read_frames, synthesize
from ticl.cliptime.growth import DURATION, grow
from ticl.cliptime.microscope import Microscope
from ticl.cliptime.model import load_cliptime, predict, train
from ticl.errors import TiclError
from ticl.evals.cliptime import GrowthEvaluation, evaluate


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return synthesize(tmp_path_factory.mktemp("fungi"), runs=8, frames=6)


@pytest.mark.parametrize("seed", range(3))
def test_growth_passes_through_the_stages_and_fills_the_field(seed):
    rng = np.random.default_rng(seed)
    colony, microscope = grow(rng), Microscope(rng)
    times = 1, (colony.germinated + colony.meshed) / 2, DURATION
    assert [colony.stage(hours) for hours in times] == ["spore", "hyphae", "mycelium"]
    spores, hyphae, mycelium = (
        (microscope.photograph(colony, hours)[..., 0] < 150).mean() for hours in times
    )
    assert 0 < spores < 0.01 < hyphae < 0.1 and mycelium > 0.25


def test_synthesis_is_seeded_and_split_by_run(tables, tmp_path):
    training, held_out = map(read_frames, tables)
    assert (len(training), len(held_out)) == (36, 12)
    assert not {frame.run for frame in training} & {frame.run for frame in held_out}
    for seed, same in ((0, True), (1, False)):
        again = read_frames(synthesize(tmp_path / str(seed), 2, 6, seed)[0])
        assert (again[3].file.read_bytes() == training[3].file.read_bytes()) == same
    with pytest.raises(TiclError, match="not empty"):
        synthesize(tmp_path)


def test_train_evaluate_predict(tables, tiny_models, tmp_path, cli):
    model = tmp_path / "model.safetensors"
    assert "spore, hyphae, mycelium" in cli("cliptime", "train", tables[0], "-o", model).out
    scores = json.loads(cli("cliptime", "evaluate", model, tables[1], "--json", "--plots", tmp_path).out)
    assert (scores["frames"], scores["runs"], np.sum(scores["confusion"])) == (12, 2, 12)
    assert all(Image.open(tmp_path / f"{name}.png").width > 500 for name in ("confusion", "time", "error"))
    # A random CLIP hardly carries over to new runs, but both heads must fit the runs that they saw.
    renamed = [dataclasses.replace(frame, run="new") for frame in read_frames(tables[0])]
    fitted = evaluate(load_cliptime(model), renamed).scores()
    assert fitted["stage_accuracy"] > 0.75 and fitted["error_share"] < 0.12
    last = renamed[-1].file
    answer = json.loads(cli("cliptime", "predict", model, last, "--json").out)
    assert answer["stage"] == "mycelium" and 30 < answer["hours"] < DURATION
    assert "trained on all" in cli("cliptime", "evaluate", model, tables[0]).err
    assert evaluate(load_cliptime(model), read_frames(tables[0]) + read_frames(tables[1])).left_out == 36
    assert "leave out --text" in cli("cliptime", "predict", model, last, "--text", "spores").err


def test_descriptions_alone_give_the_stage_away(tables, tiny_models):
    frames = read_frames(tables[0])
    blind = [dataclasses.replace(frame, file=frames[0].file, description=frame.stage) for frame in frames]
    model = train(blind, use_text=True, epochs=4)
    assert [answer.stage for answer in predict(model, [frames[0].file] * 3, model.stages)] == model.stages
    with pytest.raises(TiclError, match="give one"):
        predict(model, [frames[0].file])


def test_seeds_and_saved_models(tables, tiny_models, tmp_path, monkeypatch):
    frames, path = read_frames(tables[0]), tmp_path / "model.safetensors"
    first, again, other = (train(frames, epochs=1, seed=seed) for seed in (0, 0, 1))
    assert torch.equal(first.time_head.weight, again.time_head.weight)
    assert not torch.equal(first.time_head.weight, other.time_head.weight)
    first.save(path)
    assert predict(load_cliptime(path), [frames[0].file]) == predict(first, [frames[0].file])
    monkeypatch.setattr(checkpoints, "VERSION", 0)
    with pytest.raises(TiclError, match="format version 1"):
        load_cliptime(path)
    with pytest.raises(TiclError, match="not a whole model"):
        load_cliptime(tables[0])


def test_scores_by_hand_and_elapsed_time_does_not_wrap():
    arrays = map(np.array, ([0, 0, 1, 1], [0, 1, 1, 1], [1, 2, 30, 40], [24, 3, 30, 36]))
    scores = GrowthEvaluation(["early", "late"], *arrays, range_hours=70, runs=1, left_out=0).scores()
    assert (scores["stage_accuracy"], scores["error_hours"], scores["error_share"]) == (0.75, 7, 0.1)
    assert scores["error_hours_by_stage"] == {"early": 12, "late": 2}
    assert scores["confusion"] == [[1, 1], [0, 2]]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("gone.jpg,1,spore,2", "does not exist"),
        ("a.jpg,1,spore,-2", "outside"),
        ("a.jpg,1,,2", "needs a run"),
    ],
)
def test_bad_rows_are_named(tmp_path, row, cause):
    (tmp_path / "a.jpg").touch()
    (tmp_path / "frames.csv").write_text(f"file,run,stage,hours\n{row}")
    with pytest.raises(TiclError, match=f"line 2: .*{cause}"):
        read_frames(tmp_path / "frames.csv")
