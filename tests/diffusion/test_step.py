"""The step against diffusers and peft."""

import open_clip
import pytest
import torch
from diffusers import (
    AutoencoderKL,
    EulerDiscreteScheduler,
    StableDiffusionImg2ImgPipeline,
    UNet2DConditionModel,
)
from hypothesis import given
from hypothesis import strategies as st
from transformers import CLIPTextModel, CLIPTokenizer

from benchmarks.random_turbo import stock
from ticl.generators.diffusion.loading import embed_prompt, load_cyclegan_turbo, load_sd_turbo
from ticl.generators.diffusion.step import bind, working_size
from ticl.generators.diffusion.untrained import random_networks

CPU = torch.device("cpu")
PROMPT = "a photo of night"

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")  # in diffusers' scheduler


@pytest.fixture(scope="module")
def embeddings(turbo_folder):
    return embed_prompt(turbo_folder, PROMPT)[None]


@pytest.fixture(scope="module")
def pipeline(turbo_folder):
    return StableDiffusionImg2ImgPipeline(
        vae=stock(AutoencoderKL, turbo_folder, "vae"),
        text_encoder=stock(CLIPTextModel, turbo_folder, "text_encoder"),
        tokenizer=CLIPTokenizer.from_pretrained(turbo_folder / "tokenizer"),
        unet=stock(UNet2DConditionModel, turbo_folder, "unet"),
        scheduler=EulerDiscreteScheduler.from_pretrained(turbo_folder / "scheduler"),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )


def images(height=56, width=72):
    return torch.rand(1, 3, height, width, generator=torch.Generator().manual_seed(0))


def gradient(render, embeddings, scale=1.0):
    embeddings = embeddings.clone().requires_grad_()
    result = render(embeddings)
    return torch.autograd.grad(scale * (result * images().to(result)).sum(), embeddings)[0] / scale


@pytest.mark.parametrize(("steps", "noise"), [(1, 1.0), (2, 0.5), (4, 0.25)])
def test_one_step_equals_the_image_to_image_pipeline(turbo_folder, pipeline, embeddings, steps, noise):
    expected = pipeline(
        PROMPT,
        images(),
        strength=noise,
        num_inference_steps=steps,
        guidance_scale=0,
        generator=torch.Generator().manual_seed(7),
        output_type="pt",
    ).images
    step = bind(load_sd_turbo(turbo_folder, CPU), images(), embeddings, noise, seed=7)
    torch.testing.assert_close(step.render(step.start), expected, atol=1e-4, rtol=0)


def test_gradient_equals_that_through_stock_modules(turbo_folder, pipeline, embeddings):
    step = bind(load_sd_turbo(turbo_folder, CPU), images(), embeddings, 0.5, seed=0)

    def render(text):
        alpha = 0.27766943  # published ᾱ at timestep 499
        clean = (step.latents - (1 - alpha) ** 0.5 * pipeline.unet(step.latents, 499, text)[0]) / alpha**0.5
        return pipeline.vae.decode(clean / 0.18215).sample.clamp(-1, 1) / 2 + 0.5

    ours, expected = gradient(step.render, embeddings), gradient(render, embeddings)
    assert (ours - expected).norm() < 1e-3 * expected.norm()


@pytest.mark.parametrize("direction", ["a2b", "b2a"])
def test_merged_lora_equals_peft(turbo_folder, translator_file, peft_translator, embeddings, direction):
    networks = load_cyclegan_turbo(turbo_folder, translator_file, direction, CPU)
    step = bind(networks, images(), embeddings, 0.5, seed=3)
    expected = {way: peft_translator.translate(images(), embeddings, way, seed=3) for way in ("a2b", "b2a")}
    torch.testing.assert_close(step.render(step.start), expected[direction], atol=1e-4, rtol=0)
    assert (expected["a2b"] - expected["b2a"]).abs().mean() > 0.01


def test_prompts_are_padded_with_zeros_and_not_masked(pipeline, embeddings):
    expected = pipeline.text_encoder(open_clip.tokenize([PROMPT])).last_hidden_state
    torch.testing.assert_close(embeddings, expected)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_float16_keeps_small_gradients(turbo_folder, embeddings, monkeypatch, device):
    full = bind(load_sd_turbo(turbo_folder, CPU), images(), embeddings, 0.5, seed=0)
    monkeypatch.setattr("ticl.generators.diffusion.networks.precisions", lambda _: (torch.float16,) * 2)
    half = bind(load_sd_turbo(turbo_folder, torch.device(device)), images(), embeddings, 0.5, seed=0)
    expected, ours = gradient(full.render, full.start), gradient(half.render, half.start, scale=1e-9).cpu()
    assert (ours - expected).norm() < 0.1 * expected.norm()


def test_sides_that_are_not_multiples_of_eight_do_not_move(turbo_folder, embeddings):
    networks, whole = load_sd_turbo(turbo_folder, CPU), images()
    whole[:, :, 51:], whole[:, :, :, 67:] = whole[:, :, 50:51].clone(), whole[:, :, :, 66:67].clone()
    whole[:, :, 51:, 67:] = whole[:, :, 50:51, 66:67]
    cut, expected = (
        bind(networks, image, embeddings, 0.5, seed=0).render(embeddings)
        for image in (whole[:, :, :51, :67], whole)
    )
    torch.testing.assert_close(cut, expected[:, :, :51, :67])


@given(st.integers(1, 60_000), st.integers(1, 60_000))
def test_working_size_keeps_the_shape_and_bounds_the_area(height, width):
    small_height, small_width = working_size((height, width), 512)
    assert abs(small_height * width - small_width * height) <= height + width
    assert small_height * small_width < 1.02 * 512**2
    if max(height, width) <= 64 * min(height, width):
        assert small_height * small_width > 0.98 * 512**2


def test_untrained_networks_have_the_published_sizes():
    networks = random_networks(torch.device("meta"), translates=True)
    assert networks.side == 512
    assert sum(parameter.numel() for parameter in networks.unet.parameters()) == 865_910_724
    widened = (16 - 9) * (2 * 512**2 + 256**2)  # the three upsampling kernels are 4×4 here
    assert sum(parameter.numel() for parameter in networks.vae.parameters()) == 83_653_863 + widened
    step = bind(networks, torch.empty(1, 3, 512, 512), torch.empty(1, 77, 1024), 0.5, seed=0)
    assert step.render(step.start).shape == (1, 3, 512, 512)  # and meta tensors cannot be waited for
