import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.stylegan import reference
from ticl.generators.stylegan.loading import load_stylegan
from ticl.generators.stylegan.network import Architecture, StyleGan

CPU = torch.device("cpu")


def values_and_gradient(ws, synthesis):
    images = synthesis(ws.requires_grad_())
    images.square().mean().backward()
    return {"ws": ws.detach().numpy(), "images": images.detach().numpy(), "grad": ws.grad.numpy()}


def both_ways(network):
    """Ours, and the reference's on the same weights."""
    weights, clamp = network.state_dict(), network.architecture.conv_clamp
    ours = values_and_gradient(network.latents([0, 1], truncation=0.7), network.synthesis)
    ws = reference.latents(weights, [0, 1], 0.7, network.rows)
    return ours, values_and_gradient(ws, lambda ws: reference.synthesise(weights, ws, clamp))


def assert_same(found, expected):
    for key, values in found.items():
        assert np.abs(values - expected[key]).max() < 1e-4 * np.abs(expected[key]).max(), key


@pytest.mark.parametrize("clamp", [None, 1.0])
def test_matches_the_papers_equations(network, clamp):
    clamped = StyleGan(replace(network.architecture, conv_clamp=clamp)).requires_grad_(False)
    clamped.load_state_dict(network.state_dict())
    assert_same(*both_ways(clamped))


@pytest.mark.parametrize("name", ["tiny-ada.pkl", "tiny-tf.pkl", "outdoor-128.safetensors"])
def test_ours_and_the_reference_match_nvidias_generator(shared, name):
    """The pickles' embedded source exits the process, so loading them at all shows that it never runs."""
    path = shared(f"weights/{name}")
    for found in both_ways(load_stylegan(str(path), CPU)):
        assert_same(found, np.load(path.with_suffix(".expected.npz")))


@pytest.mark.parametrize(
    ("resolution", "base", "parameters", "rows"),
    [(1024, 32768, 30_370_060, 18), (256, 32768, 30_034_338, 14), (256, 16384, 24_767_458, 14)],
)
def test_published_sizes(resolution, base, parameters, rows):
    with torch.device("meta"):
        network = StyleGan(Architecture.published(resolution, base))
    assert sum(parameter.numel() for parameter in network.parameters()) == parameters
    assert (network.resolution, network.rows) == (resolution, rows)


def test_a_copy_trains_without_touching_the_original():
    frozen = StyleGan(Architecture((8, 8, 4), (16, 16))).requires_grad_(False)
    student = copy.deepcopy(frozen).requires_grad_()
    student(frozen.latents([0])).square().mean().backward()
    assert all(parameter.grad.abs().sum() > 0 for parameter in student.synthesis.parameters())
    assert all(parameter.grad is None for parameter in frozen.parameters())
