"""How ticl writes files, fingerprints them and checks their format versions.

A command checks its outputs with `OverwriteRule` before the costly part, then writes each through
`atomic_path` with the same `force`. Caches, which belong to ticl alone, are written with `force=True`.
"""

import errno
import functools
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

from ticl.errors import TiclError
from ticl.options import as_bool

_NO_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]


def cache_dir() -> Path:
    return Path(os.environ.get("TICL_HOME") or platformdirs.user_cache_dir("ticl"))


class OverwriteRule:
    """An existing file is replaced only with `force`, and an input never, under any name or link."""

    def __init__(self, force: bool, inputs: Iterable[str | os.PathLike[str] | None] = ()) -> None:
        self._force = as_bool("force", force)
        # os.path.exists, unlike Path's, answers for a name that is too long.
        self._inputs = {_identity(Path(path)) for path in inputs if path and os.path.exists(path)}  # noqa: PTH110

    def check(
        self, *outputs: Path | None, reason: str = "already exists", suffixes: Sequence[str] = ()
    ) -> None:
        for path in filter(None, outputs):
            if suffixes and path.suffix.lower() not in suffixes:
                raise TiclError(f"{path} must end in {' or '.join(suffixes)}")
            try:
                self._check(path, reason)
            except OSError as error:
                raise TiclError(f"cannot write {path}: {error.strerror}") from error

    def _check(self, path: Path, reason: str) -> None:
        real = Path(os.path.realpath(path))  # new/../photo.jpg exists as soon as its folder is made
        if real.is_dir():
            raise TiclError(f"{path} is a folder")
        if real.exists() and _identity(real) in self._inputs:
            raise TiclError(f"{path} is an input, and inputs are never overwritten; choose another name")
        if (real.exists() or path.is_symlink()) and not self._force:
            raise _refusal(path, reason)
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise TiclError(f"{folder} is not a folder that can be written to")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _refusal(path: Path, reason: str) -> TiclError:
    return TiclError(f"{path} {reason}; add --force to replace it, or choose another name")


@contextmanager
def atomic_path(path: Path, *, force: bool = False) -> Iterator[Path]:
    """Yield an empty file to fill. It becomes `path` if the block succeeds, and vanishes otherwise.

    Without `force`, a file that has the name by then is left alone, and `TiclError` is raised.
    """
    try:
        with scratch_folder(path.parent) as scratch:
            temporary = scratch / path.name
            temporary.touch()
            usual_mode = temporary.stat().st_mode
            yield temporary
            with suppress(PermissionError):  # memory cards and some shares have no modes
                temporary.chmod(usual_mode)  # safetensors makes its files readable by their owner alone
            if as_bool("force", force):
                temporary.replace(path)
            else:
                _move_unless_taken(temporary, path)
    except Exception as error:
        # Each encoder has its own exception class, but all quote the system's words.
        cause = next((words for words in _NO_ROOM if words in str(error)), None)
        if isinstance(error, OSError) and ".ticl-" in str(error.filename):
            cause = error.strerror
        if cause is None:
            raise
        raise TiclError(f"could not write {path}: {cause}") from error


def _move_unless_taken(temporary: Path, path: Path) -> None:
    try:
        try:
            path.hardlink_to(temporary)  # unlike a rename, this fails if the name is taken
        except OSError:  # or if the disk is FAT or exFAT, which have no links
            path.touch(exist_ok=False)
            temporary.replace(path)
    except FileExistsError:
        raise _refusal(path, "already exists") from None


def write_text(path: Path, text: str, *, force: bool = False) -> None:
    with atomic_path(path, force=force) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder in `parent` for unfinished files, which goes when the block ends.

    A lock beside it is held meanwhile. The system frees the locks of a killed process, which is how the
    next run tells what was abandoned from what another run is still writing.
    """
    from filelock import FileLock

    parent.mkdir(parents=True, exist_ok=True)
    _clear_abandoned(parent.absolute())
    scratch = parent / f".ticl-{uuid.uuid4().hex}"
    lock = scratch.with_suffix(".lock")
    try:
        with FileLock(lock):
            try:
                scratch.mkdir()
                yield scratch
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    finally:
        with suppress(OSError):
            lock.unlink()


@functools.cache  # once a run: the folder may hold a million results
def _clear_abandoned(parent: Path) -> None:
    from filelock import FileLock

    for lock in parent.glob(f".ticl-{'[0-9a-f]' * 32}.lock"):
        with suppress(OSError):  # in use, or another user's
            with FileLock(lock, blocking=False):
                shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
            lock.unlink()


def file_stamp(file: Path | str) -> str:
    """Changes when the file is edited."""
    status = Path(file).stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def file_sha256(path: Path) -> str:
    """Read once per process, unless the file changes: weights run to gigabytes."""
    return _sha256(path.absolute(), _identity(path), file_stamp(path))


@functools.lru_cache(maxsize=256)
def _sha256(path: Path, *state: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_key(path: Path) -> str:
    """Changes when a file does, or anything in a folder. A folder's files count by size and time."""
    if not path.is_dir():
        return file_sha256(path)
    files = {file.relative_to(path).as_posix(): file.stat() for file in path.rglob("*") if file.is_file()}
    return short_hash({name: (status.st_size, status.st_mtime_ns) for name, status in files.items()})


def short_hash(value: Any) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def check_version(found: object, supported: int, origin: object) -> None:
    """Refuse a stored format that is newer than the one this code writes. Headers hold it as text."""
    if not (text := str(found)).isdecimal():
        raise TiclError(f"{origin} has no valid format version, so ticl did not write it")
    if int(text) > supported:
        raise TiclError(f"{origin} has format version {text}: update ticl, which reads {supported}")
