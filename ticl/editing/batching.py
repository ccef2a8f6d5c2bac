"""Feeding any number of requests to an editor, in batches that fit in memory."""

import itertools
from collections.abc import Iterable, Iterator

from ticl.editing.editor import Edit, Editor, OnStep, Request
from ticl.editing.optimise.replay import RECORDERS, forget_recordings
from ticl.editing.panorama import edit_seamlessly
from ticl.errors import TiclError, is_out_of_memory
from ticl.ops.memory import release_memory
from ticl.ops.switches import without


def edit_in_batches(
    editor: Editor, requests: Iterable[Request], on_step: OnStep | None = None
) -> Iterator[Edit]:
    """One edit per request, in order. Reads only one batch ahead of what it has yielded.

    Starts at `editor.batch_size`, and halves that for good whenever memory runs out.
    """
    remaining = iter(requests)
    waiting: list[Request] = []
    turned_off: list[str] = []
    while True:
        waiting += itertools.islice(remaining, max(0, editor.batch_size - len(waiting)))
        count = min(len(waiting), editor.batch_size)
        if not count:
            return
        with without(*turned_off):
            edits = _edit_if_it_fits(editor, waiting[:count], on_step)
        if edits is not None:
            del waiting[:count]
            yield from edits
            continue
        forget_recordings()
        release_memory()
        if count > 1:
            editor.batch_size = count // 2
        elif editor.guide.device.type in RECORDERS and not turned_off:
            turned_off.append("graphs")  # a graph holds on to a step's memory while the rest needs more
        else:
            raise TiclError(
                f"not enough memory on {editor.guide.device} to edit even one picture; "
                "close other programs or choose another --device"
            )


def _edit_if_it_fits(editor: Editor, batch: list[Request], on_step: OnStep | None) -> list[Edit] | None:
    # Returning drops the traceback, which holds the failed batch's tensors.
    try:
        return edit_seamlessly(editor, batch, on_step)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        return None
