"""From the files and folders that a user names to image files, or to files of another kind."""

import glob
import logging
import os
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ticl.errors import TiclError
from ticl.images.formats import READ, refusal_by_name

# Hidden names, and the bins, snapshots and thumbnail stores of NAS boxes, systems and photo managers.
NOT_THE_USERS = re.compile(
    r"\..*|@(eaDir|__thumb|Recycle|Recently-Snapshot|Transcode|tmp|sharebin)|[#~](recycle|snapshots?)"
    r"|\$RECYCLE\.BIN|RECYCLER|System Volume Information|lost\+found|__MACOSX"
    r"|Network Trash Folder|.*\.lrdata",
    re.IGNORECASE,
)
HIDDEN = "hidden, or the system's own"
_NAMES_SHOWN = 10


@dataclass
class Listing:
    suffixes: Collection[str]
    files: list[Path] = field(default_factory=list)
    left_out: dict[Path, str] = field(default_factory=dict)  # what may hold pictures, and why it is unread
    ignored: dict[Path, str] = field(default_factory=dict)  # what nobody would miss

    def add(self, file: Path) -> None:
        if file.suffix.lower() in self.suffixes:
            self.files.append(file)
        elif self.suffixes is READ and (reason := refusal_by_name(file)):
            self.left_out[file] = reason
        else:
            self.ignored[file] = "not an image name"


def find_images(paths: Iterable[str | Path]) -> list[Path]:
    """Each file once, with folders searched to any depth.

    A file named outright is listed whatever it is, even if missing, so that reading it says what is wrong.
    """
    found: dict[str, Path] = {}
    for path in expand_patterns(paths):
        for file in images_in(path) if path.is_dir() else [path]:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def expand_patterns(paths: Iterable[str | Path]) -> Iterator[Path]:
    """Windows shells leave *.jpg to the program."""
    for path in map(Path, paths):
        matches = [] if path.exists() else sorted(glob.glob(str(path)))  # noqa: PTH207 (may be absolute)
        yield from map(Path, matches or [str(path)])


def images_in(folder: Path) -> list[Path]:
    return files_in(folder, READ, "images")


def files_in(folder: Path, suffixes: Collection[str], kind: str) -> list[Path]:
    """Sorted. What had to be left out is named in a logged warning, one for each reason."""
    listing = list_folder(folder, suffixes)
    for reason in dict.fromkeys(listing.left_out.values()):
        names = [str(path) for path, why in listing.left_out.items() if why == reason]
        more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
        logging.getLogger(__name__).warning("skipped %s%s: %s", ", ".join(names[:_NAMES_SHOWN]), more, reason)
    if not listing.files:
        raise TiclError(f"{folder} holds no {kind}")
    return listing.files


def list_names(names: Iterable[str]) -> Listing:
    """For the members of an archive."""
    listing = Listing(READ)
    for path in sorted(map(Path, names)):
        if any(NOT_THE_USERS.fullmatch(part) for part in path.parts):
            listing.ignored[path] = HIDDEN
        else:
            listing.add(path)
    return listing


def list_folder(folder: Path, suffixes: Collection[str] = READ) -> Listing:
    """Each folder is entered once, under its own name rather than a link's, and no link leads upwards."""
    listing, waiting, seen = Listing(suffixes), deque([folder]), set(folder.resolve().parents)
    while waiting:
        parent = waiting.popleft()
        if parent.resolve() in seen:
            continue
        seen.add(parent.resolve())
        try:
            entries = sorted(os.scandir(parent), key=lambda entry: entry.name)
        except OSError as error:
            listing.left_out[parent] = f"a folder that cannot be read ({error.strerror})"
            continue
        for entry in entries:
            path = parent / entry.name
            if NOT_THE_USERS.fullmatch(entry.name):
                listing.ignored[path] = HIDDEN
            elif entry.is_dir(follow_symlinks=False):
                waiting.appendleft(path)
            elif entry.is_file(follow_symlinks=False) or os.path.isfile(path):  # noqa: PTH113 (never raises)
                listing.add(path)
            elif os.path.isdir(path):  # noqa: PTH112
                waiting.append(path)
            elif entry.is_symlink():
                listing.left_out[path] = "a broken link"
    listing.files.sort()
    return listing
