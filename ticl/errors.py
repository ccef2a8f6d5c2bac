"""The error that users see."""

import importlib.util


class TiclError(Exception):
    """Bad input or a missing resource. The message is one line that names the cause."""


def require(extra: str, *modules: str) -> None:
    """Stop with the install line if an optional package is missing."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise TiclError(f'this needs {module}: run pip install ".[{extra}]" in the ticl checkout')
