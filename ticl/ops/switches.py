"""Turning parts of the fast path off, by TICL_DISABLE or for a block of code. Loads no torch."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

disabled: set[str] = set(os.environ.get("TICL_DISABLE", "").lower().replace(",", " ").split())
"""Any of graphs, half, kernels and the names of single kernels."""


@contextmanager
def without(*parts: str) -> Iterator[None]:
    added = set(parts) - disabled
    disabled.update(added)
    try:
        yield
    finally:
        disabled.difference_update(added)
