"""Random networks in the published layouts, written by diffusers, transformers and peft. Tiny by default."""

import copy
import json

import torch
from diffusers import AutoencoderKL, DDPMScheduler, EulerDiscreteScheduler, UNet2DConditionModel
from open_clip import SimpleTokenizer
from peft import LoraConfig, get_peft_model_state_dict
from torch import nn
from transformers import CLIPTextConfig, CLIPTextModel

from ticl.generators.diffusion.untrained import SCHEDULER, UNET, VAE

TINY_UNET = UNET | {
    "sample_size": 8,
    "block_out_channels": (8, 16, 16, 16),
    "attention_head_dim": (1, 2, 2, 2),
    "cross_attention_dim": 16,
    "layers_per_block": 1,
    "norm_num_groups": 2,
}
TINY_VAE = VAE | {"block_out_channels": (8, 12, 16, 16), "layers_per_block": 1, "norm_num_groups": 2}
TINY_TEXT = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
VAE_TARGETS = ["conv1", "conv2", "conv_in", "conv_shortcut", "conv", "conv_out", "to_k", "to_q", "to_v"]
VAE_TARGETS += ["to_out.0", *(f"skip_conv_{number}" for number in (1, 2, 3, 4))]
UNET_PARTS = {
    "default_encoder": ("sd_encoder", "l_target_modules_encoder", ("conv_in", "down_blocks")),
    "default_decoder": ("sd_decoder", "l_target_modules_decoder", ("up_blocks",)),
    "default_others": ("sd_other", "l_modules_others", ("mid_block", "conv_out")),
}


def write_sd_turbo(folder, unet=TINY_UNET, vae=TINY_VAE, text=TINY_TEXT):
    """Half-precision files alone, as `ticl models` fetches them, with CLIP's true vocabulary."""
    torch.manual_seed(0)
    parts = {
        "unet": UNet2DConditionModel(**unet),
        "vae": AutoencoderKL(**vae),
        "text_encoder": CLIPTextModel(CLIPTextConfig(**text, hidden_act="gelu")),
    }
    for name, model in parts.items():
        model.half().save_pretrained(folder / name, variant="fp16")
    EulerDiscreteScheduler(**SCHEDULER).save_pretrained(folder / "scheduler")

    clip, tokenizer = SimpleTokenizer(), folder / "tokenizer"
    tokenizer.mkdir()
    special = {"bos_token": "<|startoftext|>", "eos_token": "<|endoftext|>"}
    vocabulary = [*list(clip.encoder)[:-2], *special.values()]
    special |= {"unk_token": "<|endoftext|>", "pad_token": "!"}
    for name, content in {
        "vocab.json": json.dumps({token: index for index, token in enumerate(vocabulary)}),
        "merges.txt": "\n".join(["#version: 0.2", *map(" ".join, clip.bpe_ranks)]),
        "special_tokens_map.json": json.dumps(special),
        "tokenizer_config.json": json.dumps(special | {"model_max_length": 77}),
    }.items():
        (tokenizer / name).write_text(content, encoding="utf-8")
    return folder


def stock(kind, folder, part):
    return kind.from_pretrained(folder / part, variant="fp16").float().eval()


class PeftTranslator:
    """CycleGAN-Turbo with its LoRA unmerged, as it is trained."""

    def __init__(self, folder, rank_unet=3, rank_vae=2, spread=0.1):
        torch.manual_seed(1)
        self.unet = stock(UNet2DConditionModel, folder, "unet")
        self.content = {"rank_unet": rank_unet, "rank_vae": rank_vae, "vae_lora_target_modules": VAE_TARGETS}
        layers = [
            name
            for name, module in self.unet.named_modules()
            if isinstance(module, nn.Conv2d | nn.Linear) and "time_emb" not in name
        ]
        for adapter, (_, list_key, prefixes) in UNET_PARTS.items():
            self.content[list_key] = modules = [name for name in layers if name.startswith(prefixes)]
            config = LoraConfig(r=rank_unet, lora_alpha=rank_unet, target_modules=modules)
            self.unet.add_adapter(config, adapter_name=adapter)
        self.unet.set_adapter([*UNET_PARTS])

        vae = stock(AutoencoderKL, folder, "vae")
        a, b, c, d = vae.config.block_out_channels
        for number, channels in enumerate([(c, d), (b, d), (a, c), (a, b)], 1):
            vae.decoder.add_module(f"skip_conv_{number}", nn.Conv2d(*channels, 1, bias=False))
        vae.add_adapter(LoraConfig(r=rank_vae, target_modules=VAE_TARGETS), adapter_name="vae_skip")
        self.vaes = nn.ModuleDict({"vae": vae, "vae_b2a": copy.deepcopy(vae)})
        for name, parameter in [*self.unet.named_parameters(), *self.vaes.named_parameters()]:
            if "lora_B" in name:
                nn.init.normal_(parameter, std=spread)

    def save(self, path):
        for adapter, (key, _, _) in UNET_PARTS.items():
            self.content[key] = get_peft_model_state_dict(self.unet, adapter_name=adapter)
        torch.save(self.content | dict.fromkeys(("sd_vae_enc", "sd_vae_dec"), self.vaes.state_dict()), path)
        return path

    @torch.no_grad()
    def translate(self, images, embeddings, direction, seed):
        """Through diffusers' own forward passes and scheduler, with hooks for the skips."""
        vae, skips, hooks = self.vaes["vae" if direction == "a2b" else "vae_b2a"], [], []
        for block in vae.encoder.down_blocks:
            hooks.append(block.register_forward_pre_hook(lambda _, inputs: skips.append(inputs[0])))
        for number, block in enumerate(vae.decoder.up_blocks, 1):
            conv = vae.decoder.get_submodule(f"skip_conv_{number}")
            hooks.append(block.register_forward_pre_hook(lambda _, x, conv=conv: x[0] + conv(skips.pop())))
        scheduler = DDPMScheduler(**SCHEDULER, clip_sample=False)
        scheduler.set_timesteps(1)
        posterior = vae.encode(2 * images - 1).latent_dist
        latents = 0.18215 * posterior.sample(torch.Generator().manual_seed(seed))
        clean = scheduler.step(self.unet(latents, 999, embeddings).sample, 999, latents).prev_sample
        result = vae.decode(clean / 0.18215).sample
        for hook in hooks:
            hook.remove()
        return result.clamp(-1, 1) / 2 + 0.5
