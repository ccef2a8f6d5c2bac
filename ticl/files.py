"""Where ticl keeps things, and how it writes them."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    return Path(os.environ.get("TICL_HOME") or platformdirs.user_cache_dir("ticl"))


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden name with the same suffix, and rename it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".ticl-{uuid.uuid4().hex}{path.suffix}")
    temporary.touch()
    usual_mode = temporary.stat().st_mode
    try:
        yield temporary
        temporary.chmod(usual_mode)  # safetensors makes its files readable by their owner alone
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")
