"""A command's options, made from the fields of a settings class."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, get_args

import typer

from ticl.options import Option, flag


def with_options(declared: Mapping[str, Option], heading: Callable[[str], str] | None = None) -> Any:
    """Spells out a command's `**given`. Typer only splits the line; the settings class checks the values."""

    def parameter(name: str, option: Option) -> inspect.Parameter:
        kind = option.type if option.type in (bool, int, float) else str
        choices = "|".join(choice for choice in get_args(option.type) if isinstance(choice, str))
        stated = kind is bool or option.default in (None, "") or heading  # grouped help words its own
        described = typer.Option(
            flag(name, option),
            metavar=option.metavar or choices or {bool: None, int: "N", float: "X", str: "NAME"}[kind],
            help=option.help if stated else f"{option.help}  [default: {option.default}]",
            rich_help_panel=heading(name) if heading else None,
        )
        hint = Annotated[kind | None, described]  # type: ignore[valid-type]
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint)

    def decorate(command: Any) -> Any:
        def call(**given: Any) -> None:
            negated = (name for name, option in declared.items() if given[name] and option.default is True)
            command(**given | dict.fromkeys(negated, False))

        *own, _ = inspect.signature(command).parameters.values()
        parameters = [*own, *(parameter(name, option) for name, option in declared.items())]
        command.__signature__ = inspect.Signature(parameters)
        command.__annotations__ = {one.name: one.annotation for one in parameters}
        return functools.wraps(command)(call)

    return decorate
