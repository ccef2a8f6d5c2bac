"""The editors' real objectives: replayed against eager, and half precision against float32."""

import contextlib
import copy

import numpy as np
import pytest
import torch
from PIL import Image

from benchmarks.random_turbo import write_sd_turbo
from tests.loop.tape import TensorCores
from ticl.api import demo_photo
from ticl.backbones.clip_vision import set_precision
from ticl.editing.editor import Request
from ticl.editing.guide import Guide, load_guide
from ticl.editing.methods import load_editor, read_settings
from ticl.editing.objective import Weights
from ticl.editing.optimise import replay
from ticl.editing.optimise.adam import gradient
from ticl.editing.settings import EditSettings
from ticl.generators.stylegan.loading import load_stylegan, save_stylegan
from ticl.generators.stylegan.network import Architecture, BoundLatents, StyleGan
from ticl.images.photo import Photo
from ticl.ops.switches import without
from ticl.sun import Light

pytestmark = pytest.mark.filterwarnings(
    "error::ticl.editing.optimise.replay.NotRecorded", "error:using PyTorch"
)
NIGHT = Light.at(22)
# Lights that random networks are unlikely to see in a source, which would leave relight nothing to do.
DUSK, DAWN = Light(-3.3, rising=False), Light(1.7, rising=True)


def photo(index):
    with Image.open(demo_photo()) as image:
        return Photo(np.array(image.crop((90 * index, 60, 90 * index + 288, 360)).resize((64, 64))))


@pytest.fixture(params=["paper", "default", "inversion", "relight", "diffusion"])
def editing(request, device, tiny_models, tmp_path, monkeypatch):
    """An editor, and a function from an index to a source for it."""
    monkeypatch.setattr(replay, "STEPS_TO_RECORD", 1)
    monkeypatch.setattr("ticl.editing.relight.perception._WORKING_PIXELS", 64 * 64)
    kind = request.param

    def load(**options):
        return load_editor(read_settings({"device": device, "steps": 2} | options))

    if kind == "relight":
        return load(), photo
    if kind == "diffusion":
        return load(method=kind, generator=write_sd_turbo(tmp_path)), photo
    torch.manual_seed(0)
    save_stylegan(StyleGan(Architecture((8, 8, 8, 4), (16, 16))), file := tmp_path / "tiny.safetensors")
    stylegan = {"method": "stylegan", "generator": file, "perceptual": "dinov2"}
    if kind == "inversion":
        return load(**stylegan, recipe="paper", steps=0, inversion_steps=1), photo
    return load(**stylegan, recipe=kind), int


def shown(edit):
    return (
        edit.paint(torch.full((1, 3, 64, 64), 0.5, device=edit.source.device), 0)
        if edit.result is None
        else edit.result
    )


def test_a_replay_is_right_for_a_new_image_a_new_target_and_a_short_batch(editing):
    """Also the audit: recording fails if a step waits for the device or copies from the host."""
    editor, source = editing
    editor.edit([Request(source(0), DUSK), Request(source(1), DUSK)])
    first = replay.recordings()
    batches = [[Request(source(2), DUSK), Request(source(1), DAWN)], [Request(source(3), DAWN)]]
    replayed = editor.edit(batches[0])
    assert first and replay.recordings() == first
    replayed += editor.edit(batches[1])
    with without("graphs"):
        eager = editor.edit(batches[0]) + editor.edit(batches[1])
    for got, wanted in zip(replayed, eager, strict=True):
        assert (shown(got) - shown(wanted)).abs().mean() <= (2e-3 if got.source.is_cuda else 1e-6)


def cosines(file, device, seeds, monkeypatch):
    """Per seed, between the gradient on the GPU's path and in float32 without kernels on the CPU."""
    plain = load_guide(EditSettings(device="cpu"))

    def slopes(guide):
        network = load_stylegan(str(file), guide.device)
        for seed in seeds:
            start = network.latents([seed], 0.7)
            objective = guide.objective(BoundLatents(network, start), [NIGHT], Weights(1, 0, 0))
            yield gradient(objective, start).flatten(1).cpu()

    expected = torch.cat([*slopes(plain)])
    clip = copy.deepcopy(plain.clip).to(device)
    set_precision(clip.model.visual, torch.float16)
    monkeypatch.setattr("ticl.generators.stylegan.synthesis.half_dtype", lambda device: torch.float16)
    with TensorCores() if device.type == "cpu" else contextlib.nullcontext():
        actual = torch.cat([*slopes(Guide(clip, copy.deepcopy(plain.head).to(device)))])
    print("gradient cosines:", found := torch.cosine_similarity(actual, expected))
    assert not torch.equal(actual, expected)
    return found


@pytest.fixture
def float32_clip(monkeypatch):
    """Loaded afresh, since a CPU with bfloat16 would have cached it in that."""
    from ticl.backbones import clip

    monkeypatch.setattr(clip, "_load_model", clip._load_model.__wrapped__)
    monkeypatch.setattr(clip, "half_dtype", lambda device: torch.float32)


@pytest.mark.parametrize("trained", [False, True])
def test_the_fast_gradient_is_float32s(
    trained, shared, device, tiny_models, float32_clip, monkeypatch, tmp_path
):
    file = shared("weights/outdoor-128.safetensors") if trained else tmp_path / "random.safetensors"
    if not trained:
        torch.manual_seed(0)
        save_stylegan(StyleGan(Architecture((8,) * 5, (16, 16))), file)
    assert cosines(file, device, range(4), monkeypatch).min() >= 0.99


@pytest.mark.weights
@pytest.mark.xfail(raises=AssertionError, reason="two seeds of eight fall short: see docs/gpu.md")
def test_the_fast_gradient_is_float32s_through_the_real_clip(shared, device, float32_clip, monkeypatch):
    assert cosines(shared("weights/outdoor-128.safetensors"), device, range(8), monkeypatch).min() >= 0.99


@pytest.mark.parametrize("size", [1e-12, 1.0, 1e9])
def test_float16_keeps_gradients_of_any_size_and_large_styles(size, monkeypatch):
    torch.manual_seed(0)
    network = StyleGan(Architecture((8, 8, 8, 8), (16, 16), conv_clamp=None)).requires_grad_(False)
    network.synthesis.b32.conv1.affine.bias.mul_(1e5)
    ws, pull = network.latents([0, 1]), torch.randn(2, 3, 32, 32)

    def slope():
        return gradient(lambda ws: (network(ws) * pull).sum(dim=(1, 2, 3)) * size, ws) / size

    expected = slope()
    monkeypatch.setattr("ticl.generators.stylegan.synthesis.half_dtype", lambda device: torch.float16)
    assert 0 < (slope() - expected).norm() < 0.05 * expected.norm()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_clip_in_half_precision_keeps_features_and_gradients(dtype, tiny_models, float32_clip):
    plain = load_guide(EditSettings(device="cpu")).clip
    half, images = copy.deepcopy(plain), torch.rand(2, 3, 40, 50)
    set_precision(half.model.visual, dtype)
    assert torch.cosine_similarity(half.embed_images(images), plain.embed_images(images)).min() > 0.9995
    got, wanted = (gradient(lambda x, c=c: 1e-9 * c.embed_images(x).square(), images) for c in (half, plain))
    assert (got - wanted).norm() < 0.05 * wanted.norm()


def test_synthesis_sees_weights_that_change_after_its_first_picture():
    network = StyleGan(Architecture((4, 4), (8, 8))).requires_grad_(False)
    ws = network.latents([0])
    before = network(ws)
    network.synthesis.b8.conv1.weight.neg_()
    assert not torch.allclose(network(ws), before)
