"""pytorch-fid's own network with random weights, as the reference for ours."""

from unittest import mock

import pytorch_fid.inception
import torch


def write_random_inception(torch_home):
    """Writes the file where pytorch-fid looks for it under this TORCH_HOME, and returns its path."""
    torch.manual_seed(0)
    with (
        mock.patch.object(pytorch_fid.inception, "load_state_dict_from_url"),
        mock.patch.object(torch.nn.Module, "load_state_dict"),
    ):
        model = pytorch_fid.inception.fid_inception_v3()
    for module in model.modules():
        if isinstance(module, torch.nn.Conv2d):  # the default start fades every picture to the same features
            torch.nn.init.kaiming_normal_(module.weight)
        elif isinstance(module, torch.nn.BatchNorm2d):
            for scale in (module.weight.data, module.running_var):
                scale.uniform_(0.8, 1.2)
            for shift in (module.bias.data, module.running_mean):
                shift.normal_(0, 0.05)
    path = torch_home / "hub/checkpoints" / pytorch_fid.inception.FID_WEIGHTS_URL.rpartition("/")[2]
    path.parent.mkdir(parents=True)
    torch.save(model.state_dict(), path)
    return path
