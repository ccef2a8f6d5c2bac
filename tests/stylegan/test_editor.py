import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from ticl.editing.editor import Request
from ticl.editing.methods import load_editor
from ticl.editing.objective import Weights
from ticl.editing.optimise.loop import Schedule
from ticl.editing.output import deliver, to_pixels
from ticl.editing.stylegan.recipe import table_11
from ticl.editing.stylegan.settings import StyleGanSettings
from ticl.errors import TiclError
from ticl.generators.stylegan.loading import save_stylegan
from ticl.generators.stylegan.network import StyleGan
from ticl.images.photo import Photo
from ticl.losses.scene import edges, structure_loss
from ticl.sun import Light
from ticl.workflow.latents import load_latent, save_latent

NOON, SUNSET, NIGHT = map(Light.at, (12, 19, 22))


@pytest.fixture
def editor(tiny_models, generator_file):
    base = StyleGanSettings(device="cpu", generator=str(generator_file), steps=3, perceptual="dinov2")
    return lambda **options: load_editor(replace(base, **{"inversion_steps": 2} | options))


@pytest.fixture
def photo(network):
    """A picture that the generator can draw, enlarged and stretched."""
    drawn = Image.fromarray(to_pixels(network(network.latents([5], 0.7))))
    return Photo(np.array(drawn.resize((96, 64), Image.Resampling.NEAREST)))


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_an_edit_repeats_and_ignores_its_batch(editor, photo, recipe):
    requests = [Request(0, NIGHT), Request(photo, SUNSET), Request(1, SUNSET), Request(2, NIGHT)]
    loaded, steps = editor(recipe=recipe), []
    together = loaded.edit(requests, lambda *step: steps.append(step))
    assert steps == [(done, len(steps)) for done in range(1, len(steps) + 1)]
    for request, edit in zip(requests, together, strict=True):
        assert torch.allclose(loaded.edit([request])[0].result, edit.result, atol=1 / 255)
    assert torch.equal(editor(recipe=recipe).edit(requests)[0].result, together[0].result)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_every_option_changes_the_result(editor, recipe):
    options = [{}, {"loss": "clip"}, {"loss": "directional"}, {"steps": 0}, {"learning_rate": 0.2}]
    options += [{"ticl_weight": 9.0}, {"clip_weight": 9.0}, {"l2_weight": 1.0}, {"truncation": 0.3}]
    results = [editor(recipe=recipe, **option).edit([Request(0, SUNSET)])[0].result for option in options]
    for option, result in zip(options[1:], results[1:], strict=True):
        assert (result - results[0]).abs().max() > 1e-4, option


@pytest.mark.parametrize("recipe", ["default", "paper"])
@pytest.mark.parametrize("held", [0, 2, 5])
def test_held_rows_stay_and_the_rest_move(editor, network, recipe, held):
    loaded, drawn = editor(recipe=recipe, held_rows=held, truncation=0.7), []
    loaded.network.register_forward_pre_hook(lambda _, inputs: drawn.append(inputs[0]))
    loaded.edit([Request(0, NIGHT)])
    moved = (drawn[-1] != network.latents([0], 0.7))[0].any(dim=1)
    assert moved.tolist() == [row >= held for row in range(network.rows)]


def test_holding_every_row_is_refused(editor, network):
    with pytest.raises(TiclError, match="--held-rows must be below 6"):
        editor(held_rows=network.rows)


@pytest.mark.parametrize(
    ("generator", "light", "steps", "rate", "l2"),
    [
        ("lhq", NOON, 50, 0.07, 0.001),
        ("lhq", SUNSET, 50, 0.07, 0.001),
        ("lhq", NIGHT, 100, 0.1, 0.0005),
        ("church", SUNSET, 50, 0.5, 0.001),
        ("bedroom", NIGHT, 100, 0.05, 0.0005),
        ("church/SGAN2_bed.ckpt", NOON, 50, 0.05, 0.001),
        ("church-mirror", NOON, 50, 0.5, 0.001),
        ("models/stylegan2-church-config-f.pkl", NOON, 50, 0.5, 0.001),
        ("lhq.safetensors", NOON, 50, 0.07, 0.001),
        ("mine.pkl", NIGHT, 100, 0.03, 0.0005),
        ("riverbeds-and-churches.pkl", SUNSET, 50, 0.03, 0.001),
    ],
)
def test_table_11(generator, light, steps, rate, l2):
    plan = table_11(generator, light, deviation=2.0)
    assert (plan.schedule, plan.weights) == (Schedule(steps, rate, 0.05, 0.5), Weights(1, 1, l2))


def test_the_papers_recipe_edits_alike_whatever_the_scale_of_w(editor, network, tmp_path):
    scaled = copy.deepcopy(network)
    for name, tensor in scaled.state_dict().items():
        if name.startswith(("mapping.fc1.", "mapping.w_avg")):
            tensor.div_(16)
        elif name.endswith("affine.weight"):
            tensor.mul_(16)
    save_stylegan(scaled, path := tmp_path / "scaled.safetensors")
    usual, small = (
        editor(recipe="paper", l2_weight=0.0, **generator).edit([Request(0, SUNSET)])[0]
        for generator in ({}, {"generator": str(path)})
    )
    change = (usual.result - usual.source).abs().mean()
    assert (small.result - usual.result).abs().mean() < 0.1 * change


def test_the_first_directional_gradient_is_of_ordinary_size(editor, monkeypatch):
    sizes = []

    def measure(objective, start, *_):
        with torch.enable_grad():
            for point in (start, start + 1e-5, start + 0.3 * torch.randn_like(start)):
                point = point.clone().requires_grad_()
                sizes.append(torch.autograd.grad(objective(point).sum(), point)[0].norm())
        return start

    torch.manual_seed(0)
    monkeypatch.setattr("ticl.editing.stylegan.recipe.optimise", measure)
    editor(recipe="paper", loss="directional", l2_weight=0.0).edit([Request(0, SUNSET)])
    *first, later = sizes
    assert all(later / 10 < size < later * 10 for size in first)


def test_frames_end_at_the_result(editor):
    plain, kept = editor().edit([Request(0, NIGHT), Request(1, NIGHT, keep_frames=True)])
    assert not plain.frames and len(kept.frames) == 8
    assert torch.equal(kept.frames[-1], kept.result) and not torch.equal(kept.frames[0], kept.result)


def test_the_survey_is_made_once_and_remade_if_damaged(editor, tiny_models):
    first = editor().edit([Request(0, NIGHT)])[0].result
    files = {path: path.stat().st_mtime_ns for path in (tiny_models / "surveys").iterdir()}
    editor().edit([Request(0, SUNSET)])
    assert files == {path: path.stat().st_mtime_ns for path in (tiny_models / "surveys").iterdir()}
    for path in files:
        path.write_bytes(b"cut")
    assert torch.equal(editor().edit([Request(0, NIGHT)])[0].result, first)


def test_inversion_approaches_the_photo(editor, photo):
    rough, fine = (editor(inversion_steps=n, steps=0).edit([Request(photo, NIGHT)])[0].facts for n in (0, 20))
    assert fine["inversion_psnr"] > rough["inversion_psnr"] + 5
    assert fine["inversion_dinov2"] < rough["inversion_dinov2"]


def test_a_photo_keeps_its_size_unless_raw(editor, photo):
    for raw, size in ((False, (64, 96)), (True, (11, 16))):
        assert deliver(editor(raw=raw).edit([Request(photo, NIGHT)])[0], photo).size == size


def test_a_saved_latent_gives_the_same_edit_without_a_perceptual_loss(
    editor, photo, generator_file, tmp_path, monkeypatch
):
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)  # no VGG16
    [first] = editor().edit([Request(photo, NIGHT)])
    save_latent(first.latent, tmp_path / "latent", editor().latent_space())
    latent = load_latent(tmp_path / "latent", editor().latent_space())
    [again] = editor(perceptual="lpips").edit([Request(photo, NIGHT, latent)])
    assert torch.equal(again.result, first.result)
    with pytest.raises(TiclError, match=r"vgg16.*--perceptual dinov2"):
        editor(perceptual="lpips").edit([Request(photo, NIGHT)])


def test_unfit_latents_are_refused(editor, network, tmp_path):
    save_stylegan(StyleGan(network.architecture), tmp_path / "other.safetensors")
    save_latent(
        network.latents([0]),
        tmp_path / "foreign",
        editor(generator=tmp_path / "other.safetensors").latent_space(),
    )
    save_file({"ws": network.latents([0])}, tmp_path / "newer", {"format_version": "2"})
    (tmp_path / "text").write_text("hello")
    for name, message in {"foreign": "other weights", "newer": "update ticl", "text": "not a latent"}.items():
        with pytest.raises(TiclError, match=message):
            load_latent(tmp_path / name, editor().latent_space())


def test_the_command_line_edits_seeds_and_photos(cli, tiny_models, generator_file, photo, tmp_path):
    common = "edit", "--method", "stylegan", "--generator", generator_file, "--target", "22:00", "--steps", 1
    assert cli(*common, "--seeds", "0-1", "-o", tmp_path / "seeds").code == 0
    assert len(list((tmp_path / "seeds").iterdir())) == 2
    Image.fromarray(photo.pixels).save(tmp_path / "photo.png")
    inversion = "--perceptual", "dinov2", "--inversion-steps", 1
    done = cli(*common, *inversion, tmp_path / "photo.png", "-o", tmp_path / "night.png")
    assert done.code == 0 and "inversion psnr" in done.out
    assert Image.open(tmp_path / "night.png").size == (96, 64)


@pytest.mark.weights
def test_daytime_seeds_change_their_light_and_keep_their_scene(shared):
    generator = str(shared("weights/outdoor-128.safetensors"))
    editor = load_editor(StyleGanSettings(generator=generator, steps=0))
    sunset, night, noon = editor.edit([Request(12, light) for light in (SUNSET, NIGHT, NOON)])
    red, _, blue = sunset.result[0, :, :48].mean(dim=(1, 2))
    assert red > blue + 0.2
    assert night.result.mean() < 0.35 * night.source.mean()
    assert (noon.result - noon.source).abs().mean() < 0.05
    for edit in (sunset, night):
        assert structure_loss(edit.result, edges(edit.source)) < 0.6  # unrelated scenes give about 1
