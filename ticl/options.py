"""Options declared once, as annotated dataclass fields, for the command, Python and job files alike."""

import difflib
import functools
import numbers
import os
import types
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal, Union, get_args, get_origin

from ticl.errors import TiclError

LIGHT, FILES, SWEEPS, TUNING = "Light", "Files", "Sweeps", "Method and optimisation"
"""Headings in `--help`, in its order."""


@dataclass(frozen=True)
class Option:
    """Goes in a field's `Annotated`, beside its type: bool, int, float, str, Path or a Literal, or None.

    A Path must exist. A bool that is true by default becomes `--no-NAME`.
    """

    help: str
    metavar: str | None = None
    group: str | None = None  # None: under the names of the methods that take it
    within: tuple[float, float] | None = None
    read: Callable[[Any], Any] | None = None  # for any other type; it must also accept its own result
    name_or_path: bool = False  # text that stands for a file or folder if there is one of that name
    shapes_picture: bool = True  # whether a result made with another value is another edit
    # Filled in from the field
    type: Any = None
    default: Any = None


@dataclass(frozen=True, kw_only=True)
class Options:
    """Checks every field when it is made, and brings it to its declared type. None means the default."""

    def __post_init__(self) -> None:
        for name, option in options_of(type(self)).items():
            value = getattr(self, name)
            object.__setattr__(self, name, option.default if value is None else _checked(name, option, value))

    def changed(self) -> dict[str, Any]:
        """The options that are not at their defaults."""
        declared = options_of(type(self))
        return {name: value for name, value in vars(self).items() if not is_default(declared[name], value)}

    def input_paths(self) -> dict[str, Path]:
        """The files and folders that these options have ticl read."""
        named = {
            name: Path(value).expanduser()
            for name, option in options_of(type(self)).items()
            if (option.type is Path or option.name_or_path)
            and option.shapes_picture  # the other paths are outputs
            and isinstance(value := getattr(self, name), str | os.PathLike)
        }
        return {name: path for name, path in named.items() if path.exists()}

    def refuse(self, ignored: Iterable[str], where: str) -> None:
        """Stop if any of these options is set. Names that this class lacks cannot be."""
        for name in filter(self.changed().__contains__, ignored):
            raise TiclError(f"{flag(name, options_of(type(self))[name])} has no effect {where}")


def options_of(kind: type[Options]) -> Mapping[str, Option]:
    return _declared(kind)  # type: ignore[arg-type]


@functools.cache
def _declared(kind: type[Options]) -> Mapping[str, Option]:
    declared = {}
    for field in fields(kind):
        hint, option = get_args(field.type)
        if get_origin(hint) in (Union, types.UnionType):
            hint = get_args(hint)[0]
        declared[field.name] = replace(option, type=hint, default=field.default)
    return declared


def is_default(option: Option, value: Any) -> bool:
    return value is None or (option.default is not None and value == option.default)


def flag(name: str, option: Option) -> str:
    return ("--no-" if option.default is True else "--") + name.replace("_", "-")


def nearest(name: str, known: Collection[str]) -> str:
    """The end of a message about a name that is not known."""
    near = difflib.get_close_matches(name.lower().removeprefix("no_"), known, 1)
    return f"; did you mean {near[0]!r}?" if near else ""


def as_bool(name: str, value: Any) -> bool:
    """Python takes "no" and "false" for true, which here would replace files or publish a position."""
    if getattr(value, "ndim", 0) or value not in (True, False):
        raise TiclError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def _checked(name: str, option: Option, value: Any) -> Any:
    label = flag(name, option)
    if option.read:
        return option.read(value)
    if option.type is bool:
        return as_bool(name, value)
    if option.type in (int, float):
        return _number(label, option, value)
    if get_origin(option.type) is Literal:
        return choice(label, get_args(option.type), value)
    takes_path = option.type is Path or option.name_or_path
    if not (isinstance(value, str) or (takes_path and isinstance(value, os.PathLike))):
        raise TiclError(f"{label} must be {'a path' if takes_path else 'text'}, not {value!r}")
    if option.type is Path and not Path(value).exists():
        raise TiclError(f"{label} {value}: no such file")
    return Path(value) if option.type is Path else os.fspath(value)


def choice(label: str, choices: Collection[str], value: Any) -> str:
    if (chosen := str(value).lower().lstrip(".")) not in choices:
        raise TiclError(f"{label} must be one of {', '.join(choices)}, not {value!r}")
    return chosen


def _number(label: str, option: Option, value: Any) -> Any:
    assert option.within, f"{label} needs bounds"
    low, high = option.within
    fits = isinstance(value, numbers.Integral if option.type is int else numbers.Real)
    if isinstance(value, bool) or not (fits and low <= value <= high):
        kind = "a whole number" if option.type is int else "a number"
        raise TiclError(f"{label} must be {kind} from {low:.10g} to {high:.10g}, not {value!r}")
    return option.type(value)
