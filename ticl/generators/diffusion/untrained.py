"""SD-Turbo's networks at true size with random weights, for measuring time and memory."""

import torch
from diffusers import AutoencoderKL, EulerDiscreteScheduler, UNet2DConditionModel

from ticl.generators.diffusion.networks import Networks

UNET = {
    "sample_size": 64,
    "block_out_channels": (320, 640, 1280, 1280),
    "attention_head_dim": (5, 10, 20, 20),
    "cross_attention_dim": 1024,
    "use_linear_projection": True,
}
VAE = {
    "down_block_types": ("DownEncoderBlock2D",) * 4,
    "up_block_types": ("UpDecoderBlock2D",) * 4,
    "block_out_channels": (128, 256, 512, 512),
    "layers_per_block": 2,
    "sample_size": 768,
}
SCHEDULER = {
    "beta_schedule": "scaled_linear",
    "beta_start": 0.00085,
    "beta_end": 0.012,
    "timestep_spacing": "trailing",
    "steps_offset": 1,
}
_SKIPS = ((512, 512), (512, 256), (512, 128), (256, 128))  # output and input channels


def random_networks(device: torch.device, translates: bool = False) -> Networks:
    """SD-Turbo, or with `translates` CycleGAN-Turbo. The meta device gives shapes alone."""
    with device:
        unet, vae = UNet2DConditionModel(**UNET), AutoencoderKL(**VAE)
        skips = [torch.randn(*channels, 1, 1) * 0.02 for channels in _SKIPS] if translates else []
    return Networks(unet, vae, EulerDiscreteScheduler(**SCHEDULER).alphas_cumprod, device, skips)
