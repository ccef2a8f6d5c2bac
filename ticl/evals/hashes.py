"""Fingerprints of files and settings."""

import hashlib
import json
from pathlib import Path
from typing import Any

_KNOWN: dict[tuple[Path, int, int], str] = {}


def file_sha256(path: Path) -> str:
    """Read once per process, unless the file changes: several methods share gigabytes of weights."""
    status = path.stat()
    key = path.resolve(), status.st_size, status.st_ctime_ns
    if key not in _KNOWN:
        with path.open("rb") as file:
            _KNOWN[key] = hashlib.file_digest(file, "sha256").hexdigest()
    return _KNOWN[key]


def short_hash(value: Any) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
