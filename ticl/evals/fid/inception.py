"""pytorch-fid's Inception v3, loaded from a given file and made quicker without changing what it computes."""

from pathlib import Path
from unittest import mock

import torch
from pytorch_fid import inception
from torch import nn
from torchvision.models.inception import BasicConv2d

from ticl.errors import expecting

SIZE = 299


def load_inception(path: Path, device: torch.device) -> nn.Module:
    """It takes [B, 3, 299, 299] in 0..1, and returns a list that holds pool3's features [B, 2048, 1, 1]."""
    with expecting(path, "Inception state dict in pytorch-fid's layout"):
        weights = torch.load(path, map_location="cpu", weights_only=True)
        # The constructor takes no path, and would download and unpickle a file of its own.
        with mock.patch.object(inception, "load_state_dict_from_url", return_value=weights):
            model = inception.InceptionV3(resize_input=False).eval()
    for layer in [layer for layer in model.modules() if isinstance(layer, BasicConv2d)]:
        layer.conv, layer.bn = nn.utils.fuse_conv_bn_eval(layer.conv, layer.bn), nn.Identity()
    return model.to(device, memory_format=torch.channels_last)
