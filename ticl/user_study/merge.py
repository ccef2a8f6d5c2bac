"""Votes from every kind of file, as one set with each vote once."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ticl.errors import TiclError
from ticl.images.find import HIDDEN, list_folder
from ticl.user_study.store import stored_votes
from ticl.user_study.study import (
    FORM_FILE,
    SIDES,
    Pair,
    Stimulus,
    StudyKey,
    database_path,
    is_study,
    key_path,
    read_document,
    read_key,
)
from ticl.user_study.votes import Spellings, Vote, parse_response, table_votes

_SUFFIXES = (".csv", ".tsv", ".json", ".sqlite", ".db")
_PAGES_AND_PICTURES = (".html", ".jpg", ".png")


@dataclass(frozen=True, kw_only=True)
class MergedVotes:
    task: str  # rating or choice
    votes: list[Vote]  # on edits, each with its `Stimulus`
    checks: list[Vote]  # on attention checks, by blind id
    corrections: int
    duplicates: int
    key: StudyKey | None
    files: list[Path]  # everything that was read
    notes: list[str]


def merge(paths: Sequence[Path], key_file: Path | None = None) -> MergedVotes:
    """`paths` are study folders, or databases, response files and vote tables, or folders of those."""
    notes: list[str] = []
    files, strays, keys = _expand(paths, notes)
    if not key_file and len({path.resolve() for path in keys}) > 1:
        raise TiclError(f"{keys[0]} and {keys[-1]} are different studies; collect one at a time")
    key_file = key_file or next(iter(keys), None)
    key = read_key(key_file) if key_file else None
    spellings: Spellings = {}
    arrived = [
        (vote, file) for file in files for vote in _decoded(_read(file, key, spellings, notes), key, file)
    ]
    for file in strays:
        remarks: list[str] = []
        try:
            found = [(vote, file) for vote in _decoded(_read(file, key, spellings, remarks), key, file)]
        except TiclError as error:
            notes.append(f"{file} is in the folder that raters get, and was not read: {error}")
            continue
        if found:  # survey.csv has none until it is filled in
            arrived += found
            notes += [*remarks, f"read {file}; move it before handing out its folder again"]

    kept, corrections = _latest(arrived, notes)
    votes = [vote for vote in kept if isinstance(vote.stimulus, Stimulus)]
    if not votes:
        raise TiclError("; ".join([f"no votes yet in {', '.join(map(str, paths))}", *notes[:1]]))
    pairs = [vote.stimulus for vote in votes if isinstance(vote.stimulus, Pair)]
    if 0 < len(pairs) < len(votes):
        raise TiclError("some votes are ratings and some are choices between two edits; collect them apart")
    if alike := [pair for pair in pairs if pair.method == pair.rival]:
        raise TiclError(f"stimulus {alike[0].name!r} needs two different methods to choose between")
    return MergedVotes(
        task="choice" if pairs else "rating",
        votes=votes,
        checks=[vote for vote in kept if isinstance(vote.stimulus, str)],
        corrections=corrections,
        duplicates=len(arrived) - len(kept) - corrections,
        key=key,
        files=[*files, *strays, *filter(None, [key_file])],
        notes=notes,
    )


def _latest(arrived: list[tuple[Vote, Path]], notes: list[str]) -> tuple[list[Vote], int]:
    """One vote per rater and stimulus, and how many times raters changed theirs."""
    kept: dict[tuple[str, Stimulus | str], Vote] = {}
    corrections, conflicts = 0, []
    for vote, file in sorted(arrived, key=lambda pair: pair[0].at or math.inf):  # tables' votes have no time
        earlier = kept.setdefault(vote[:2], vote)
        if vote.at > earlier.at:
            corrections += vote.score != earlier.score
            # Forms from ticl 0.1 time only the last look, which is brief on the way back through the list.
            kept[vote[:2]] = vote._replace(
                milliseconds=max(vote.milliseconds or 0, earlier.milliseconds or 0)
            )
        elif vote.score != earlier.score:
            conflicts.append(f"{file}, {vote.rater} on {getattr(vote.stimulus, 'name', vote.stimulus)}")
    if conflicts:
        notes.append(f"ignored {len(conflicts)} repeated vote(s) with another score, first in {conflicts[0]}")
    return list(kept.values()), corrections


def _expand(paths: Sequence[Path], notes: list[str]) -> tuple[list[Path], list[Path], list[Path]]:
    """Files of votes, files inside a study's folder that may hold votes, and the keys that they point to."""
    named: list[Path] = []
    strays: list[Path] = []
    keys: list[Path] = []
    for path in paths:
        if not path.is_dir():
            path.stat()
            named.append(path)
            continue
        listing = list_folder(path, _SUFFIXES)
        readable = listing.files
        studies = [file.parent for file in readable if file.name == FORM_FILE and is_study(file.parent)]
        notes += (f"skipped {other}: {why}" for other, why in listing.left_out.items())
        unread = (file for file, why in sorted(listing.ignored.items()) if why != HIDDEN)
        if others := [file for file in unread if file.suffix.lower() not in _PAGES_AND_PICTURES]:
            listed = ", ".join(map(str, others[:5])) + ", …" * (len(others) > 5)
            notes.append(f"not read, as votes come in {', '.join(_SUFFIXES)} files: {listed}")
        if not readable:
            raise TiclError(f"{path} holds no response files or vote tables ({', '.join(_SUFFIXES)})")
        for file in readable:
            if not any(map(file.is_relative_to, studies)):
                named.append(file)
            elif file.name != FORM_FILE:
                strays.append(file)
        if path in studies:
            keys.append(key_path(path))
            named += filter(Path.exists, [database_path(path)])
    keys += [file for file in named if file.name.endswith(".key.json")]
    databases = [file for file in named if file.name.endswith(".votes.sqlite")]
    beside = [key_path(file.with_name(file.name.removesuffix(".votes.sqlite"))) for file in databases]
    files = {file.resolve(): file for file in named if file not in keys}
    strays = [file for file in strays if file.resolve() not in files]
    return list(files.values()), strays, keys or list(filter(Path.exists, beside))


def _read(file: Path, key: StudyKey | None, spellings: Spellings, notes: list[str]) -> Iterable[Vote]:
    if file.suffix.lower() == ".json":
        study, votes = parse_response(read_document(file), file)
    elif file.suffix.lower() in (".sqlite", ".db"):
        study, votes = stored_votes(file)
    else:
        return table_votes(file, spellings, notes, of_pairs=bool(key and key.has_pairs))
    if key is None:
        raise TiclError(f"{file} holds blind votes; add the study's folder to the command, or give --key")
    if study != key.study:
        raise TiclError(f"{file} belongs to study {study!r}, and the key to {key.study!r}")
    if key.has_pairs and any(vote.score > len(SIDES) for vote in votes):
        raise TiclError(f"{file} has an answer that is neither A nor B")
    return votes


def _decoded(votes: Iterable[Vote], key: StudyKey | None, file: Path) -> Iterator[Vote]:
    """Without practice votes, and with blind ids replaced by what they stand for."""
    if key is None:
        yield from votes
        return
    known = {stimulus.name: stimulus for stimulus in key.stimuli.values()} | key.stimuli
    for vote in votes:
        name = vote.stimulus if isinstance(vote.stimulus, str) else vote.stimulus.name
        if name in known or name in key.checks:
            yield Vote(vote.rater, known.get(name, name), *vote[2:])
        elif name not in key.practice:
            raise TiclError(f"{file}: the study has no stimulus {name!r}")
