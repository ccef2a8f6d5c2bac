import copy

import numpy as np
import pytest
import torch

from ticl.generators.stylegan.loading import load_stylegan
from ticl.generators.stylegan.network import Architecture, StyleGan

CPU = torch.device("cpu")


@pytest.mark.parametrize("name", ["tiny-ada.pkl", "tiny-tf.pkl", "outdoor-128.safetensors"])
def test_matches_nvidias_generator(shared, name):
    """The pickles' embedded source exits the process, so loading them at all shows that it never runs."""
    path = shared(f"weights/{name}")
    expected = np.load(path.with_suffix(".expected.npz"))
    network = load_stylegan(str(path), CPU)
    ws = network.latents([0, 1], truncation=0.7).requires_grad_()
    images = network.synthesis(ws)
    images.square().mean().backward()
    for key, ours in {"ws": ws, "images": images, "grad": ws.grad}.items():
        error = np.abs(ours.detach().numpy() - expected[key]).max() / np.abs(expected[key]).max()
        print(name, key, error)
        assert error < 1e-4, key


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
