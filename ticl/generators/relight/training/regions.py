"""Trains the region probe on labels that CLIP gives to DINOv2's patches, and then the sky network."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from ticl.backbones.clip import Clip, load_clip
from ticl.backbones.dino import load_dino
from ticl.catalogue.hub import VIT_L
from ticl.checkpoints import save_tensors
from ticl.generators.relight.filters import Array
from ticl.generators.relight.regions import REGIONS, WEIGHTS_FILE, RegionModel, sky_evidence
from ticl.generators.relight.training.patches import cached_patches
from ticl.generators.relight.training.sky import Cutout, cut_out, train_sky_network
from ticl.images.read import read_preview

_SIDE, _PATCHES = 448, 600
_NAMES = {
    "sky": "sky, clouds, blue sky, overcast sky, night sky, sunset sky",
    "water": "water, sea, lake, river, waves, reflection in water",
    "facade": "building, wall, facade, house, skyscraper, tower, church, shop front, old town houses, bridge",
    "roof": "roof, roof tiles",
    "window": "window, glass window, windows",
    "town": "distant city, town seen from above",
    "street": "road surface, pavement, asphalt, cobblestones, paved ground",
    "plant": "tree, bush, leaves, branches, forest, flowers, tree trunk",
    "land": "grass, field, mountain, hill, rock, stones, sand, beach, snow, soil, cliff, snowy mountain",
    "person": "person, people",
    "thing": "car, bus, boat, sign, pole, fence, furniture, bed, statue, floor, ceiling, curtain, animal",
}
_TEMPLATES = ("a photo of {}.", "a photo of the {}.", "there is {} in the scene.", "a cropped photo of {}.")


@dataclass(frozen=True)
class Example:
    preview: Array  # [1, 3, H, W]
    patches: Tensor  # DINOv2's patches [384, h, w]


@torch.no_grad()
def _last_tokens(example: Example, clip: Clip) -> Tensor:
    """The input of CLIP's last attention layer [1 + g², width]."""
    tokens: list[Tensor] = []
    norm = clip.model.visual.transformer.resblocks[-1].ln_1
    with norm.register_forward_hook(lambda module, inputs, output: tokens.append(output[0])):
        clip.embed_images(torch.from_numpy(example.preview))
    return tokens[0]


def _name_embeddings(clip: Clip) -> tuple[Tensor, Tensor]:
    """Unit embeddings of all names [N, D], and the region of each, one-hot [N, R]."""
    names = [(index, name) for index, region in enumerate(REGIONS) for name in _NAMES[region].split(", ")]
    texts = clip.embed_texts([template.format(name) for _, name in names for template in _TEMPLATES])
    embeddings = F.normalize(texts, dim=-1).unflatten(0, (len(names), -1)).mean(dim=1)
    return F.normalize(embeddings, dim=-1), F.one_hot(torch.tensor([index for index, _ in names])).to(texts)


def _patch_labels(example: Example, clip: Clip, names: Tensor, membership: Tensor) -> Tensor:
    """Soft labels [h·w, R]. CLIP's own attention is too diffuse, so DINOv2's likeness pools its values."""
    visual = clip.model.visual
    attention = visual.transformer.resblocks[-1].attn
    weight, bias = attention.in_proj_weight.chunk(3)[2], attention.in_proj_bias.chunk(3)[2]
    values = attention.out_proj(F.linear(_last_tokens(example, clip)[1:].to(weight.dtype), weight, bias))
    values = (visual.ln_post(values) @ visual.proj).float()
    grid = values.T.unflatten(1, (round(len(values) ** 0.5), -1))[None]
    values = F.interpolate(grid, example.patches.shape[1:], mode="bilinear")[0].flatten(1).T
    patches = F.normalize(example.patches.flatten(1).T.to(values), dim=-1)
    pooled = (12 * patches @ patches.T).softmax(dim=-1) @ values
    return (150 * F.normalize(pooled, dim=-1) @ names.T).softmax(dim=-1) @ membership


def train_probe(probe: nn.Module, examples: Sequence[Example], clip: Clip, steps: int) -> None:
    names, membership = _name_embeddings(clip)
    labels = torch.cat([_patch_labels(example, clip, names, membership) for example in examples]).cpu()
    patches = torch.cat([example.patches.flatten(1).T for example in examples]).cpu()
    # Where CLIP is unsure it is mostly wrong, and the probe fills those patches in better without it.
    confidence = labels.amax(dim=1)
    sure = confidence >= confidence.max().clamp(max=0.6)
    patches, labels = patches[sure], F.normalize(labels[sure] ** 2, p=1, dim=1)
    optimiser = torch.optim.AdamW(probe.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps)
    for _ in range(steps):
        chosen = torch.randint(len(patches), (512,))
        batch = patches[chosen].float()
        optimiser.zero_grad()
        F.cross_entropy(probe(batch + 0.5 * torch.randn_like(batch)), labels[chosen]).backward()
        optimiser.step()
        schedule.step()


def _cut_out(example: Example, model: RegionModel) -> Cutout:
    chance, porous, _ = sky_evidence(model.shares(example.patches.float()))
    return cut_out(example.preview[0].transpose(1, 2, 0).copy(), example.patches, chance, porous)


def rebuild(
    files: Iterable[Path],
    output: Path,
    device: torch.device,
    steps: int,
    cache: Path,
    tune_sky: bool,
    force: bool,
) -> None:
    """Save both networks as the package stores them. `cache` is a folder for DINOv2's patches.

    `tune_sky` keeps the packaged probe and trains the packaged sky network further, which needs no CLIP.
    """
    torch.manual_seed(0)
    dino, model = load_dino(device), RegionModel()
    examples = (
        Example(read_preview(file, _SIDE).preview(_SIDE), cached_patches(file, _PATCHES, dino, cache))
        for file in files
    )
    if tune_sky:
        model.load_state_dict(load_file(WEIGHTS_FILE))
        cutouts = [_cut_out(example, model) for example in examples]
    else:
        kept = list(examples)
        train_probe(model.probe, kept, load_clip(VIT_L, device), steps)
        cutouts = [_cut_out(example, model) for example in kept]
    train_sky_network(model.sky, cutouts, steps, rate=4e-3 if tune_sky else 8e-3)
    save_tensors(model.state_dict(), output, force=force)
