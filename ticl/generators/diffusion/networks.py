"""The UNet and VAE of one back end, frozen and ready on a device."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from diffusers import AutoencoderKL, UNet2DConditionModel
from torch import Tensor, nn

from ticl.generators.diffusion.layers import NormSiluConv, Upsample, swap_resnets
from ticl.ops.precision import half_dtype, with_scaled_gradient
from ticl.ops.switches import disabled


def precisions(device: torch.device) -> tuple[torch.dtype, torch.dtype]:
    """Of the UNet and the VAE. The step magnifies the UNet's error 15-fold, too much for bfloat16."""
    if device.type == "cpu" or "half" in disabled:
        return torch.float32, half_dtype(device)
    return torch.float16, torch.float16


class Networks(nn.Module):
    """Takes over `unet` and `vae`. With `skip_weights` it is CycleGAN-Turbo; tensors pass in float32."""

    alphas: Tensor  # ᾱ of each timestep

    def __init__(
        self,
        unet: UNet2DConditionModel,
        vae: AutoencoderKL,
        alphas: Tensor,
        device: torch.device,
        skip_weights: Sequence[Tensor] = (),
    ) -> None:
        super().__init__()
        self.latent_scale: float = vae.config.scaling_factor
        self.stride: int = 2 ** (len(vae.config.block_out_channels) - 1)
        self.side: int = self.stride * unet.config.sample_size  # of the training images
        self.skip_weights = nn.ParameterList(skip_weights)
        self.unet, self.vae = unet, vae
        swap_resnets(unet)
        swap_resnets(vae)
        for block in vae.decoder.up_blocks[:-1]:
            block.upsamplers[0] = Upsample(block.upsamplers[0].conv)
        self.to_rgb = NormSiluConv(vae.decoder.conv_norm_out, vae.decoder.conv_out)
        self.unet_dtype, self.vae_dtype = precisions(device)
        self.layout = torch.contiguous_format if device.type == "mps" else torch.channels_last
        self.eval().requires_grad_(False)
        for part in self.children():
            dtype = self.unet_dtype if part is unet else self.vae_dtype
            # Not `part.to`: diffusers' version warns at every cast.
            nn.Module.to(part, device, dtype, memory_format=self.layout)  # type: ignore[call-overload]
        self.register_buffer("alphas", alphas.to(device))

    @property
    def translates(self) -> bool:
        return len(self.skip_weights) > 0

    @torch.no_grad()
    def encode(self, images: Tensor) -> tuple[Tensor, Tensor, tuple[Tensor, ...]]:
        """The latents' mean and deviation, and what to add before each of the decoder's up blocks."""
        encoder, skips = self.vae.encoder, []
        x = encoder.conv_in((2 * images - 1).to(self.vae_dtype, memory_format=self.layout))
        for index, block in enumerate(encoder.down_blocks):
            if self.translates:
                skips.append(F.conv2d(x, self.skip_weights[-1 - index]))
            x = block(x)
        x = encoder.conv_out(F.silu(encoder.conv_norm_out(encoder.mid_block(x))))
        mean, log_variance = self.vae.quant_conv(x).float().chunk(2, dim=1)
        deviation = (log_variance.clamp(-30, 20) / 2).exp()
        return self.latent_scale * mean, self.latent_scale * deviation, tuple(reversed(skips))

    def denoise(self, latents: Tensor, timesteps: Tensor, embeddings: Tensor) -> Tensor:
        """z₀ = (z_t − √(1−ᾱ)·UNet(z_t, t, E))/√ᾱ, unclipped."""
        noisy = latents.to(self.unet_dtype, memory_format=self.layout)
        noise = _in_precision(self.unet_dtype, lambda text: self.unet(noisy, timesteps, text)[0], embeddings)
        alpha = self.alphas[timesteps][:, None, None, None]
        return (latents - (1 - alpha).sqrt() * noise) / alpha.sqrt()

    def decode(self, latents: Tensor, skips: Sequence[Tensor]) -> Tensor:
        def run(x: Tensor) -> Tensor:
            decoder = self.vae.decoder
            x = self.vae.post_quant_conv(x.contiguous(memory_format=self.layout))
            x = decoder.mid_block(decoder.conv_in(x))
            for index, block in enumerate(decoder.up_blocks):
                x = block(x + skips[index] if skips else x)
            return self.to_rgb(x)

        return (_in_precision(self.vae_dtype, run, latents / self.latent_scale).clamp(-1, 1) + 1) / 2


def _in_precision(dtype: torch.dtype, network: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """`network(x)` computed in `dtype`, from float32 to float32."""

    def run(x: Tensor) -> Tensor:
        return network(x.to(dtype)).float()

    return with_scaled_gradient(run, x) if dtype == torch.float16 else run(x)
