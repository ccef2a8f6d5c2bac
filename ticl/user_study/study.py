"""What a study stores: the public form, and the key that says what each picture is."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ticl.errors import TiclError, expecting
from ticl.files import check_version
from ticl.tables.read import read_json

VERSION = 2  # the newest that is read
TASK_VERSIONS = {"rating": 1, "choice": 2}  # ratings stay readable by the versions that know no other task
SCALE = ("Bad", "Poor", "Fair", "Good", "Excellent")
SIDES = ("A", "B")  # the answers to a choice, stored as the scores 1 and 2
FORM_FILE = "study.json"


@dataclass(frozen=True)
class Stimulus:
    """One edit. A `group` is a column of the results, such as lhq/night, and a scene is a source picture."""

    name: str
    method: str = ""
    group: str = ""
    scene: str = ""


@dataclass(frozen=True)
class Pair(Stimulus):
    """Two edits of one scene to choose between: that of `method` is shown as A, and that of `rival` as B."""

    rival: str = ""


@dataclass(frozen=True)
class StudyKey:
    study: str
    stimuli: dict[str, Stimulus]  # by blind id
    checks: dict[str, int]  # the score that each attention check asks for
    practice: list[str]
    trials: int  # in the shortest list, without practice and checks
    code: str | None

    @property
    def has_pairs(self) -> bool:
        return isinstance(next(iter(self.stimuli.values()), None), Pair)

    def completion_code(self, rater: str) -> str:
        """answers.js computes the same. The letter keeps it text in a spreadsheet."""
        return self.code or f"C{zlib.crc32(f'{self.study}/{rater}'.encode()):08X}"


def key_path(folder: Path) -> Path:
    return _beside(folder, ".key.json")


def database_path(folder: Path) -> Path:
    return _beside(folder, ".votes.sqlite")


def _beside(folder: Path, suffix: str) -> Path:
    named = folder.resolve() if folder.name in ("", "..") else folder
    return named.with_name(named.name + suffix)


def is_study(folder: Path) -> bool:
    return (folder / FORM_FILE).is_file() and (folder / "index.html").is_file()


def check_private(path: Path, what: str, study: Path | None = None) -> None:
    """Refuse a place inside `study`, which may not exist yet, or inside any exported study."""
    real = path.resolve()
    for folder in (real, *real.parents):
        if is_study(folder) or (study and folder == study.resolve()):
            raise TiclError(f"{what} cannot go inside {folder}, which raters get")


def read_document(path: Path) -> dict[str, Any]:
    """A form, key or response file."""
    document = read_json(path)
    check_version(document.get("version") if isinstance(document, dict) else None, VERSION, path)
    return document


def read_key(path: Path) -> StudyKey:
    if not path.exists():
        raise TiclError(f"the study's key is not at {path}; give it with --key")
    document = read_document(path)
    with expecting(path, "key of a study"):
        stimuli = {
            blind: (Pair if "rival" in fields else Stimulus)(**fields)
            for blind, fields in document["stimuli"].items()
        }
        rest = {name: document[name] for name in ("study", "checks", "practice", "trials", "code")}
    return StudyKey(stimuli=stimuli, **rest)
