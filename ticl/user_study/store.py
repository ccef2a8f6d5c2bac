"""The server's SQLite file. Votes are only ever added, so a correction never destroys the first vote."""

import sqlite3
import threading
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from ticl.errors import TiclError
from ticl.files import check_version
from ticl.user_study.votes import Vote

VERSION = 1
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE study (id TEXT NOT NULL);
    CREATE TABLE raters (rater TEXT PRIMARY KEY, list INTEGER NOT NULL);
    CREATE TABLE votes (
        rater TEXT, stimulus TEXT, score INTEGER, milliseconds INTEGER, at INTEGER,
        PRIMARY KEY (rater, stimulus, at)
    );
    PRAGMA user_version = {VERSION};
"""


class VoteStore:
    def __init__(self, path: Path, study: str) -> None:
        self._lock = threading.Lock()
        try:
            self._database = sqlite3.connect(path, timeout=30, check_same_thread=False)
            if not self._database.execute("SELECT 1 FROM sqlite_master").fetchone():
                with self._database:
                    self._database.executescript(_SCHEMA)
                    self._database.execute("INSERT INTO study VALUES (?)", (study,))
            if _study_of(self._database, path) != study:
                raise TiclError(f"{path} holds the votes of another study; choose a new file with --votes")
        except sqlite3.Error as error:
            raise TiclError(f"cannot keep votes in {path}: {error}") from error

    def join(self, rater: str, lists: int) -> int:
        """The rater's list, from 0. Newcomers get the lists in turn."""
        enrol = "INSERT OR IGNORE INTO raters SELECT ?, count(*) % ? FROM raters"
        with self._lock, self._database as database:
            database.execute(enrol, (rater, lists))
            return database.execute("SELECT list FROM raters WHERE rater = ?", (rater,)).fetchone()[0]

    def add(self, votes: Iterable[Vote]) -> None:
        with self._lock, self._database as database:
            database.executemany("INSERT OR IGNORE INTO votes VALUES (?, ?, ?, ?, ?)", votes)

    def close(self) -> None:
        with self._lock:
            self._database.close()


def stored_votes(path: Path) -> tuple[str, list[Vote]]:
    """The study's id and its votes. Safe while the server runs."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True, timeout=30)) as database:
            return _study_of(database, path), list(map(Vote._make, database.execute("SELECT * FROM votes")))
    except sqlite3.Error as error:
        raise TiclError(f"cannot read votes from {path}: {error}") from error


def _study_of(database: sqlite3.Connection, path: Path) -> str:
    check_version(database.execute("PRAGMA user_version").fetchone()[0] or None, VERSION, path)
    return database.execute("SELECT id FROM study").fetchone()[0]
