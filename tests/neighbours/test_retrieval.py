import colorsys
import dataclasses
import itertools
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

from ticl.backbones.clip import load_clip
from ticl.catalogue.hub import VIT_L
from ticl.errors import TiclError
from ticl.estimation.head import Adaptor, Head
from ticl.estimation.head_file import load_head, save_estimator
from ticl.features.cache import cached_features
from ticl.features.datasets import Sample
from ticl.retrieval import index as index_module
from ticl.retrieval.index import load_index, update_index
from ticl.retrieval.recall import score_retrieval
from ticl.retrieval.search import Searcher
from ticl.sun import Place


def paint(path, hour, value=0.9):
    """In these tests the hue gives the hour."""
    path.parent.mkdir(exist_ok=True)
    colour = tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hour / 24, 0.9, value))
    Image.new("RGB", (48, 32), colour).save(path)
    return path


@pytest.fixture
def library(tiny_models, tmp_path, monkeypatch):
    """photos/00.png to 23.png, a head that knows their hours, and an index of them."""
    monkeypatch.chdir(tmp_path)
    files = [paint(Path(f"photos/{hour:02d}.png"), hour) for hour in range(24)]
    unit = F.normalize(torch.from_numpy(cached_features(files).vectors), dim=1)
    adaptor = Adaptor([768, 768], centred=True)
    adaptor.load_state_dict({"layers.0.weight": torch.eye(768), "layers.0.bias": -unit.mean(dim=0)})
    save_estimator(Head(adaptor, unit - unit.mean(dim=0), 200.0, VIT_L, "clip"), Path("head.safetensors"))
    update_index(["photos"], Path("index"), Path("head.safetensors"))
    return unit


def found(cli, *arguments):
    result = cli("search", "index", "--json", *arguments)
    assert result.code == 0, result.err
    return [Path(json.loads(line)["file"]).stem for line in result.out.splitlines()]


def test_search_by_time_wraps_at_midnight(library, cli):
    assert sorted(found(cli, "--time", "00:00", "-k", 2)) == ["00", "23"]
    assert found(cli, "--time", "3:30pm", "-k", 1) == ["15"]
    assert len(found(cli, "--time", "12:00", "-k", 500)) == 24


def test_search_and_estimate_give_a_dawn_or_dusk_photo_one_time(library, cli):
    centred = library - library.mean(dim=0)
    centred[19] = centred[5]  # this head cannot tell 05:30 from 19:30
    head = Head(load_head(Path("head.safetensors")).adaptor, centred, 200.0, VIT_L, "clip")
    save_estimator(head, Path("unsure.safetensors"))
    cli("index", "photos/05.png", "-o", "one", "--head", "unsure.safetensors")
    searched = json.loads(cli("search", "one", "--time", "5:30", "--json").out)["time"]
    estimated = json.loads(cli("estimate", "photos/05.png", "--head", "unsure.safetensors", "--json").out)
    assert searched == estimated["time"] and searched[:2] in ("05", "19")


def test_like_finds_neighbours_but_not_the_photo_itself(library, cli):
    assert sorted(found(cli, "--like", "photos/10.png", "-k", 2)) == ["09", "11"]
    assert found(cli, "--like", paint(Path("other/new.png"), 17.1), "-k", 1) == ["17"]
    paint(Path("photos/10.png"), 3)  # edited since indexing
    assert found(cli, "--like", "photos/10.png", "-k", 1) == ["03"]


def test_content_and_text_scores_are_clip_cosines(library):
    searcher = Searcher(Path("index"))
    words = F.normalize(load_clip(VIT_L, torch.device("cpu")).embed_texts(["a harbour"]), dim=1)[0]
    for hits, cosines in (
        (searcher.text("a harbour", 5), (library @ words).topk(5).values),
        (searcher.like(Path("photos/04.png"), 5, "content"), (library @ library[4]).topk(6).values[1:]),
    ):
        assert [hit.score for hit in hits] == pytest.approx(cosines.tolist(), abs=1e-3)


def test_updates_embed_only_what_is_new_or_changed(library, cli, monkeypatch):
    Path("photos/05.png").unlink()
    paint(Path("photos/06.png"), 20)
    paint(Path("more/extra.png"), 5)
    asked = []
    monkeypatch.setattr(
        index_module,
        "cached_features",
        lambda files, *rest: asked.extend(files) or cached_features(files, *rest),
    )
    assert "24 photos (1 added, 1 changed, 1 removed)" in cli("index", "more", "-o", "index").out
    assert sorted(file.stem for file in asked) == ["06", "extra"]
    assert found(cli, "--time", "05:30", "-k", 1) == ["extra"]
    assert sorted(found(cli, "--time", "20:30", "-k", 2)) == ["06", "20"]
    assert "(0 added, 0 changed, 0 removed)" in cli("index", "photos", "more", "-o", "index").out


def test_deleted_photos_are_not_results(library, cli):
    for hour in range(3, 24):
        Path(f"photos/{hour:02d}.png").unlink()
    assert sorted(found(cli, "--time", "12:00", "-k", 3)) == ["00", "01", "02"]


def test_a_changed_head_is_noticed(library, cli):
    save_estimator(Head(Adaptor([768]), library, 1.0, VIT_L, "clip"), Path("head.safetensors"), force=True)
    assert "head has changed" in cli("search", "index", "--like", paint(Path("new/a.png"), 2.5)).err
    assert "24 changed" in cli("index", "photos", "-o", "index").out


def test_unreadable_photos_are_named_and_the_rest_indexed(library, cli):
    Path("photos/broken.jpg").write_text("not a picture")
    paint(Path("photos/new.png"), 1.5)
    result = cli("index", "photos", "missing.jpg", "-o", "index")
    assert result.code == 1 and "broken.jpg" in result.err and "missing.jpg" in result.err
    assert len(load_index(Path("index")).files) == 25


def test_the_sheet_shows_the_results(library, cli):
    assert cli("search", "index", "--time", "08:30", "-k", 7, "--sheet", "sheet.png").code == 0
    sheet = Image.open("sheet.png")
    assert sheet.getpixel((160, 140)) == Image.open("photos/08.png").getpixel((0, 0))
    assert sheet.width > 5 * 320 and 2 * 240 < sheet.height < 3 * 240


def test_the_sheet_replaces_a_file_only_with_force(library, cli):
    before = paint(Path("mine/photo.png"), 3).read_bytes()
    command = "search", "index", "--time", "08:30", "--sheet", "mine/photo.png"
    assert "--force" in cli(*command).err and Path("mine/photo.png").read_bytes() == before
    assert cli(*command, "--force").code == 0 and Image.open("mine/photo.png").width > 320


@pytest.mark.parametrize("name", ["index", "new"])
def test_an_index_written_during_a_run_is_kept(library, name):
    paint(Path("more/extra.png"), 5 + len(name) / 10)
    with pytest.raises(TiclError, match="meanwhile"):
        update_index(
            ["more"],
            Path(name),
            Path("head.safetensors"),
            on_progress=lambda *_: Path(name).write_text("theirs"),
        )
    assert Path(name).read_text() == "theirs"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("index photos -o photos/00.png", "not a whole index"),
        ("index photos -o photos", "not a whole index"),
        ("search index --time 8:00 --sheet photos/00.png", "is an input"),
        ("search index --time 8:00 --force --sheet photos/00.png", "is an input"),
        ("search index --time 25:00", "not a time of day"),
        ("search index", "give one of"),
        ("search index --time 8:00 --text dawn", "give one of"),
        ("search index --text dawn --by time", "goes with --like"),
    ],
)
def test_bad_requests_lose_nothing(library, cli, arguments, cause):
    before = Path("photos/00.png").read_bytes()
    result = cli(*arguments.split())
    assert result.code == 1 and cause in result.err
    assert Path("photos/00.png").read_bytes() == before


def test_a_newer_index_is_refused(library, cli, monkeypatch):
    index = load_index(Path("index"))
    with monkeypatch.context() as patch:
        patch.setattr(index_module, "VERSION", 3)
        index.save(Path("newer"))
    assert "format version 3" in cli("search", "newer", "--time", "8:00").err


def test_search_by_time_needs_no_torch(library):
    script = "import sys; sys.modules['torch'] = None; from ticl.cli.main import main; main()"
    command = [sys.executable, "-c", script, "search", "index", "--time", "7:30", "-k", "1"]
    assert "07.png" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_recall_by_hand():
    here, there = Place(50, 8), Place(50.006, 8.006)  # 0.012° apart by L1, but 0.0085° in a straight line
    samples = [
        Sample(Path("a"), 23 + 50 / 60, place=here, group="one"),
        Sample(Path("b"), 20 / 60, place=here, group="one"),  # 30 minutes after a
        Sample(Path("c"), 12, place=there, group="two"),
        Sample(Path("d"), 23.5, place=there, group="two"),  # 20 minutes before a
    ]
    angles = np.radians([0, 10, 30, -25])
    unit = np.column_stack([np.cos(angles), np.sin(angles)])
    scores = score_retrieval(samples, samples, (unit, unit))
    assert (scores["recall"][1], scores["joint"][1], scores["joint"][20]) == (3 / 4, 2 / 4, 2 / 4)
    apart = score_retrieval(samples, samples, (unit, unit), other_groups=True)
    assert (apart["recall"][1], apart["recall"][20], apart["joint"][20]) == (2 / 4, 2 / 4, 0)
    nowhere = [dataclasses.replace(sample, place=None) for sample in samples]
    assert score_retrieval(nowhere, nowhere, (unit, unit))["joint"] is None


def test_a_group_typed_in_another_case_is_the_same_group():
    samples = [
        Sample(Path(name), hours, group=name) for name, hours in (("Rome", 12), ("rome", 12), ("Oslo", 3))
    ]
    unit = np.ones((3, 1))
    assert score_retrieval(samples, samples, (unit, unit), other_groups=True)["recall"][20] == 0


def test_chance_is_the_mean_over_all_orders():
    query = [Sample(Path("query"), 12)]
    gallery = [Sample(Path(str(hours)), hours) for hours in (12.2, 11.9, 3, 4, 5)]
    recalls = [
        score_retrieval(query, gallery, (np.ones((1, 1)), np.array(order)[:, None]))["recall"]
        for order in itertools.permutations(range(5))
    ]
    expected = {k: np.mean([recall[k] for recall in recalls]) for k in recalls[0]}
    assert score_retrieval(query, gallery, None)["recall"] == pytest.approx(expected)


def test_recall_command(library, cli):
    rows = [f"photos/{hour:02d}.png,{hour}:30,one" for hour in range(24)]
    rows += [f"{paint(Path(f'second/{hour}.png'), hour, 0.89)},{hour}:30,two" for hour in range(24)]
    Path("times.csv").write_text("\n".join(["file,time,group", *rows, "gone.png,1:00,two"]))
    result = cli("recall", "times.csv", "--head", "head.safetensors", "--json")
    recalls = {
        (row["among"], row["method"]): row["recall"]["1"] for row in map(json.loads, result.out.splitlines())
    }
    assert recalls["other groups", "TICL"] == 1 and "gone.png" in result.err
    assert (recalls["other groups", "chance"], recalls["all", "chance"]) == pytest.approx((1 / 24, 1 / 47))
    Path("query.csv").write_text("file,time\nsecond/3.png,3:30\nsecond/9.png,15:00")
    assert "50.0%" in cli("recall", "query.csv", "--gallery", "times.csv", "--head", "head.safetensors").out


def test_an_index_and_a_feature_cache_written_by_version_0_1_open(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("index-and-cache-0.1.0.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TICL_HOME", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    hits = Searcher(Path("photos.index")).at(22.5)
    assert [(hit.file.name, hit.score, hit.time) for hit in hits] == [
        ("night.png", 1, "22:30"),
        ("noon.png", 0, "12:30"),
    ]
    vectors = cached_features([Path("noon.png"), Path("night.png")]).vectors
    np.testing.assert_array_equal(vectors, [np.arange(768), np.arange(768) + 1])
