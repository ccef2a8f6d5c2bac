import itertools
from types import SimpleNamespace

import pytest
import torch

from ticl.editing import batching
from ticl.editing.editor import Request
from ticl.errors import TiclError
from ticl.ops.switches import disabled
from ticl.sun import Light


def edit_in_batches(editor, seeds):
    return batching.edit_in_batches(editor, (Request(seed, Light.at(22)) for seed in seeds))


class Doubler:
    def __init__(self, batch_size, fits, device="cpu"):
        self.batch_size, self.fits, self.batches = batch_size, fits, []
        self.guide = SimpleNamespace(device=torch.device(device))

    def edit(self, requests, on_step=None):
        self.batches.append(len(requests))
        if not self.fits(len(requests)):
            torch.empty(2**60, dtype=torch.uint8)  # the allocator's real error
        return [2 * request.source for request in requests]


def test_batches_halve_until_they_fit_and_lose_nothing():
    editor = Doubler(8, lambda count: count <= 3)
    assert list(edit_in_batches(editor, range(7))) == [0, 2, 4, 6, 8, 10, 12]
    assert editor.batches == [7, 3, 3, 1]


def test_requests_are_read_one_batch_ahead():
    requests = itertools.count()
    assert next(edit_in_batches(Doubler(4, bool), requests)) == 0
    assert next(requests) == 4


def test_one_picture_that_does_not_fit_is_a_clear_error():
    with pytest.raises(TiclError, match="not enough memory on cpu"):
        list(edit_in_batches(Doubler(2, lambda count: False), range(3)))


def test_graphs_are_given_up_before_the_picture_is():
    assert list(edit_in_batches(Doubler(1, lambda count: "graphs" in disabled, "cuda"), [1, 2])) == [2, 4]
    assert "graphs" not in disabled


def test_other_errors_pass_through():
    with pytest.raises(RuntimeError, match="size of tensor"):
        list(edit_in_batches(Doubler(2, lambda count: torch.ones(2) + torch.ones(3)), range(3)))
