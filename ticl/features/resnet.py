"""ImageNet ResNets without their classifier."""

from typing import Any

import timm
from safetensors import SafetensorError
from safetensors.torch import load_file

from ticl.errors import TiclError
from ticl.hub import RESNET_FILES


def resnet_trunk(name: str) -> Any:
    """Random weights. Maps ImageNet-normalised [B, 3, H, W] to pooled features [B, num_features]."""
    if name not in RESNET_FILES:
        raise TiclError(f"{name!r} is not one of {', '.join(RESNET_FILES)}")
    return timm.create_model(name, num_classes=0)


def load_resnet(name: str) -> Any:
    trunk = resnet_trunk(name)
    path = RESNET_FILES[name].fetch()
    try:
        trunk.load_state_dict(
            {key: value for key, value in load_file(path).items() if not key.startswith("fc.")}
        )
    except (SafetensorError, RuntimeError) as error:
        raise TiclError(f"{path} is not a whole {name} in safetensors format") from error
    return trunk.eval()
