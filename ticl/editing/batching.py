"""Feeding any number of requests to an editor, in batches that fit in memory."""

import gc
import itertools
from collections.abc import Iterable, Iterator

import torch

from ticl.editing.editor import Edit, Editor, OnStep, Request
from ticl.errors import TiclError


def edit_in_batches(
    editor: Editor, requests: Iterable[Request], on_step: OnStep | None = None
) -> Iterator[Edit]:
    """One edit per request, in order. Reads only one batch ahead of what it has yielded.

    Starts at `editor.batch_size`, and halves that for good whenever memory runs out.
    """
    remaining = iter(requests)
    waiting: list[Request] = []
    while True:
        waiting += itertools.islice(remaining, max(0, editor.batch_size - len(waiting)))
        count = min(len(waiting), editor.batch_size)
        if not count:
            return
        edits = _edit_if_it_fits(editor, waiting[:count], on_step)
        if edits is not None:
            del waiting[:count]
            yield from edits
            continue
        _release_memory()
        if count == 1:
            raise TiclError(
                f"not enough memory on {editor.guide.device} to edit even one picture; "
                "close other programs or choose another --device"
            )
        editor.batch_size = count // 2


def _edit_if_it_fits(editor: Editor, batch: list[Request], on_step: OnStep | None) -> list[Edit] | None:
    # Returning drops the traceback, which holds the failed batch's tensors.
    try:
        return editor.edit(batch, on_step)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        return None


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA's allocator has its own error type; the CPU, MPS, cuBLAS and cuDNN say it in words."""
    signs = (
        "out of memory",
        "can't allocate memory",
        "not enough memory",
        "alloc_failed",
        "allocation_failed",
    )
    text = str(error).lower()
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(sign in text for sign in signs)


def _release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()
