"""Recording a whole step as a CUDA graph, and replaying it for later steps and batches."""

import functools
import gc
import os
import warnings
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ticl.editing.optimise.adam import Adam, Objective
from ticl.editing.optimise.graph_inputs import NotRefillable, is_alive, join, split
from ticl.errors import is_out_of_memory
from ticl.ops.switches import disabled

# Recording costs about four eager steps: a reference, a warm-up, the capture and a checked replay.
STEPS_TO_RECORD = 8
STEPS_TO_COMPILE = 200  # already run by earlier batches, so that a single edit never waits
GRAPHS_KEPT = 4

Step = Callable[[], None]


class NotRecorded(UserWarning):
    """The result is the same, but slower."""


# Destroying one graph frees the cuBLAS workspace that all graphs of its stream use (pytorch/pytorch#193402).
# So every graph stays here, even a failed or outdated one, until `forget_recordings` ends them together.
_graphs: list[torch.cuda.CUDAGraph] = []


def record_cuda_graph(step: Step, device: torch.device) -> Step:
    """Runs `step` once, so that libraries set themselves up, and then records it."""
    graph, caller = torch.cuda.CUDAGraph(), torch.cuda.current_stream(device)
    _graphs.append(graph)
    stream = _side_stream(device)
    # Graphs keep nothing in their pool between replays, so all can share the memory of the largest.
    pools = [
        entry.recording.replay.graph.pool()
        for entry in _entries.values()
        if entry.recording and isinstance(entry.recording.replay, _Replay) and entry.device == device
    ]
    stream.wait_stream(caller)
    try:
        with torch.cuda.device(device), torch.cuda.stream(stream):
            step()
            # Other threads may be painting and saving earlier pictures on this device.
            with torch.cuda.graph(graph, pools[0] if pools else None, stream, "thread_local"):
                step()
    finally:
        caller.wait_stream(stream)
    return _Replay(graph, device)


@functools.cache  # cuBLAS keeps a workspace for every stream that it has seen
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


@dataclass(frozen=True)
class _Replay:
    graph: torch.cuda.CUDAGraph
    device: torch.device

    def __call__(self) -> None:
        with torch.cuda.device(self.device):
            self.graph.replay()


RECORDERS: dict[str, Callable[[Step, torch.device], Step]] = {"cuda": record_cuda_graph}


class Recording:
    """A step on its own copies of an objective's tensors."""

    def __init__(self, structure: Hashable, tensors: Sequence[Tensor], start: Tensor, compiled: bool) -> None:
        self.tensors = [tensor.detach().clone() for tensor in tensors]
        self.adam, self.compiled = Adam(start), compiled
        evaluate = torch.compile(_evaluate, dynamic=False) if compiled else _evaluate

        def step() -> None:
            # Joined inside the step, so that whatever the objective derives from its fields is recorded.
            self.adam.step(functools.partial(evaluate, join(structure, iter(self.tensors))))

        self.replay = RECORDERS[start.device.type](step, start.device)

    def refill(self, tensors: Sequence[Tensor], start: Tensor) -> None:
        for mine, theirs in zip(self.tensors, tensors, strict=True):
            mine.copy_(theirs.detach())
        self.adam.restart(start)


def _evaluate(objective: Objective, parameters: Tensor) -> Tensor:
    return objective(parameters)


@dataclass
class _Entry:
    structure: Hashable
    device: torch.device
    steps: int = 0
    recording: Recording | None = None
    failed: bool = False


_entries: dict[Hashable, _Entry] = {}


def stepper(objective: Objective, start: Tensor, steps: int) -> tuple[Adam, Step]:
    """The optimiser at `start`, and what moves it one step: a replay where that pays, or else eager code."""
    if recording := _recording(objective, start, steps):
        return recording.adam, recording.replay
    adam = Adam(start)
    return adam, functools.partial(adam.step, objective)


def _recording(objective: Objective, start: Tensor, steps: int) -> Recording | None:
    if not steps or start.device.type not in RECORDERS or "graphs" in disabled:
        return None
    try:
        structure, tensors = split(objective, start.device)
    except NotRefillable:
        return None
    entry = _entry(structure, start)
    compiled = os.environ.get("TICL_COMPILE") == "1" and entry.steps >= STEPS_TO_COMPILE
    entry.steps += steps
    wanted = entry.recording is None or (compiled and not entry.recording.compiled)
    if wanted and not entry.failed and entry.steps >= STEPS_TO_RECORD:
        try:
            entry.recording = _checked_recording(objective, structure, tensors, start, compiled)
        except Exception as problem:  # a capture or a compilation can fail in any library's way
            if is_out_of_memory(problem):
                raise
            entry.failed = True
            cause = str(problem).strip().partition("\n")[0]
            action = "compile" if compiled else "record"
            warnings.warn(f"could not {action} the step, so it is slower: {cause}", NotRecorded, stacklevel=4)
    if entry.recording:
        entry.recording.refill(tensors, start)
    return entry.recording


def _entry(structure: Hashable, start: Tensor) -> _Entry:
    """A short last batch has other shapes, and so an entry of its own."""
    key = (structure, start.shape, start.dtype, start.device, frozenset(disabled))
    full = key not in _entries and len(_entries) >= GRAPHS_KEPT
    if full or not all(is_alive(entry.structure) for entry in _entries.values()):
        forget_recordings()
    return _entries.setdefault(key, _Entry(structure=structure, device=start.device))


def _checked_recording(
    objective: Objective, structure: Hashable, tensors: Sequence[Tensor], start: Tensor, compiled: bool
) -> Recording:
    expected = Adam(start)
    expected.step(objective)
    recording = Recording(structure, tensors, start, compiled)
    recording.refill(tensors, start)
    recording.replay()
    # After one step the mean is a tenth of the gradient. Half precision and atomic sums leave some play.
    gap, size = (recording.adam.mean - expected.mean).norm(), expected.mean.norm()
    if not gap <= 0.25 * size:
        raise RuntimeError(f"its gradient is off by {gap / size:.0%}")
    return recording


def recordings() -> list[Recording]:
    return [entry.recording for entry in _entries.values() if entry.recording]


def forget_recordings() -> None:
    _entries.clear()
    if _graphs:
        _graphs.clear()
        gc.collect()  # one that a reference cycle held would otherwise go while newer ones are in use
