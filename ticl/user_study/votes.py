"""Votes as the form sends them and as tables hold them."""

import functools
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from ticl.errors import TiclError
from ticl.files import check_version
from ticl.tables import parse_number, read_table
from ticl.tables.cells import fold
from ticl.user_study.study import SCALE, SIDES, VERSION, Pair, Stimulus

_RATER = ["rater_id", "participant", "participant_id", "worker_id", "prolific_pid", "subject", "observer"]
_REQUIRED = {
    "rater": _RATER,
    "stimulus": ["stimulus_id", "input.stimulus", "image", "file", "video", "item"],
    "score": ["answer.score", "rating", "vote", "answer.choice", "choice", "answer", "response"],
}
_OPTIONAL = {
    "method": ["method_a", "system", "model"],
    "method_b": [],
    "group": ["target"],
    "scene": ["content", "item"],
    "assignment_status": ["status"],
}
# What MTurk, Prolific and Qualtrics call a response that is not to be used.
_VOID = ("rejected", "returned", "timed-out", "spam", "survey preview", "survey test")
_WORDS = {word.lower(): score for score, word in enumerate(SCALE, 1)}

Spellings = dict[str, dict[str, str]]  # column → folded name → the spelling used for it in all tables


class Vote(NamedTuple):
    rater: str
    stimulus: Stimulus | str  # described by a table, or a blind id
    score: float
    milliseconds: int | None = None  # spent looking
    at: int = 0  # milliseconds since 1970 on the rater's clock; of two votes, the later is a correction


def parse_response(response: Any, origin: object) -> tuple[str, list[Vote]]:
    """The study's id and the votes, from a downloaded response file or a request to the server."""
    check_version(response.get("version") if isinstance(response, dict) else None, VERSION, origin)
    try:
        study, rater = response["study"], parse_rater(response["rater"])
        votes = [
            Vote(rater, v["stimulus"], v["score"], v["milliseconds"], v["at"]) for v in response["votes"]
        ]
        if isinstance(study, str) and all(map(_is_valid, votes)):
            return study, votes
    except (KeyError, TypeError, TiclError):
        pass
    raise TiclError(f"{origin} is not a whole response from a study's form")


def parse_rater(rater: object) -> str:
    if not (isinstance(rater, str) and 0 < len(rater) <= 100 and rater.isprintable()):
        raise TiclError("a rater's name is 1 to 100 printable characters")
    return rater


def _is_valid(vote: Vote) -> bool:
    counts = all(type(number) is int and 0 <= number < 2**53 for number in vote[2:])
    return counts and isinstance(vote.stimulus, str) and 1 <= vote.score <= len(SCALE)


def table_votes(path: Path, spellings: Spellings, notes: list[str], of_pairs: bool) -> list[Vote]:
    """One vote per row. Rows without a score are noted, since a survey sheet may be partly filled."""
    table = read_table(path, _REQUIRED, _OPTIONAL)
    names_pairs = {"method", "method_b"} <= table.columns.keys()
    score_of = functools.cache(_parse_side if of_pairs or names_pairs else _parse_score)
    columns = ("rater", "stimulus", "method", "group", "scene", *["method_b"] * names_pairs)
    names: dict[str, list[str]] = {column: [] for column in columns}
    present = [(column, texts) for column, texts in names.items() if column in table.columns]
    scores, lines, skipped = [], [], defaultdict(list)
    for row in table:
        if row["assignment_status"].lower() in _VOID:
            skipped[f"marked {row['assignment_status']}"].append(row.line)
            continue
        if (score := row.parse("score", score_of)) is None:
            skipped["without a score"].append(row.line)
            continue
        scores.append(score)
        lines.append(row.line)
        for column, texts in present:
            texts.append(row[column])
    notes += (f"{path}: skipped {len(at)} row(s) {why}, from line {at[0]}" for why, at in skipped.items())
    for column, texts in present:
        if "" in texts and (column in _REQUIRED or (column != "group" and any(texts))):
            raise TiclError(f"{path}, line {lines[texts.index('')]}: a score without a {column}")
    raters, *described = (
        _respelled(texts, spellings.setdefault(column.removesuffix("_b"), {}))
        if texts
        else [""] * len(scores)
        for column, texts in names.items()
    )
    return list(
        map(Vote, raters, map(functools.cache(Pair if names_pairs else Stimulus), *described), scores)
    )


def _respelled(texts: list[str], known: dict[str, str]) -> list[str]:
    """Names typed as R01, r01 and "r01." are one name, spelled the commonest way."""
    usual = {text: known.setdefault(fold(text).rstrip("."), text) for text, _ in Counter(texts).most_common()}
    return [usual[text] for text in texts]


def _parse_side(text: str) -> float:
    """A or B, or their numbers."""
    for score, side in enumerate(SIDES, 1):
        if text.upper().rstrip(".") in (side, str(score)):
            return score
    raise TiclError(f"{text!r} is neither A nor B")


def _parse_score(text: str) -> float:
    """4, Good or "4 - Good", as survey platforms export it."""
    labelled = re.fullmatch(r"(\d?)\W*([a-z]+)\W*", fold(text))
    if labelled and labelled[2] in _WORDS and labelled[1] in ("", str(_WORDS[labelled[2]])):
        return _WORDS[labelled[2]]
    return parse_number(text, 1, len(SCALE))
