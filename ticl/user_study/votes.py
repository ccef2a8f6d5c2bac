"""Votes as the form sends them and as tables hold them."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ticl.errors import TiclError
from ticl.tables import parse_number, read_table
from ticl.tables.cells import fold
from ticl.user_study.study import SCALE, Stimulus, check_version

_REQUIRED = {
    "rater": [
        "rater_id",
        "participant",
        "participant_id",
        "worker_id",
        "prolific_pid",
        "subject",
        "observer",
    ],
    "stimulus": ["stimulus_id", "input.stimulus", "image", "file", "video", "item"],
    "score": ["answer.score", "rating", "vote", "answer", "response"],
}
_OPTIONAL = {"method": ["system", "model"], "group": ["target"], "scene": ["content", "item"]}
_WORDS = {word.lower(): score for score, word in enumerate(SCALE, 1)}


class Vote(NamedTuple):
    rater: str
    stimulus: Stimulus | str  # described by a table, or a blind id
    score: float
    milliseconds: int | None = None  # spent looking
    at: int = 0  # milliseconds since 1970 on the rater's clock; of two votes, the later is a correction


def parse_response(response: Any, origin: object) -> tuple[str, list[Vote]]:
    """The study's id and the votes, from a downloaded response file or a request to the server."""
    check_version(response.get("version") if isinstance(response, dict) else None, origin)
    try:
        study, rater = response["study"], parse_rater(response["rater"])
        votes = [
            Vote(rater, v["stimulus"], v["score"], v["milliseconds"], v["at"]) for v in response["votes"]
        ]
        if isinstance(study, str) and all(map(_is_sound, votes)):
            return study, votes
    except (KeyError, TypeError, TiclError):
        pass
    raise TiclError(f"{origin} is not a whole response from a study's form")


def parse_rater(rater: object) -> str:
    if not (isinstance(rater, str) and 0 < len(rater) <= 100 and rater.isprintable()):
        raise TiclError("a rater's name is 1 to 100 printable characters")
    return rater


def _is_sound(vote: Vote) -> bool:
    counts = all(type(number) is int and 0 <= number < 2**53 for number in vote[2:])
    return counts and isinstance(vote.stimulus, str) and 1 <= vote.score <= len(SCALE)


def table_votes(path: Path, notes: list[str]) -> Iterator[Vote]:
    """One vote per row. Rows without a score are noted, since a survey sheet may be partly filled."""
    stimulus, score_of = functools.cache(Stimulus), functools.cache(_parse_score)
    table, unscored = read_table(path, _REQUIRED, _OPTIONAL), []
    for row in table:
        score, rater, name = row.parse("score", score_of), row["rater"], row["stimulus"]
        if score is None:
            unscored.append(row.line)
        elif not (rater and name):
            raise row.error(f"a score without a {'stimulus' if rater else 'rater'}")
        elif "method" in table.columns and not row["method"]:
            raise row.error("a score without a method")
        else:
            yield Vote(rater, stimulus(name, row["method"], row["group"], row["scene"]), score)
    if unscored:
        notes.append(f"{path}: skipped {len(unscored)} row(s) without a score, from line {unscored[0]}")


def _parse_score(text: str) -> float:
    """4, Good or "4 - Good", as survey platforms export it."""
    labelled = re.fullmatch(r"(\d?)\W*([a-z]+)\W*", fold(text))
    if labelled and labelled[2] in _WORDS and labelled[1] in ("", str(_WORDS[labelled[2]])):
        return _WORDS[labelled[2]]
    return parse_number(text, 1, len(SCALE))
