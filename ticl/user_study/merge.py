"""Votes from every kind of file, as one set with each vote once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ticl.errors import TiclError
from ticl.user_study.store import stored_votes
from ticl.user_study.study import Key, Stimulus, database_path, is_study, key_path, read_document, read_key
from ticl.user_study.votes import Spellings, Vote, parse_response, table_votes

_SUFFIXES = (".csv", ".tsv", ".json", ".sqlite", ".db")


@dataclass(frozen=True)
class Merged:
    votes: list[Vote]  # on edits, each with its `Stimulus`
    checks: list[Vote]  # on attention checks, by blind id
    duplicates: int
    key: Key | None
    files: list[Path]  # everything that was read
    notes: list[str]


def merge(paths: Sequence[Path], key_file: Path | None = None) -> Merged:
    """`paths` are study folders, or databases, response files and vote tables, or folders of those."""
    files, keys = _expand(paths)
    if not key_file and len({path.resolve() for path in keys}) > 1:
        raise TiclError(f"{keys[0]} and {keys[-1]} are different studies; collect one at a time")
    key_file = key_file or next(iter(keys), None)
    key = read_key(key_file) if key_file else None
    notes: list[str] = []
    spellings: Spellings = {}
    kept: dict[tuple[str, Stimulus | str], Vote] = {}
    total, conflicts = 0, []
    for file in files:
        for vote in _decoded(_read(file, key, spellings, notes), key, file):
            total += 1
            earlier = kept.setdefault(vote[:2], vote)
            if vote.at > earlier.at:
                kept[vote[:2]] = vote
            elif vote.at == earlier.at and vote.score != earlier.score:
                conflicts.append(f"{file}, {vote.rater} on {getattr(vote.stimulus, 'name', vote.stimulus)}")
    if conflicts:
        notes.append(f"ignored {len(conflicts)} repeated vote(s) with another score, first in {conflicts[0]}")
    votes = [vote for vote in kept.values() if isinstance(vote.stimulus, Stimulus)]
    if not votes:
        raise TiclError(
            f"no votes yet in {', '.join(map(str, paths))}" + "".join(f"; {n}" for n in notes[:1])
        )
    checks = [vote for vote in kept.values() if isinstance(vote.stimulus, str)]
    return Merged(votes, checks, total - len(kept), key, files + ([key_file] if key_file else []), notes)


def _expand(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The files of votes, and the keys that they point to."""
    files: list[Path] = []
    keys: list[Path] = []
    for path in paths:
        if is_study(path):
            keys.append(key_path(path))
            files += filter(Path.exists, [database_path(path)])
        elif path.is_dir():
            inside = [file for file in sorted(path.rglob("[!.]*")) if file.suffix.lower() in _SUFFIXES]
            if not inside:
                raise TiclError(f"{path} holds no response files or vote tables")
            files += [file for file in inside if not (file.name == "study.json" and is_study(file.parent))]
        else:
            path.stat()
            files.append(path)
    keys += [file for file in files if file.name.endswith(".key.json")]
    databases = [file for file in files if file.name.endswith(".votes.sqlite")]
    beside = [key_path(file.with_name(file.name.removesuffix(".votes.sqlite"))) for file in databases]
    return [file for file in files if file not in keys], keys or list(filter(Path.exists, beside))


def _read(file: Path, key: Key | None, spellings: Spellings, notes: list[str]) -> Iterable[Vote]:
    if file.suffix.lower() == ".json":
        study, votes = parse_response(read_document(file), file)
    elif file.suffix.lower() in (".sqlite", ".db"):
        study, votes = stored_votes(file)
    else:
        return table_votes(file, spellings, notes)
    if key is None:
        raise TiclError(f"{file} holds blind votes; add the study's folder to the command, or give --key")
    if study != key.study:
        raise TiclError(f"{file} belongs to study {study!r}, and the key to {key.study!r}")
    return votes


def _decoded(votes: Iterable[Vote], key: Key | None, file: Path) -> Iterator[Vote]:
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
