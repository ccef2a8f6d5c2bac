"""Saving the look of a run, for `--look` to use again."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ticl.editing.relight.settings import RelightSettings
from ticl.editing.settings import EditSettings
from ticl.errors import TiclError
from ticl.files import OverwriteRule, write_text
from ticl.generators.relight.style import read_style


def save_look(
    path: Path, settings: EditSettings, load_editor: Callable, guard: OverwriteRule, *, force: bool
) -> None:
    """A file that holds this look already is left as it is, with any comments added to it."""
    assert isinstance(settings, RelightSettings)
    # Only the colours of another photograph need the networks.
    style = load_editor(settings).style if settings.like else settings.style()
    with suppress(TiclError):
        if path.is_file() and read_style(str(path)) == style:
            return
    guard.check(path, reason="holds something other than this look")
    write_text(path, style.to_toml(), force=force)
