import pytest
import torch

from ticl.generators.stylegan.loading import save_stylegan
from ticl.generators.stylegan.network import Architecture, StyleGan


@pytest.fixture(scope="session")
def network():
    """16 px, with no tensor left at zero, and pictures that mostly stay in range."""
    torch.manual_seed(0)
    network = StyleGan(Architecture((12, 10, 8), (20, 16, 16), conv_clamp=None)).requires_grad_(False)
    for name, parameter in network.named_parameters():
        parameter.add_(0.1 * torch.randn_like(parameter))
        if name.endswith("torgb.weight"):
            parameter.mul_(0.15)
    network.mapping.w_avg = network.mapping.population().mean(dim=0)
    return network


@pytest.fixture(scope="session")
def generator_file(network, tmp_path_factory):
    path = tmp_path_factory.mktemp("generator") / "small.safetensors"
    save_stylegan(network, path)
    return path
