"""What all commands share: consoles, progress bars and one-line errors."""

import atexit
import gc
import io
import signal
import sys
import warnings

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from ticl.errors import TiclError, clip_installed, describe, enough_memory

# File and method names are users' text, so rich must not read markup in them.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def note(*lines: str) -> None:
    for line in lines:
        err.print(f"note: {line}")


def new_app(help: str | None = None, name: str | None = None) -> typer.Typer:
    """With a `name`, its commands go under that word."""
    return typer.Typer(
        name=name,
        help=help,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def progress_bar() -> Progress:
    """Only in a terminal. It shares `out` if that is one, so that printed lines land above the bar."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=out if out.is_terminal else err,
        transient=True,
        disable=not err.is_terminal,
        redirect_stdout=out.is_terminal,
    )


def run(app: typer.Typer) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # arrows and accents in an ASCII locale
    # Importing torch makes a million objects that never die. Scanning them, then and at exit, takes seconds.
    gc.set_threshold(50_000, 50)
    atexit.register(gc.freeze)
    # By default SIGTERM ends Python without running `finally`, which would leave unfinished files.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    warnings.formatwarning = lambda message, *_, **__: f"note: {message}\n"  # without file and source line
    try:
        with enough_memory("for this command"), clip_installed():
            app()
    except (TiclError, OSError) as error:
        err.print(f"error: {describe(error)}")
        sys.exit(1)
