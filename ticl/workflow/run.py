"""Running a plan: one model load, with decoding and saving in threads around the editor."""

import functools
import importlib
import itertools
import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from ticl.editing import methods
from ticl.editing.settings import EditSettings
from ticl.errors import TiclError, describe, enough_memory
from ticl.files import content_key
from ticl.images.formats import is_video
from ticl.images.mask import fit_mask
from ticl.images.photo import Photo
from ticl.images.read import read_photo, read_preview
from ticl.workflow.look_file import save_look
from ticl.workflow.mask_files import read_masks
from ticl.workflow.outcome import Outcome
from ticl.workflow.plan import Loaded, RunPlan, Task
from ticl.workflow.video import edit_video

if TYPE_CHECKING:
    from ticl.editing.editor import Editor, OnStep, Request

# This many photos are being decoded, and as many saved, beside the editor's batch.
_IN_FLIGHT = min(6, max(1, (os.cpu_count() or 1) // 2))


def editor_for(settings: EditSettings) -> "Editor":
    """The last editor stays loaded, until a file that its settings name changes."""
    return loaded_editor(settings, tuple(map(content_key, settings.input_paths().values())), os.getpid())


@functools.lru_cache(maxsize=1)
def loaded_editor(settings: EditSettings, contents: tuple[str, ...], process: int) -> "Editor":
    """`process` is part of the key because a forked worker cannot use its parent's GPU."""
    with enough_memory("to load the networks"):
        return methods.load_editor(settings)


def run_plan(
    plan: RunPlan, on_step: "OnStep | None" = None, on_frame: "OnStep | None" = None
) -> Iterator[Outcome]:
    """One outcome per task: first what the plan has settled, then photos as they are saved, then videos."""
    if plan.options.save_look and not all(task.error for task in plan.tasks):
        save_look(plan.options.save_look, plan.settings, editor_for, plan.guard, force=plan.options.force)
    for task in plan.tasks:
        if task.error:
            yield Outcome(task.source, "failed", error=task.error)
        elif not task.files:
            yield Outcome(task.source, "skipped", task.output)
    if tasks := [task for task in plan.tasks if task.files and not is_video(task.source)]:
        pool = ThreadPoolExecutor(2 * _IN_FLIGHT)
        try:
            yield from _run_tasks(tasks, plan, pool, on_step)
        finally:
            pool.shutdown()  # finishes the files that are being written
    for task in plan.tasks:
        if task.files and isinstance(task.source, Path) and is_video(task.source):
            try:
                yield edit_video(task.source, task.output, plan, editor_for, on_frame)
            except (TiclError, OSError) as error:
                yield Outcome(task.source, "failed", error=describe(error))


def _run_tasks(
    tasks: Sequence[Task], plan: RunPlan, pool: ThreadPoolExecutor, on_step: "OnStep | None"
) -> Iterator[Outcome]:
    reads = (pool.submit(_load, task, plan) for task in tasks)
    reading = deque(itertools.islice(reads, _IN_FLIGHT))

    def next_read() -> Loaded | Outcome:
        reading.extend(itertools.islice(reads, 1))
        return reading.popleft().result()

    importlib.import_module("torch")  # takes longer than decoding the first photos
    while reading and isinstance(failure := reading[0].result(), Outcome):
        next_read()
        yield failure
    if not reading:
        return
    del failure  # the loop's last test left the first good photo in it, for the whole run

    from ticl.editing.batching import edit_in_batches
    from ticl.workflow.save import request_for, save_edit

    editing: deque[Loaded] = deque()
    saving: deque[tuple[Outcome, Future | None]] = deque()

    def requests() -> Iterator["Request"]:
        while reading:
            item = next_read()
            if isinstance(item, Outcome):
                saving.append((item, None))
                continue
            try:
                request = request_for(item, editor)
            except TiclError as error:
                saving.append((Outcome(item.task.source, "failed", error=str(error)), None))
                continue
            editing.append(item)
            yield request

    editor = editor_for(plan.settings)
    if on_step:
        on_step(0, 1)
    try:
        for edit in edit_in_batches(editor, requests(), on_step):
            item = editing.popleft()
            try:
                with enough_memory("to paint it at full size"):
                    saving.append(save_edit(item, edit, editor, plan, pool))
            except TiclError as error:
                saving.append((Outcome(item.task.source, "failed", error=str(error)), None))
            del item
            while saving and (len(saving) > _IN_FLIGHT or not saving[0][1] or saving[0][1].done()):
                yield _once_saved(*saving.popleft())
    except TiclError:
        yield from itertools.starmap(_once_saved, saving)
        raise
    yield from itertools.starmap(_once_saved, saving)


def _read(path: Path, longest_side: int | None) -> Photo:
    return read_preview(path, longest_side) if longest_side else read_photo(path)


def _load(task: Task, plan: RunPlan) -> Loaded | Outcome:
    try:
        with enough_memory("to read it"):
            photo = None if isinstance(task.source, int) else _read(task.source, plan.options.size)
            mask = fit_mask(plan.mask, photo.size) if photo and plan.mask is not None else None
            masks = read_masks(task.masks, photo.size) if photo else None
        light, assumption = plan.options.light_for(plan.target, photo)
        mark = plan.mark(task.source, task.latent, task.masks)
        return Loaded(
            task=task, photo=photo, mask=mask, masks=masks, light=light, assumption=assumption, mark=mark
        )
    except (TiclError, OSError) as error:
        return Outcome(task.source, "failed", error=describe(error))


def _once_saved(outcome: Outcome, save: Future | None) -> Outcome:
    try:
        if save:
            with enough_memory("to save it"):
                save.result()
    except TiclError as error:
        return Outcome(outcome.source, "failed", error=str(error))
    except OSError as error:
        return Outcome(outcome.source, "failed", error=f"could not write {outcome.output}: {error.strerror}")
    return outcome
