import functools
import gc
import weakref
from dataclasses import dataclass, replace

import pytest
import torch

from tests.loop.tape import record_tape
from ticl.editing.optimise import replay
from ticl.editing.optimise.loop import Schedule, optimise
from ticl.editing.optimise.replay import GRAPHS_KEPT, recordings
from ticl.errors import TiclError
from ticl.ops.switches import without

SCHEDULE = Schedule(10, 0.1, ramp_up=0.2, ramp_down=0.3)


@dataclass(frozen=True)
class Fit:
    network: torch.nn.Module
    targets: tuple[torch.Tensor, ...]
    pull: float = 0.1

    @functools.cached_property
    def target(self):
        return self.targets[0] + self.targets[1]

    def __call__(self, x):
        return (self.network(x).tanh() - self.target).square().sum(1) + self.pull * x.square().sum(1)


@pytest.fixture
def network(device):
    torch.manual_seed(0)
    return torch.nn.Linear(4, 3).requires_grad_(False).to(device)


def problem(network, batch=3):
    def draw(width):
        return torch.randn(batch, width, device=network.weight.device)

    return Fit(network, (draw(3), draw(3))), draw(4)


def by_pytorch(objective, start, schedule=SCHEDULE):
    parameters = start.clone().requires_grad_()
    optimiser = torch.optim.Adam([parameters])
    for step in range(schedule.steps):
        optimiser.param_groups[0]["lr"] = schedule.rate(step)
        optimiser.zero_grad()
        objective(parameters).sum().backward()
        optimiser.step()
    return parameters.detach()


def check(objective, start, schedule=SCHEDULE):
    result = optimise(objective, start, schedule)
    torch.testing.assert_close(result, by_pytorch(objective, start, schedule))
    return result


def test_eager_steps_are_pytorchs_adam(network):
    with without("graphs"):
        check(*problem(network))
    assert not recordings()


def test_one_recording_serves_new_batches_and_schedules(network):
    first = check(*problem(network))
    kept, [recording] = first.clone(), recordings()
    check(*problem(network))
    check(*problem(network), Schedule(3, 0.5))
    assert recordings() == [recording]
    assert torch.equal(first, kept)


def test_a_short_batch_and_other_weights_get_their_own_recordings(network):
    objective, start = problem(network)
    check(objective, start)
    check(*problem(network, batch=2))
    check(replace(objective, pull=2.0), start)
    check(objective, start)
    assert len(recordings()) == 3


def test_replaced_and_edited_network_weights_are_seen(network):
    check(*problem(network))
    network.weight.mul_(2)
    check(*problem(network))
    network.weight.data = -network.weight.data
    check(*problem(network))


def test_short_runs_are_recorded_only_once_they_add_up(network):
    check(*problem(network), Schedule(5, 0.1))
    assert not recordings()
    check(*problem(network), Schedule(5, 0.1))
    assert recordings()


def test_few_recordings_are_kept(network):
    for batch in range(1, GRAPHS_KEPT + 3):
        check(*problem(network, batch))
        assert 0 < len(recordings()) <= GRAPHS_KEPT


def test_a_recording_does_not_keep_its_network(network, device):
    other = torch.nn.Linear(4, 3).requires_grad_(False).to(device)
    check(*problem(other))
    reference = weakref.ref(other)
    del other
    gc.collect()
    assert reference() is None
    check(*problem(network))
    assert len(recordings()) == 1


def test_a_gradient_that_is_not_finite_is_an_error(network):
    objective, start = problem(network)
    objective.targets[0][1, 0] = torch.inf
    with pytest.raises(TiclError, match="not finite"):
        optimise(objective, start, Schedule(2, 0.1))


def test_a_closure_runs_eagerly_since_its_tensors_cannot_be_refilled(network):
    objective, start = problem(network)
    check(lambda x: objective(x), start)
    assert not recordings()


def test_a_replay_that_differs_is_not_used(network, device, monkeypatch):
    monkeypatch.setitem(replay.RECORDERS, device.type, lambda step, device: lambda: None)
    with pytest.warns(UserWarning, match="off by 100%"):
        check(*problem(network))


def test_compiling_is_optional_and_never_delays_a_first_batch(network, device, monkeypatch):
    if device.type == "cpu":  # tracing is the same, without the C++ compiler's minute
        monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend="aot_eager"))
        monkeypatch.setitem(replay.RECORDERS, "cpu", lambda step, device: step)
    monkeypatch.setattr(replay, "STEPS_TO_COMPILE", 5)
    for asked, expected in (("1", False), ("", False), ("1", True)):
        monkeypatch.setenv("TICL_COMPILE", asked)
        check(*problem(network))
        assert [recording.compiled for recording in recordings()] == [expected]


@pytest.mark.parametrize(
    "unsafe",
    [lambda x: float(x.sum()), lambda x: x[x > 0], lambda x: x + torch.tensor([1.0, 2.0]), torch.nonzero],
)
def test_the_tape_refuses_what_a_graph_would(unsafe):
    with pytest.raises(RuntimeError, match="aten"):
        record_tape(lambda: unsafe(torch.ones(2)), "cpu")


class Waiting(Fit):
    def __call__(self, x):
        return super().__call__(x) * x.detach().abs().max().item()


def test_a_step_that_waits_for_the_device_falls_back(network):
    """Last, since on a GPU it spoils a capture on purpose."""
    objective, start = problem(network)
    with pytest.warns(UserWarning, match="could not record"):
        check(Waiting(network, objective.targets), start)
    assert not recordings()
    check(*problem(network))
    assert recordings()
