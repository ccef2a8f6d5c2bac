import pytest
import torch

from tests.loop.tape import record_tape
from ticl.editing.optimise import replay


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    """One on which steps are recorded: as real graphs, or on the CPU as tapes."""
    monkeypatch.setitem(replay.RECORDERS, "cpu", record_tape)
    replay.forget_recordings()
    yield torch.empty(0, device=request.param).device
    replay.forget_recordings()
