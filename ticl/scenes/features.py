"""CLIP features of a video's frames and VideoMAE features of the whole, kept in the feature cache."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from torch import Tensor

from ticl.backbones.named import PREVIEW_SIDE, load_backbone
from ticl.catalogue.hub import HubFile
from ticl.checkpoints import tensors_sha256
from ticl.devices import pick_device
from ticl.errors import TiclError, require
from ticl.estimation.head import Head
from ticl.features.cache import OnProgress, open_cache
from ticl.images.photo import Photo
from ticl.scenes.video import read_frames


def frame_features(
    videos: Sequence[Path],
    frames: int,
    backbone: str,
    preprocessing: str,
    device: str | None = None,
    on_progress: OnProgress | None = None,
) -> Tensor:
    """Unnormalised, [videos, frames, F]."""

    def embed(video: Path) -> Tensor:
        previews = [Photo(frame).preview(PREVIEW_SIDE) for frame in read_frames(video, frames)]
        network = load_backbone(backbone, pick_device(device), preprocessing)
        return network.embed_prepared(torch.cat([network.prepare(torch.from_numpy(one)) for one in previews]))

    flat = _cached(videos, f"{frames} frames", embed, backbone, preprocessing, on_progress=on_progress)
    return flat.unflatten(1, (frames, -1))


def videomae_features(
    videos: Sequence[Path], name: str, device: str | None = None, on_progress: OnProgress | None = None
) -> tuple[Tensor, str]:
    """Mean tokens [videos, F] and the hash of the weights. `name` is a hub name or a local folder."""
    require("research", "transformers")
    from transformers import VideoMAEImageProcessor, VideoMAEModel, logging

    logging.set_verbosity_error()  # it would list the decoder's or classifier's weights as unused
    logging.disable_progress_bar()
    try:
        if not Path(name).is_dir() and not (config := HubFile(repo=name, filename="config.json")).cached():
            replace(config, filename="model.safetensors").announce()  # transformers does the fetching
        processor = VideoMAEImageProcessor.from_pretrained(name)
        model, loading = VideoMAEModel.from_pretrained(name, dtype=torch.float32, output_loading_info=True)
    except (OSError, RuntimeError, SafetensorError, ValueError) as error:
        raise TiclError(
            f"could not load VideoMAE from {name!r}; give a hub name such as MCG-NJU/videomae-base, or a "
            "folder with its config.json, preprocessor_config.json and model.safetensors"
        ) from error
    # Published files have no key bias, which softmax cancels anyway. Anything else missing would be random.
    if missing := sorted(key for key in loading["missing_keys"] if not key.endswith("key.bias")):
        raise TiclError(f"{name} is not a whole VideoMAE: it lacks {missing[0]}")
    weights = tensors_sha256(model.state_dict().values())
    model.to(pick_device(device))

    def embed(video: Path) -> Tensor:
        frames = read_frames(video, model.config.num_frames)
        inputs = processor(frames, return_tensors="pt", input_data_format="channels_last")
        return model(**inputs.to(model.device)).last_hidden_state.mean(dim=1)

    return _cached(videos, weights, embed, on_progress=on_progress), weights


@torch.no_grad()
def within_video_variance(
    videos: Sequence[Path],
    head: Head,
    frames: int = 16,
    device: str | None = None,
    on_progress: OnProgress | None = None,
) -> dict[str, dict[str, float | None]]:
    """For `ticl` and `clip`, the mean squared distance of unit frame embeddings from their video's mean.

    Spaces differ in how widely they spread, so `share` divides it by the variance over all the frames.
    """
    features = frame_features(videos, frames, head.backbone, head.preprocessing, device, on_progress)
    results = {}
    for name, unit in (("ticl", head.embed(features)), ("clip", F.normalize(features, dim=-1))):
        within, total = (float(unit.var(over, correction=0).sum(dim=-1).mean()) for over in (1, (0, 1)))
        results[name] = {"variance": within, "share": within / total if len(videos) > 1 and total else None}
    return results


@torch.no_grad()
def _cached(
    videos: Sequence[Path],
    recipe: str,
    embed: Callable[[Path], Tensor],
    *set_up: str,
    on_progress: OnProgress | None,
) -> Tensor:
    keys = []
    with open_cache(*set_up) as cache:
        for done, video in enumerate(videos, start=1):
            keys.append(hashlib.sha256(cache.digest(video) + recipe.encode()).digest())
            if not cache.has(keys[-1]):
                cache.put(keys[-1], np.ravel(embed(video).cpu().numpy()))
                cache.commit()
            if on_progress:
                on_progress(done, len(videos))
        return torch.from_numpy(cache.get(keys))
