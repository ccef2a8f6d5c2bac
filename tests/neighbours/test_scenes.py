import json
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from ticl.backbones.clip import load_clip
from ticl.catalogue.hub import VIT_L
from ticl.errors import TiclError
from ticl.estimation.head_file import load_head
from ticl.scenes.features import videomae_features, within_video_variance
from ticl.scenes.probe import load_probe
from ticl.scenes.video import read_frames

COLOURS = {"forest": (30, 160, 40), "sea": (20, 60, 190), "desert": (220, 180, 90)}


def film(path, frames, codec="libx264", rotation=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25, height=32, width=48)
        if rotation:
            stream.set_display_rotation(rotation)
        for frame in frames:
            pixels = np.broadcast_to(frame, (32, 48, 3)).astype(np.uint8, "C")
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return path


def tiny_videomae(folder, seed=0, without=()):
    """Random, in the layout of MCG-NJU/videomae-base, which was saved with its decoder."""
    from transformers import VideoMAEConfig, VideoMAEForPreTraining, VideoMAEImageProcessor

    torch.manual_seed(seed)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    sizes |= {f"decoder_{name}": size for name, size in sizes.items()}
    VideoMAEForPreTraining(VideoMAEConfig(image_size=32, use_mean_pooling=False, **sizes)).save_pretrained(
        folder
    )
    published = {
        name.replace("query.bias", "q_bias").replace("value.bias", "v_bias"): tensor
        for name, tensor in load_file(folder / "model.safetensors").items()
        if not name.endswith(("key.bias", *without))
    }
    save_file(published, folder / "model.safetensors", {"format": "pt"})
    crop = {"height": 32, "width": 32}
    VideoMAEImageProcessor(size={"shortest_edge": 32}, crop_size=crop).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def videos(tiny_models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for scene, colour in COLOURS.items():
        for number, side in enumerate(("train", "train", "train", "test")):
            film(Path(side, scene, f"{number}.mp4"), [colour + rng.integers(-15, 15, 3)] * 6)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.webm", "libvpx-vp9"), ("a.avi", "mpeg4"), ("a.ts", "libx264")],
)
def test_frames_are_evenly_spaced(tmp_path, name, codec):
    frames = read_frames(film(tmp_path / name, range(0, 240, 6), codec), 4)
    assert [frame.mean() for frame in frames] == pytest.approx([30, 90, 150, 210], abs=3)


def test_short_and_rotated_videos(tmp_path):
    frames = read_frames(film(tmp_path / "short.mp4", [50, 200]), 4)
    assert [frame.mean() for frame in frames] == pytest.approx([50, 50, 200, 200], abs=3)
    bright_top = np.zeros((32, 48, 3))
    bright_top[:16] = 255
    [frame] = read_frames(film(tmp_path / "phone.mp4", [bright_top], rotation=-90), 1)  # clockwise
    assert frame.shape == (48, 32, 3) and frame[:, 20:].min() > 200 and frame[:, :12].max() < 50


def test_a_damaged_video_is_named(tmp_path):
    video = film(tmp_path / "cut.mp4", range(40))
    video.write_bytes(video.read_bytes()[:300])
    with pytest.raises(TiclError, match=r"cut\.mp4"):
        read_frames(video, 4)


def test_train_evaluate_predict(videos, cli):
    assert cli("scenes", "train", "train", "-o", "probe.safetensors", "--frames", 2).code == 0
    shutil.copy("train/sea/0.mp4", "test/sea/copy.mp4")
    shutil.move("test/desert/3.mp4", "test/forest/mislabelled.mp4")
    shutil.rmtree("test/desert")
    scores = json.loads(cli("scenes", "evaluate", "probe.safetensors", "test", "--json").out)
    by_scene = {"forest": 0.5, "sea": 1}
    assert scores == {"videos": 3, "left_out": 1, "accuracy": 2 / 3, "accuracy_by_scene": by_scene}
    assert "mislabelled.mp4: desert" in cli("scenes", "predict", "probe.safetensors", "test").out
    assert "trained on all" in cli("scenes", "evaluate", "probe.safetensors", "train").err


def test_each_option_changes_the_probe(videos, cli):
    weights = set()
    options = ("", "--features ticl", "--features clip", "--epochs 3", "--lr 5e-5")
    for option in options:
        assert (
            cli(
                "scenes", "train", "train", "-o", "p.safetensors", "--frames", 2, "--force", *option.split()
            ).code
            == 0
        )
        weights.add(load_probe(Path("p.safetensors")).linear.weight.numpy().tobytes())
    assert len(weights) == len(options)


def test_videomae_tells_scenes_that_differ_only_in_order(tiny_models, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    name = tiny_videomae(Path("videomae"))
    for number, side in enumerate(("train", "train", "test")):
        flicker = [20 + 4 * number, 230] * 8
        film(Path(side, "flicker", f"{number}.mkv"), flicker, "ffv1")
        film(Path(side, "cut", f"{number}.mkv"), sorted(flicker), "ffv1")
    for option, accuracy in (([], "50.0%"), (["--videomae", name], "100.0%")):
        assert cli("scenes", "train", "train", "-o", "p.safetensors", "--force", *option).code == 0
        assert f"accuracy {accuracy}" in cli("scenes", "evaluate", "p.safetensors", "test").out
    tiny_videomae(Path("videomae"), seed=1)
    assert "have changed" in cli("scenes", "predict", "p.safetensors", "test").err
    with pytest.raises(TiclError, match="could not load VideoMAE"):
        videomae_features([], "train")
    with pytest.raises(TiclError, match="not a whole VideoMAE"):
        videomae_features([], tiny_videomae(Path("partial"), without=["q_bias"]))


def test_variance_is_zero_for_a_still_and_as_defined_for_a_cut(tiny_models, tmp_path, cli):
    still, cut = (
        film(tmp_path / "a.mkv", [40] * 4, "ffv1"),
        film(tmp_path / "b.mkv", [40, 40, 200, 200], "ffv1"),
    )
    head = load_head()
    assert within_video_variance([still], head, 4)["ticl"]["variance"] == pytest.approx(0, abs=1e-8)
    ends = torch.tensor(np.stack(read_frames(cut, 2))).permute(0, 3, 1, 2) / 255
    cosine = torch.cosine_similarity(*load_clip(VIT_L, torch.device("cpu")).embed_images(ends), dim=0)
    clip = json.loads(cli("scenes", "variance", still, cut, "--frames", 4, "--json").out.splitlines()[1])
    assert (clip["variance"], clip["share"]) == pytest.approx(((1 - float(cosine)) / 4, 2 / 3), rel=0.05)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("train/sea/0.mp4;Sea\ngone.mp4;sea", "line 3: gone.mp4 does not exist"),
        ("train/sea/0.mp4;Sea\ntrain/sea/1.mp4;sea", "at least two scenes"),
        ("train/sea/0.mp4;sea\ntrain/sea/0.mp4;forest", "already listed"),
    ],
)
def test_bad_tables(videos, cli, rows, cause):
    Path("list.csv").write_text(f"Video;Label\n{rows}")
    assert cause in cli("scenes", "train", "list.csv", "-o", "p.safetensors").err


def test_an_empty_scene_is_named(videos, cli):
    Path("train/city").mkdir()
    assert "city holds no videos" in cli("scenes", "train", "train", "-o", "p.safetensors").err
