"""StyleGAN-NADA (Gal et al. 2022): tune a copy of the generator with the directional loss alone."""

import copy

import torch
from torch import Tensor

from ticl.backbones.clip import Clip
from ticl.evals.baselines.settings import NadaSettings
from ticl.evals.baselines.text import text_direction
from ticl.generators.stylegan.network import StyleGan
from ticl.losses.guidance import cosine_loss, directional_loss
from ticl.sun import Light

_PROBE_CODES = 8


@torch.enable_grad()
def tune_generator(network: StyleGan, clip: Clip, light: Light, settings: NadaSettings) -> StyleGan:
    """A frozen generator that draws each seed of `network` in the new light."""
    direction = text_direction(clip, settings.source_prompt, settings.prompt, light)
    target = clip.embed_concept([settings.prompt.replace("{period}", light.period)])
    random = torch.Generator().manual_seed(settings.seed)
    frozen, tuned = copy.deepcopy(network), copy.deepcopy(network)
    layers = tuned.synthesis.convolutions()
    parameters = [parameter for layer in layers for parameter in layer.parameters()]
    optimiser = torch.optim.Adam(parameters, settings.learning_rate, betas=(0.0, 0.992))

    def draw(*shape: int) -> Tensor:
        return torch.randn(shape, generator=random).to(network.device)

    def codes(count: int) -> Tensor:
        return network.broadcast(network.mapping(draw(count, network.mapping.z_dim)))

    for _ in range(settings.steps):
        for layer in (*frozen.synthesis.convolutions(), *layers):
            layer.noise_const.copy_(draw(*layer.noise_const.shape))
        chosen = layers
        if settings.layers < len(layers):
            pull = _pull_on_rows(tuned.requires_grad_(False), clip, target, codes(_PROBE_CODES))
            chosen = [layers[index] for index in pull[: len(layers)].topk(settings.layers).indices.tolist()]
        for layer in chosen:
            layer.requires_grad_()
        ws = codes(settings.samples)
        before, after = clip.embed_images(frozen(ws)), clip.embed_images(tuned(ws))
        optimiser.zero_grad()
        directional_loss(after, before, direction).mean().backward()
        optimiser.step()
    optimiser.zero_grad()
    for layer, original in zip(layers, network.synthesis.convolutions(), strict=True):
        layer.noise_const.copy_(original.noise_const)
    return tuned.requires_grad_(False)


def _pull_on_rows(network: StyleGan, clip: Clip, text: Tensor, ws: Tensor) -> Tensor:
    """How far one SGD step on the global CLIP loss moves each row of W+, up to a constant."""
    loss = cosine_loss(clip.embed_images(network(ws.requires_grad_())), text).sum()
    return torch.autograd.grad(loss, ws)[0].abs().mean(dim=(0, 2))
