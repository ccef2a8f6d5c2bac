"""Noticing that a network's weights have changed, without reading them."""

import itertools

from torch import nn


def weights_stamp(module: nn.Module) -> tuple[tuple[int, int], ...]:
    """Differs once any parameter or buffer has been moved, replaced or written to."""
    weights = itertools.chain(module.parameters(), module.buffers())
    return tuple((weight.data_ptr(), 0 if weight.is_inference() else weight._version) for weight in weights)
