import json
from dataclasses import replace

import pytest
import torch
from PIL import Image

from ticl.catalogue.hub import VIT_B
from ticl.estimation.head_file import load_estimator
from ticl.estimation.labels import Labels
from ticl.estimation.settings import TrainSettings
from ticl.estimation.train import train
from ticl.evals.time_evaluation import evaluate
from ticl.features.datasets import read_dataset
from ticl.sun import Place

pytestmark = pytest.mark.usefixtures("tiny_models")

QUICK = {"epochs": 10, "time_encoding": "none"}
REGRESSOR = {"batch_size": 8, "epochs": 30}


def scores(timed, **options):
    model = train(read_dataset(timed / "train.csv"), settings=TrainSettings(**options), device="cpu").model
    return evaluate(read_dataset(timed / "test.csv"), {"model": model}).results[0].scores


@pytest.mark.parametrize(
    "options",
    [
        {"epochs": 10},
        {"epochs": 10, "time_encoding": "rff"},
        {"epochs": 10, "time_encoding": "time2vec"},
        {"loss": "segsort"},
        {"model": "cyclic"} | REGRESSOR,
        {"model": "von-mises"} | REGRESSOR,
        QUICK | {"adaptor": False, "learning_rate": 0.01},
        QUICK | {"classes": 12},
        QUICK | {"backbone": VIT_B},
    ],
    ids=str,
)
def test_it_learns_the_clock_on_an_unseen_camera(timed, options):
    assert scores(timed, **options).error < 60


def test_a_scalar_regressor_learns_but_suffers_at_midnight(timed):
    assert (
        scores(timed, model="cyclic", **REGRESSOR).error
        < scores(timed, model="scalar", **REGRESSOR).error
        < 180
    )


@pytest.mark.parametrize("label", ["month", "month-hour", "season-hour"])
def test_heads_that_tell_the_time_of_year(timed, label):
    found = scores(timed, label=label, learning_rate=3e-3, **QUICK)
    assert found.month_top1 > 0.6
    assert found.error is None if label == "month" else found.error < 90


def test_seasons_follow_the_hemisphere(timed):
    dataset, labels = read_dataset(timed / "test.csv"), Labels("season-hour", 24)
    december = dataset.samples[23]
    samples = [december, replace(december, place=Place(-34, 151)), replace(december, place=None)]
    usable = labels.usable(replace(dataset, samples=samples))
    assert [labels.names[target] for target in labels.targets(usable)] == ["winter 23:00", "summer 23:00"]
    assert "no coordinates" in usable.problems[0]


def test_a_seed_repeats_and_every_setting_matters(timed):
    def answers(**options):
        settings = TrainSettings(**{"epochs": 1} | options)
        model = train(read_dataset(timed / "test.csv"), settings=settings, device="cpu").model
        return model.probabilities(torch.ones(1, 768))

    plain = answers()
    assert torch.equal(answers(), plain)
    changes = {"seed": 1, "epochs": 2, "batch_size": 8, "learning_rate": 1e-3, "preprocessing": "authors"}
    for name, value in (changes | {"time_encoding": "rff", "adaptor": False, "loss": "segsort"}).items():
        assert not torch.allclose(answers(**{name: value}), plain), name


def test_train_evaluate_and_estimate_commands(cli, timed, tmp_path):
    head = tmp_path / "head.safetensors"
    assert cli("train", timed / "train.csv", "-o", head, "--time-encoding", "none").code == 0
    assert "--force" in cli("train", timed / "train.csv", "-o", head).err

    options = "--zero-shot", "--neighbours", timed / "train.csv", "--json"
    lines = cli("evaluate", timed / "test.csv", head, *options).out.splitlines()
    rows = {row["estimator"]: row for row in map(json.loads, lines)}
    assert rows["chance"]["error"] == 360 and rows["zero-shot CLIP"]["error"] > 180
    assert rows["head"]["error"] < 60 and rows["head"]["top5"] > 0.9
    assert rows["head, nearest neighbour"]["top1"] > 0.9 and rows["head, nearest neighbour"]["error"] < 10

    assert "| chance" in cli("evaluate", timed / "test.csv", "--head", head, "--plots", tmp_path).out
    assert Image.open(tmp_path / "1-head.plots.png").width > 1500  # three panels
    assert "own neighbours" in cli("evaluate", timed / "test.csv", "--neighbours", timed / "test.csv").err
    assert json.loads(cli("estimate", timed / "e7.png", "--head", head, "--json").out)["time"][:2] == "07"


def test_missing_files_and_empty_classes_are_named(cli, timed, tmp_path):
    (tmp_path / "few.csv").write_text("file,time\na1.png,1:30\na9.png,9:30\ngone.png,10:00")
    head = tmp_path / "head.safetensors"
    done = cli("train", tmp_path / "few.csv", "--images", timed, "-o", head, "--classes", 3, "--epochs", 10)
    assert done.code == 1 and "gone.png is missing" in done.err and "no photos to learn 16:00" in done.err
    answer = json.loads(cli("estimate", timed / "a20.png", "--head", head, "--json").out)
    assert answer["probabilities"][2] < 0.1


def test_finetuning_moves_the_resnet(cli, timed, tmp_path, random_resnet):
    from ticl.backbones.resnet import load_resnet

    (tmp_path / "few.csv").write_text("file,time\na1.png,1:30\na13.png,13:30")
    model = tmp_path / "model.safetensors"
    options = "--model", "cyclic", "--backbone", "resnet18", "--finetune", "--epochs", 1
    assert cli("train", tmp_path / "few.csv", "--images", timed, "-o", model, *options).code == 0
    moved = load_estimator(model).trunk.conv1.weight - load_resnet("resnet18").conv1.weight
    assert moved.abs().max().item() == pytest.approx(1e-4, rel=0.01)  # one step of Adam
    answer = json.loads(cli("estimate", timed / "a1.png", "--head", model, "--json").out)
    assert len(answer["time"]) == 5 and answer["probabilities"] is None


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--classes 1", "from 2 to 288"),
        ("--finetune", "needs a regressor"),
        ("--model cyclic --no-adaptor", "--no-adaptor has no effect"),
        ("--label month --time-encoding rff", "needs --label hour"),
        ("--backbone vgg", "unknown backbone"),
        ("--backbone resnet18 --preprocessing authors", "--preprocessing has no effect"),
    ],
)
def test_options_that_make_no_sense(cli, timed, tmp_path, options, named):
    done = cli("train", timed / "train.csv", "-o", tmp_path / "head.safetensors", *options.split())
    assert done.code == 1 and named in done.err
