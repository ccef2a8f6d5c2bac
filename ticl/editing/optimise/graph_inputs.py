"""Splitting an objective into its tensors, which change with each batch, and the rest, which does not."""

import dataclasses
import weakref
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ticl.ops.weights import weights_stamp


class NotRefillable(Exception):
    """The objective holds something that could change between batches without a recording noticing."""


@dataclass(frozen=True)
class Slot:
    shape: tuple[int, ...]
    dtype: torch.dtype


@dataclass(frozen=True)
class Network:
    module: weakref.ref[nn.Module]  # weak, so that a structure does not keep gigabytes of weights alive
    stamp: Hashable  # changes when the weights do, since a graph keeps reading the old ones' memory


@dataclass(frozen=True)
class Group:
    kind: Any
    names: tuple[str, ...] | None  # of a dataclass's fields or a dict's keys
    parts: tuple[Hashable, ...]


def split(value: Any, device: torch.device) -> tuple[Hashable, list[Tensor]]:
    """The structure, which is all but the tensors, and the tensors. One recording serves equal structures."""
    tensors: list[Tensor] = []
    return _structure_of(value, device, tensors), tensors


def _structure_of(value: Any, device: torch.device, tensors: list[Tensor]) -> Hashable:
    def group(names: tuple[str, ...] | None, parts: Any) -> Group:
        return Group(type(value), names, tuple(_structure_of(part, device, tensors) for part in parts))

    if isinstance(value, Tensor):
        if value.device != device:
            raise NotRefillable(f"a tensor is on {value.device}")
        tensors.append(value)
        return Slot(tuple(value.shape), value.dtype)
    if isinstance(value, nn.Module):
        return Network(weakref.ref(value), weights_stamp(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = tuple(field.name for field in dataclasses.fields(value))
        return group(names, (getattr(value, name) for name in names))
    if type(value) is dict:
        return group(tuple(value), value.values())
    if type(value) in (tuple, list):
        return group(None, value)
    if value is None or isinstance(value, int | float | str | torch.dtype | torch.device):
        return value
    raise NotRefillable(f"a {type(value).__name__} is not a dataclass, a tensor, a module or a plain value")


def join(structure: Hashable, tensors: Iterator[Tensor]) -> Any:
    """The inverse of `split`."""
    if isinstance(structure, Slot):
        return next(tensors)
    if isinstance(structure, Network):
        return structure.module()
    if not isinstance(structure, Group):
        return structure
    parts = [join(part, tensors) for part in structure.parts]
    if structure.names is None:
        return structure.kind(parts)
    return structure.kind(**dict(zip(structure.names, parts, strict=True)))


def is_alive(structure: Hashable) -> bool:
    if isinstance(structure, Network):
        return structure.module() is not None
    return not isinstance(structure, Group) or all(map(is_alive, structure.parts))
