"""Dataclasses whose fields are all tensors."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

from torch import Tensor

Bundle = TypeVar("Bundle", bound=Any)


def each(function: Callable[..., Tensor], *bundles: Bundle) -> Bundle:
    """Apply `function` to the matching fields of `bundles`. A field may be a bundle itself."""
    results = {}
    for field in dataclasses.fields(bundles[0]):
        parts = [getattr(bundle, field.name) for bundle in bundles]
        results[field.name] = function(*parts) if isinstance(parts[0], Tensor) else each(function, *parts)
    return type(bundles[0])(**results)
