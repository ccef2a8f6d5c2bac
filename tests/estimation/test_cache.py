import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import torch
from PIL import Image

from ticl.backbones.clip import load_clip
from ticl.backbones.named import Backbone
from ticl.catalogue.hub import VIT_B, VIT_L
from ticl.errors import TiclError
from ticl.features.cache import cached_features, open_cache
from ticl.features.embed import embed_files


def pictures(folder, count, seed):
    random = np.random.default_rng(seed)
    files = [folder / f"{number}.png" for number in range(count)]
    for file in files:
        Image.fromarray(random.integers(0, 256, (20, 30, 3), np.uint8)).save(file)
    return files


def embedded(files):
    """How many files a call had to embed."""
    calls = []
    cached_features(files, device="cpu", on_progress=lambda done, total: calls.append(done))
    return len(calls)


def test_vectors_are_the_backbones_own(tiny_models, tmp_path):
    files = pictures(tmp_path, 5, seed=1)
    pixels = torch.from_numpy(np.stack([Image.open(file) for file in files])).permute(0, 3, 1, 2) / 255
    for backbone, preprocessing in ((VIT_L, "clip"), (VIT_L, "authors"), (VIT_B, "clip")):
        expected = load_clip(backbone, torch.device("cpu"), preprocessing).embed_images(pixels)
        found = cached_features(files, backbone, preprocessing, "cpu").vectors
        np.testing.assert_allclose(found, expected, atol=0.02)


def test_only_new_content_is_embedded(tiny_models, tmp_path):
    files = pictures(tmp_path, 3, seed=2)
    assert embedded(files) == 3
    shutil.copy(files[0], tmp_path / "copy.png")
    assert embedded([*files, tmp_path / "copy.png"]) == 0
    pictures(tmp_path, 1, seed=3)
    assert embedded(files) == 1


def test_an_interrupted_run_resumes(tiny_models, tmp_path):
    def interrupt(done, total):
        if done == 5:
            raise KeyboardInterrupt

    files = pictures(tmp_path, 7, seed=4)
    with pytest.raises(KeyboardInterrupt):
        cached_features(files, on_progress=interrupt)
    assert embedded(files) == 2


def test_bad_files_are_named(tiny_models, tmp_path):
    (good,) = pictures(tmp_path, 1, seed=5)
    for name in ("cut.png", "twin.png"):
        (tmp_path / name).write_bytes(good.read_bytes()[:200])
    names = ["gone.png", "cut.png", good.name, "twin.png"]
    features = cached_features([tmp_path / name for name in names])
    assert features.kept == [2] and features.vectors.shape == (1, 768)
    assert all(name in line for name, line in zip(names[:2] + names[3:], features.problems, strict=True))


def test_a_batch_that_does_not_fit_in_memory_is_halved(tmp_path):
    def means(files, room):
        def embed(batch):
            if len(batch) > room:
                raise torch.OutOfMemoryError
            return batch.mean(dim=(2, 3))

        return list(embed_files(files, Backbone(lambda picture: picture, embed), torch.device("cpu")))

    files = pictures(tmp_path, 7, seed=6)
    expected = [np.asarray(Image.open(file)).mean(axis=(0, 1)) / 255 for file in files]
    np.testing.assert_allclose(means(files, room=1), expected, atol=1e-5)
    with pytest.raises(TiclError, match="not enough memory on cpu"):
        means(files, room=0)


def test_newer_and_damaged_caches_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("TICL_HOME", str(tmp_path))
    with open_cache():
        pass
    (path,) = tmp_path.rglob("*.sqlite")
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(TiclError, match="format version 2"):
        cached_features([])
    path.write_text("not a database" * 100)
    with pytest.raises(TiclError, match="safe to delete"):
        cached_features([])
