"""From a name or a checkpoint file to a frozen generator."""

import re
from pathlib import Path

import torch

from ticl.catalogue.models import STYLEGANS
from ticl.checkpoints import tensors_sha256
from ticl.errors import TiclError
from ticl.generators.stylegan.network import Architecture, StyleGan
from ticl.vendor.stylegan import Checkpoint, read_checkpoint, write_checkpoint

DEFAULT_GENERATOR = "lhq"


def generator_path(generator: str) -> Path:
    """A name from the catalogue, fetched if need be, or a file."""
    if model := STYLEGANS.get(generator.lower()):
        return model.fetch()[0]
    path = Path(generator).expanduser()
    if not path.is_file():
        raise TiclError(f"unknown generator {generator!r}; give {', '.join(STYLEGANS)} or a checkpoint file")
    return path


def load_stylegan(generator: str, device: torch.device) -> StyleGan:
    path = generator_path(generator)
    checkpoint = read_checkpoint(path)
    try:
        with torch.device("meta"):
            network = StyleGan(_architecture(checkpoint))
        found = {"mapping.w_avg": torch.zeros(network.w_dim)} | checkpoint.tensors
        tensors = {name: found[name] for name in network.state_dict()}
    except KeyError as error:
        raise TiclError(f"{path} lacks the StyleGAN2 tensor {error.args[0]}") from None
    except IndexError:
        raise TiclError(f"{path} is damaged: its tensors do not have StyleGAN2's shapes") from None
    for name, expected in network.state_dict().items():
        if tensors[name].shape != expected.shape:
            raise TiclError(f"{path}: {name} is {list(tensors[name].shape)}, not {list(expected.shape)}")
        tensors[name] = tensors[name].to(device, torch.float32, copy=True).contiguous()
        if not tensors[name].isfinite().all():
            raise TiclError(f"{path} is damaged: {name} holds values that are not finite")
    network.load_state_dict(tensors, assign=True)
    if "mapping.w_avg" not in checkpoint.tensors:
        network.mapping.w_avg = network.mapping.population().mean(dim=0)
    return network.eval().requires_grad_(False)


def _architecture(checkpoint: Checkpoint) -> Architecture:
    tensors = checkpoint.tensors

    def highest(pattern: str) -> int:
        return max((int(match[1]) for name in tensors if (match := re.match(pattern, name))), default=0)

    # Counted from the last layer, so that a gap is reported and not taken for the end.
    sides = [4 << i for i in range(1, highest(r"synthesis\.b(\d+)\.").bit_length() - 2)]
    channels = [tensors["synthesis.b4.const"].shape[0]]
    channels += [tensors[f"synthesis.b{side}.conv1.weight"].shape[0] for side in sides]
    widths = [tensors["mapping.fc0.weight"].shape[1]]
    widths += [tensors[f"mapping.fc{i}.weight"].shape[0] for i in range(highest(r"mapping\.fc(\d+)\.") + 1)]
    return Architecture(
        channels=tuple(channels),
        mapping_widths=tuple(widths),
        conv_clamp=checkpoint.conv_clamp,
        mapping_lr=checkpoint.mapping_lr,
        z_epsilon=checkpoint.z_epsilon,
    )


def save_stylegan(network: StyleGan, path: Path, *, force: bool = False) -> None:
    """As safetensors, which `load_stylegan` reads back exactly."""
    settings = {
        name: getattr(network.architecture, name) for name in ("conv_clamp", "mapping_lr", "z_epsilon")
    }
    write_checkpoint(Checkpoint(network.state_dict(), **settings), path, force=force)


def fingerprint(network: StyleGan) -> str:
    """Names the weights, whatever file and format they came in."""
    return tensors_sha256(network.parameters())[:16]
