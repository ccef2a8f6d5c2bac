"""The editor and the command, on small random networks."""

import json
import shutil
import weakref
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

from tests.loop.tape import record_tape
from ticl.editing.diffusion import editor as diffusion
from ticl.editing.diffusion.settings import DiffusionSettings
from ticl.editing.editor import Request
from ticl.editing.methods import load_editor
from ticl.editing.optimise import replay
from ticl.generators.diffusion.backends import suitable_generator
from ticl.generators.diffusion.transfer import transfer_painter
from ticl.images.photo import Photo
from ticl.sun import Light

NIGHT, NOON, SUNSET = Light.at(22), Light.at(12), Light.at(19)


def scene(height=90, width=130, seed=0):
    """Blocks of colour with a fine grain, [1, 3, H, W]."""
    random = torch.Generator().manual_seed(seed)
    blocks = F.interpolate(torch.rand(1, 3, 6, 8, generator=random), (height, width))
    return 0.2 + 0.5 * blocks + 0.1 * torch.rand(1, 1, height, width, generator=random)


def photo(*size, seed=0):
    return Photo((scene(*size, seed=seed)[0].permute(1, 2, 0) * 255).byte().numpy())


@pytest.fixture
def editor(tiny_models, turbo_folder):
    def build(**options):
        settings = DiffusionSettings(device="cpu", steps=2, generator=str(turbo_folder))
        return load_editor(replace(settings, **options))

    return build


@pytest.fixture
def cyclegan(turbo_folder, translator_file):
    return {"generator": str(translator_file), "base": str(turbo_folder)}


@pytest.fixture
def published(tiny_models, turbo_folder, translator_file, tmp_path, monkeypatch):
    """The stand-ins under the published names, where a user can put them by hand."""
    models = tmp_path / "home" / "models"
    shutil.copytree(tiny_models / "models", models)
    shutil.copytree(turbo_folder, models / "stabilityai" / "sd-turbo")
    for name in ("day2night.pkl", "night2day.pkl"):
        shutil.copy(translator_file, models / name)
    monkeypatch.setenv("TICL_HOME", str(models.parent))
    return models


@pytest.mark.parametrize("translates", [False, True])
def test_the_ticl_loss_falls_and_only_the_embedding_has_gradients(editor, cyclegan, translates, monkeypatch):
    objectives, optimise = [], diffusion.optimise
    monkeypatch.setattr(diffusion, "optimise", lambda *given: objectives.append(given[0]) or optimise(*given))
    losses = []
    for steps in (0, None):
        built = editor(steps=steps, **(cyclegan if translates else {}))
        [edit] = built.edit([Request(photo(), NIGHT)])
        head = built.guide.head
        losses.append(1 - (head.embed(built.guide.features([edit.result])) * head.embed_hours([22])).sum())
    assert losses[1] < losses[0]
    last = objectives[-1]
    for network in (last.generator.networks, last.backbone, last.head):
        assert all(not weight.requires_grad and weight.grad is None for weight in network.parameters())


def test_an_edit_does_not_depend_on_its_batch(editor):
    requests = [Request(photo(), NIGHT), Request(photo(40, 20), NIGHT), Request(photo(seed=1), SUNSET)]
    built, progress = editor(raw=True), []
    together = built.edit(requests, lambda done, total: progress.append(done / total))
    assert progress == sorted(set(progress)) and progress[-1] == 1
    for request, edit in zip(requests, together, strict=True):
        torch.testing.assert_close(edit.result, built.edit([request])[0].result, atol=2e-3, rtol=0)


def test_a_recorded_step_serves_the_next_photo(editor, cyclegan, monkeypatch):
    built, requests = editor(raw=True, **cyclegan), [Request(photo(seed=seed), NIGHT) for seed in (0, 1)]
    expected = built.edit(requests[1:])[0].result
    monkeypatch.setitem(replay.RECORDERS, "cpu", record_tape)
    monkeypatch.setattr(replay, "STEPS_TO_RECORD", 1)
    monkeypatch.setattr(replay, "_entries", {})
    results = [built.edit([request])[0].result for request in requests]
    assert len(replay.recordings()) == 1
    torch.testing.assert_close(results[1], expected, atol=2e-3, rtol=0)


def test_frames_end_at_the_result(editor):
    [edit] = editor().edit([Request(photo(), NIGHT, keep_frames=True)])
    assert len(edit.frames) == 2 and not torch.equal(*edit.frames)
    torch.testing.assert_close(edit.frames[-1], editor().edit([Request(photo(), NIGHT)])[0].result)


def test_direction_follows_the_target_unless_given(editor, cyclegan):
    def result(target, **options):
        return editor(steps=0, prompt="", **cyclegan, **options).edit([Request(photo(), target)])[0].result

    assert not torch.allclose(result(NIGHT), result(NOON), atol=0.01)
    torch.testing.assert_close(result(NIGHT, direction="b2a"), result(NOON))


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        (12, 22, "day2night"),
        (9, 2, "day2night"),
        (23, 12, "night2day"),
        (12, 19, "sd-turbo"),
        (19, 22, "sd-turbo"),
    ],
)
def test_the_back_end_suits_source_and_target(source, target, expected):
    assert suitable_generator(Light.at(source), Light.at(target)) == expected


def test_a_mixed_batch_holds_one_back_end_at_a_time(editor, published, monkeypatch):
    held, load = [], diffusion.load_cyclegan_turbo

    def watched(*arguments):
        assert not any(reference() for reference in held)
        networks = load(*arguments)
        held.append(weakref.ref(networks))
        return networks

    monkeypatch.setattr(diffusion, "load_cyclegan_turbo", watched)
    sources = iter([NOON, NIGHT, NOON, NOON])
    monkeypatch.setattr(
        diffusion.Estimate, "of", lambda _: SimpleNamespace(light=(light := next(sources)), hours=light.hours)
    )
    edits = editor(generator=None, steps=1).edit(
        [Request(photo(), light) for light in (NIGHT, NOON, NIGHT, SUNSET)]
    )
    day2night, night2day = "day2night (CycleGAN-Turbo, a2b)", "night2day (CycleGAN-Turbo, b2a)"
    assert [edit.facts["generator"] for edit in edits] == [day2night, night2day, day2night, "sd-turbo"]
    night, day = "driving in the night", "driving in the day"
    assert [edit.facts["prompt"] for edit in edits] == [night, day, night, "a photo of sunset"]
    assert len(held) == 2


@pytest.mark.parametrize("redrawn", [False, True])
def test_delivery_keeps_new_lights_and_the_photos_own_edges(redrawn):
    full = scene(384, 512)
    small = F.avg_pool2d(full, 4)
    unedited = small.roll((3, 4), (2, 3)) if redrawn else small
    edited = 0.3 * unedited
    edited[:, :, 33:36, 49:52] = 1.0
    result = transfer_painter(small, unedited if redrawn else None, edited, (384, 512))(full, 0)
    assert result[:, :, 136:140, 200:204].min() > 0.8
    away = np.s_[:, :, 200:]
    assert (result - 0.3 * full)[away].abs().max() < 0.05


@pytest.mark.parametrize("size", [(301, 203), (1, 1), (3, 900)])
@pytest.mark.parametrize("translates", [False, True])
def test_the_command_returns_any_size(cli, tiny_models, turbo_folder, cyclegan, tmp_path, size, translates):
    Image.fromarray(photo(*size).pixels).save(source := tmp_path / "photo.png")
    chosen = cyclegan if translates else {"generator": turbo_folder}
    options = [f"--{name}={value}" for name, value in chosen.items()]
    done = cli("edit", "--method", "diffusion", "--target", "22:00", "--steps", 1, "--json", source, *options)
    assert (done.code, done.err) == (0, "")
    record = json.loads(done.out)
    assert ("CycleGAN-Turbo" in record["facts"]["generator"]) == translates
    assert record["facts"]["prompt"] == "a photo of night"
    result = np.asarray(Image.open(record["output"]))
    assert result.shape == (*size, 3)
    assert size == (1, 1) or not np.array_equal(result, photo(*size).pixels)


def test_raw_is_the_networks_image_and_the_default_names_its_choice(cli, published, tmp_path):
    Image.fromarray(photo(100, 400).pixels).save(source := tmp_path / "photo.png")
    output = tmp_path / "raw.png"
    done = cli(
        "edit", "--method", "diffusion", "--target", "sunset", "--steps", 0, "--raw", source, "-o", output
    )
    assert "generator sd-turbo" in done.out
    assert Image.open(output).size == (128, 32)
