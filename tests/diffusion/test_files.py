"""Finding the weights, and refusing the wrong ones in one line."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from huggingface_hub.errors import EntryNotFoundError
from PIL import Image
from safetensors.torch import load_file, save_file

from ticl.errors import TiclError
from ticl.generators.diffusion.folder import find_folder
from ticl.generators.diffusion.loading import embed_prompt, load_cyclegan_turbo, load_sd_turbo

CPU = torch.device("cpu")
WEIGHTS = {
    "unet": "unet/diffusion_pytorch_model.fp16.safetensors",
    "text_encoder": "text_encoder/model.fp16.safetensors",
}


@pytest.fixture
def folder(turbo_folder, tmp_path):
    return shutil.copytree(turbo_folder, tmp_path / "model")


def load_all(folder):
    return load_sd_turbo(find_folder(str(folder)), CPU), embed_prompt(folder, "night")


@pytest.mark.parametrize(
    ("name", "half"), [("sd-turbo", True), ("example/turbo", True), ("example/turbo", False)]
)
def test_a_hub_name_fetches_only_what_loads(folder, tmp_path, monkeypatch, name, half):
    if not half:
        for file in list(folder.glob("*/*.fp16.*")):
            file.rename(file.with_name(file.name.replace(".fp16", "")))
    snapshot = tmp_path / "snapshot"

    def download(repo, filename, **_):
        if not (folder / filename).is_file():
            raise EntryNotFoundError(filename)
        (snapshot / filename).parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(folder / filename, snapshot / filename)

    monkeypatch.setenv("TICL_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert find_folder(name) == snapshot
    torch.testing.assert_close(load_all(snapshot)[1], embed_prompt(folder, "night"))


@pytest.mark.parametrize("missing", [WEIGHTS["unet"], "tokenizer/vocab.json", "vae/config.json"])
def test_a_missing_file_is_named(folder, missing):
    (folder / missing).unlink()
    with pytest.raises(TiclError, match=f"lacks {missing}$"):
        load_all(folder)


@pytest.mark.parametrize("part", WEIGHTS)
def test_missing_and_cut_weights_are_refused(folder, part):
    path = folder / WEIGHTS[part]
    weights = {name: tensor.clone() for name, tensor in load_file(path).items()}
    weights.pop(max(weights))
    save_file(weights, path)
    with pytest.raises(TiclError, match=f"{part} lack"):
        load_all(folder)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(TiclError, match=f"could not read .*{part}"):
        load_all(folder)


def test_a_velocity_model_is_refused(folder):
    path = folder / "scheduler/scheduler_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"prediction_type": "v_prediction"}))
    with pytest.raises(TiclError, match="v_prediction"):
        load_all(folder)


class _Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_wrong_cyclegan_files_are_refused_and_never_run(turbo_folder, translator_file, tmp_path):
    good, path, marker = torch.load(translator_file), tmp_path / "wrong.pkl", tmp_path / "ran"
    without = {key: value for key, value in good["sd_other"].items() if key != "conv_out.lora_B.weight"}
    for content, message in [
        (good | {"sd_other": without}, "lacks 'conv_out.lora_B.weight'"),
        (good | {"sd_other": without | {"conv_out.lora_B.weight": torch.ones(9, 3)}}, "layers differ"),
        ({"g_ema": {}}, "lacks 'sd_vae_dec'"),
        (good | {"extra": _Touches(marker)}, "not a whole CycleGAN-Turbo file"),
        (translator_file.read_bytes()[:5000], "not a whole CycleGAN-Turbo file"),
        (b"", "not a whole CycleGAN-Turbo file"),
    ]:
        path.write_bytes(content) if isinstance(content, bytes) else torch.save(content, path)
        with pytest.raises(TiclError, match=message):
            load_cyclegan_turbo(turbo_folder, path, "a2b", CPU)
    assert not marker.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--generator", "lhq"], "give sd-turbo, day2night"),
        (["--generator", "models/absent.pkl"], "no diffusion generator"),
        (["--generator", "day2night", "--noise", "0.5"], "adds none"),
        (["--generator", "day2night", "--base", "FOLDER"], "or use --generator sd-turbo"),
        (["--generator", "FOLDER", "--base", "FOLDER"], "takes no --base"),
        (["--generator", "FOLDER", "--prompt", "night " * 80], "82 tokens"),
        (["--noise", "0"], "--noise must be"),
        (["--direction", "b2a"], "needs a CycleGAN-Turbo file"),
        (["--generator", "example/absent"], "put its folder at"),
    ],
)
def test_bad_options_get_one_line(cli, tiny_models, turbo_folder, tmp_path, monkeypatch, options, message):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    Image.new("RGB", (40, 30), "gray").save(source := tmp_path / "photo.png")
    options = [turbo_folder if option == "FOLDER" else option for option in options]
    done = cli("edit", "--method", "diffusion", "--target", "22:00", source, *options)
    assert done.code == 1 and "Traceback" not in done.err
    assert message in done.err.splitlines()[-1]
    assert list(tmp_path.iterdir()) == [source]
