"""The errors and notes that users see."""

import functools
import importlib.util
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager


class TiclError(Exception):
    """Bad input or a missing resource. The message is one line that names the cause."""


def require(extra: str, *modules: str) -> None:
    """Stop with the install line if an optional package is missing."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise TiclError(f'this needs {module}: run pip install ".[{extra}]" in the ticl checkout')


@contextmanager
def clip_installed() -> Iterator[None]:
    """The same line for the packages that nearly everything but the default editor imports."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name in ("open_clip", "pytorch_fid", "timm", "torchvision"):
            require("clip", error.name)
        raise


@functools.cache
def note_once(text: str) -> None:
    logging.getLogger("ticl").warning("note: %s", text)


def describe(error: TiclError | OSError) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


# Only CUDA's allocator has an error type of its own. The CPU, MPS, cuBLAS, cuDNN and OpenCV say it in words.
_NO_MEMORY = re.compile(
    "out ?of ?memory|can't allocate memory|not enough memory|insufficient memory|alloc(ation)?_failed",
    re.IGNORECASE,
)


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(f"{type(error).__name__}: {error}"))


@contextmanager
def expecting(path: object, kind: str) -> Iterator[None]:
    """Around the parsing of a file. A damaged or foreign one can make a parser raise nearly anything."""
    try:
        yield
    except (TiclError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise
        raise TiclError(f"{path} is not a whole {kind}") from error


@contextmanager
def enough_memory(purpose: str) -> Iterator[None]:
    """Turns running out of memory, on any device, into one line."""
    try:
        yield
    except Exception as error:
        if isinstance(error, TiclError) or not is_out_of_memory(error):
            raise
        raise TiclError(
            f"not enough memory {purpose}; close other programs or choose another --device"
        ) from None
