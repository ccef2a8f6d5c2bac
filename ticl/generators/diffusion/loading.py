"""From files to networks and text embeddings."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from diffusers import AutoencoderKL, EulerDiscreteScheduler, UNet2DConditionModel
from safetensors import SafetensorError
from torch import Tensor
from transformers import CLIPTextModel, CLIPTokenizer

from ticl.errors import TiclError, is_out_of_memory
from ticl.generators.diffusion.folder import variant
from ticl.generators.diffusion.networks import Networks, precisions
from ticl.vendor.cyclegan_turbo import Direction, Translator, read_translator


def load_sd_turbo(folder: Path, device: torch.device) -> Networks:
    alphas, (unet_dtype, vae_dtype) = _load_alphas(folder), precisions(device)
    unet = _load_part(UNet2DConditionModel, folder, "unet", torch_dtype=unet_dtype)
    return Networks(unet, _load_part(AutoencoderKL, folder, "vae", torch_dtype=vae_dtype), alphas, device)


def load_cyclegan_turbo(folder: Path, file: Path, direction: Direction, device: torch.device) -> Networks:
    translator, alphas = read_translator(file, direction), _load_alphas(folder)
    unet = _load_part(UNet2DConditionModel, folder, "unet", torch_dtype=precisions(device)[0]).to(device)
    with _reading(folder / "vae"), torch.device("meta"):
        vae = AutoencoderKL.from_config(AutoencoderKL.load_config(folder / "vae"))
    try:
        _apply(translator, unet, vae)
    except (AttributeError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise
        raise TiclError(f"{file} was not trained on the networks in {folder}: their layers differ") from error
    return Networks(unet, vae, alphas, device, translator.skip_weights)


@torch.no_grad()
def _apply(translator: Translator, unet: UNet2DConditionModel, vae: AutoencoderKL) -> None:
    vae.load_state_dict(translator.vae, assign=True)
    for lora in translator.unet_loras:
        weight = unet.get_parameter(f"{lora.module}.weight")
        weight.copy_(lora.added_to(weight))


@torch.no_grad()
def embed_prompt(folder: Path, prompt: str) -> Tensor:
    """[77, D]. The text encoder lives only for this call, and on the CPU."""
    with _reading(folder / "tokenizer"):
        tokenizer = CLIPTokenizer.from_pretrained(folder / "tokenizer")
    encoder = _load_part(CLIPTextModel, folder, "text_encoder", dtype=torch.float32)
    length = encoder.config.max_position_embeddings
    tokens = tokenizer(prompt, padding="max_length", max_length=length, verbose=False).input_ids
    if len(tokens) > length:
        raise TiclError(f"the prompt is {len(tokens)} tokens long, and the text encoder reads {length}")
    # No attention mask: the UNet was trained on what the padding turns into.
    return encoder(torch.tensor([tokens])).last_hidden_state[0]


def _load_alphas(folder: Path) -> Tensor:
    with _reading(folder / "scheduler"):
        scheduler = EulerDiscreteScheduler.from_pretrained(folder / "scheduler")
    if (prediction := scheduler.config.prediction_type) != "epsilon":
        raise TiclError(f"{folder} is a {prediction} model; this editor needs epsilon, as in SD-Turbo")
    return scheduler.alphas_cumprod


def _load_part(kind: Any, folder: Path, part: str, **precision: torch.dtype) -> Any:
    with _reading(folder / part):
        model, report = kind.from_pretrained(
            folder / part,
            variant=variant(folder, part),
            use_safetensors=True,
            output_loading_info=True,
            **precision,
        )
    # Both libraries would carry on with random or empty weights.
    if report["missing_keys"]:
        raise TiclError(f"the weights in {folder / part} lack {min(report['missing_keys'])}")
    if getattr(model.config, "addition_embed_type", None):
        raise TiclError(f"{folder} is an SDXL model, with two text embeddings; this editor needs SD-Turbo")
    return model


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turn the libraries' progress bars, reports and errors into one line or nothing."""
    logs = diffusers.utils.logging, transformers.utils.logging
    before = [(log.get_verbosity(), log.is_progress_bar_enabled()) for log in logs]
    for log in logs:
        log.set_verbosity_error()
        log.disable_progress_bar()
    try:
        yield
    except (OSError, RuntimeError, SafetensorError, TypeError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise TiclError(f"could not read {path}: {cause}") from error
    finally:
        for log, (verbosity, bars) in zip(logs, before, strict=True):
            log.set_verbosity(verbosity)
            if bars:
                log.enable_progress_bar()
