"""The real recorder, on a stand-in for CUDA in which destroying a graph spoils all that are alive."""

import contextlib
import gc
import weakref
from unittest.mock import Mock

import pytest
import torch

from tests.loop.tape import Tape
from tests.loop.test_loop import Waiting, check, problem
from ticl.editing.optimise import replay


@pytest.fixture
def replays(monkeypatch):
    """For each replay, whether its graph's workspace had been freed."""
    alive, log = weakref.WeakSet(), []

    class Graph:
        spoiled = False

        def pool(self):
            return None

        def replay(self):
            log.append(self.spoiled)
            self.tape.replay()

        def __del__(self):
            for other in alive:
                other.spoiled = True

    @contextlib.contextmanager
    def capture(graph, *_):
        alive.add(graph)
        with Tape() as graph.tape:
            yield

    stand_ins = {"CUDAGraph": Graph, "graph": capture, "current_stream": Mock()}
    for name, stand_in in (stand_ins | dict.fromkeys(("device", "stream"), contextlib.nullcontext)).items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr(replay, "_side_stream", Mock())
    monkeypatch.setitem(replay.RECORDERS, "cpu", replay.record_cuda_graph)
    replay.forget_recordings()
    yield log
    replay.forget_recordings()


def network():
    return torch.nn.Linear(4, 3).requires_grad_(False)


def test_six_batches_in_five_shapes(replays):
    shared = network()
    for batch in (1, 2, 3, 4, 5, 4):
        check(*problem(shared, batch))
    assert len(replays) >= 60 and not any(replays)


def test_a_graph_after_another_has_failed_or_lost_its_network(replays):
    kept = network()
    check(*problem(kept))
    objective, start = problem(kept)
    with pytest.warns(replay.NotRecorded):
        check(Waiting(kept, objective.targets), start)
    gc.collect()
    check(*problem(kept))
    check(*problem(network()))
    gc.collect()
    check(*problem(kept))
    assert len(replays) >= 40 and not any(replays)
