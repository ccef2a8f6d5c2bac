"""The `ticl` command."""

import importlib
import sys

from ticl.cli.app import new_app, run

# Command to module. Each module has an `app` with its commands, and imports heavy packages inside them.
_MODULES = {
    "edit": "edit",
    "app": "live_editor",
    "estimate": "estimate",
    "index": "retrieval",
    "search": "retrieval",
    "recall": "retrieval",
    "dataset": "dataset",
    "train": "train",
    "evaluate": "evaluate",
    "scenes": "scenes",
    "cliptime": "cliptime",
    "timespot": "timespot",
    "judge": "judge",
    "fid": "fid",
    "job": "job",
    "study": "study",
    "models": "models",
    "rebuild": "rebuild",
    "bench": "bench",
    "doctor": "doctor",
}


def main() -> None:
    app = new_app("Change the time of day in pictures, estimate it, and evaluate both.")
    app.callback()(lambda: None)  # keeps a lone command a subcommand
    chosen = [_MODULES[word] for word in sys.argv[1:2] if word in _MODULES]
    for module in chosen or dict.fromkeys(_MODULES.values()):
        app.add_typer(importlib.import_module(f"ticl.cli.{module}").app)
    run(app)
