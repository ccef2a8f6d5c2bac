"""Image files through a network, in batches."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from ticl.backbones.named import PREVIEW_SIDE, Backbone
from ticl.errors import TiclError, enough_memory, is_out_of_memory
from ticl.images.read import read_preview
from ticl.ops.memory import release_memory


def embed_files(files: Sequence[Path], backbone: Backbone, device: torch.device) -> Iterator[NDArray | str]:
    """For each file in order, its vector, or a line that says why it cannot be read."""
    size = 4 if device.type == "cpu" else 64  # a CPU gains nothing from more, and results come sooner
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        decoding = [pool.submit(_decode, file) for file in files[:size]]
        for start in range(0, len(files), size):
            decoded = [future.result() for future in decoding]
            decoding = [pool.submit(_decode, file) for file in files[start + size : start + 2 * size]]
            with enough_memory(f"on {device} to embed even one picture"):
                vectors = _embed([one for one in decoded if not isinstance(one, str)], backbone, device)
            for one in decoded:
                yield one if isinstance(one, str) else vectors.pop(0)


@torch.inference_mode()
def _embed(pictures: list[NDArray], backbone: Backbone, device: torch.device) -> list[NDArray]:
    """In halves if memory runs out."""
    if not pictures:
        return []
    try:
        prepared = (backbone.prepare(torch.from_numpy(picture)) for picture in pictures)
        return list(backbone.embed_prepared(torch.cat(list(prepared))).cpu().numpy())
    except (RuntimeError, MemoryError) as error:
        if len(pictures) == 1 or not is_out_of_memory(error):
            raise
    release_memory()
    half = len(pictures) // 2
    return _embed(pictures[:half], backbone, device) + _embed(pictures[half:], backbone, device)


def _decode(file: Path) -> NDArray[np.float32] | str:
    try:
        return read_preview(file, PREVIEW_SIDE).preview(PREVIEW_SIDE)
    except TiclError as error:
        return str(error)
