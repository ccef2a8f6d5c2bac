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
    """Part of the objective could change unseen."""


@dataclass(frozen=True)
class Slot:
    shape: tuple[int, ...]
    dtype: torch.dtype


@dataclass(frozen=True)
class Network:
    module: weakref.ref[nn.Module]  # weak, so that a template does not keep gigabytes of weights alive
    stamp: Hashable  # a graph reads weights, and what was derived from them, where they were


@dataclass(frozen=True)
class Group:
    kind: Any
    names: tuple[str, ...] | None  # of a dataclass's fields or a dict's keys
    parts: tuple[Hashable, ...]


def split(value: Any, device: torch.device) -> tuple[Hashable, list[Tensor]]:
    """Equal templates do the same work on their tensors."""
    tensors: list[Tensor] = []
    return _template(value, device, tensors), tensors


def _template(value: Any, device: torch.device, tensors: list[Tensor]) -> Hashable:
    def group(names: tuple[str, ...] | None, parts: Any) -> Group:
        return Group(type(value), names, tuple(_template(part, device, tensors) for part in parts))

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


def join(template: Hashable, tensors: Iterator[Tensor]) -> Any:
    """The inverse of `split`."""
    if isinstance(template, Slot):
        return next(tensors)
    if isinstance(template, Network):
        return template.module()
    if not isinstance(template, Group):
        return template
    parts = [join(part, tensors) for part in template.parts]
    if template.names is None:
        return template.kind(parts)
    return template.kind(**dict(zip(template.names, parts, strict=True)))


def is_alive(template: Hashable) -> bool:
    if isinstance(template, Network):
        return template.module() is not None
    return not isinstance(template, Group) or all(map(is_alive, template.parts))
