"""TimeSpot's records, from JSON, JSON lines or a table."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ticl.errors import TiclError
from ticl.evals.timespot.fields import CONFIDENCES, FIELDS, Values, read_values
from ticl.files import OverwriteRule, check_version, write_text
from ticl.tables import read_table, read_text
from ticl.tables.cells import fold

VERSION = 1
SUFFIXES = (".json", ".jsonl", ".csv", ".tsv")
_OTHER_COLUMNS = {"raw_model_answer": ("answer", "response"), "group": ()}


@dataclass(frozen=True)
class PhotoRecord:
    image: str
    content: Mapping[str, Any]
    origin: str  # for messages

    @property
    def is_answered(self) -> bool:
        return "raw_model_answer" in self.content

    def truth(self, notes: list[str]) -> Values:
        """A label that cannot be read is noted, and its field is not scored for this photo."""
        given = self.content.get("ground_truth", self.content)
        values, unread = read_values(given if isinstance(given, dict | str) else {})
        notes += (f"{self.origin}: left out the label {name} {text!r}" for name, text in unread.items())
        return {field: value for field, value in values.items() if field in FIELDS}

    def answer(self) -> Values:
        """`raw_model_answer` if there is one, and otherwise the record's own fields."""
        given = self.content.get("raw_model_answer", self.content)
        stated = {name: self.content[name] for name in CONFIDENCES if name in self.content}
        return read_values(given if isinstance(given, dict | str) else {})[0] | read_values(stated)[0]


def read_records(path: Path) -> list[PhotoRecord]:
    records: dict[str, PhotoRecord] = {}
    for where, content in _from_json(path) if path.suffix.lower() in SUFFIXES[:2] else _from_table(path):
        origin = f"{path}, {where}"
        if not (isinstance(content, dict) and isinstance(image := content.get("image_file"), str) and image):
            raise TiclError(f"{origin} has no image_file")
        check_version(content.get("ticl_format", VERSION), VERSION, origin)
        if records.setdefault(image, PhotoRecord(image, content, origin)).content != content:
            raise TiclError(f"{origin}: {image!r} is listed again, differently")
    if not records:
        raise TiclError(f"{path} holds no records")
    return list(records.values())


def _from_json(path: Path) -> Iterator[tuple[str, object]]:
    """One list, or one record after another, as in JSON lines."""
    text, decoder, position, count = read_text(path), json.JSONDecoder(), 0, 0
    while True:
        while text[position : position + 1].isspace():
            position += 1
        if position == len(text):
            return
        try:
            value, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise TiclError(f"{path} is not valid JSON: {error}") from None
        for content in value if isinstance(value, list) else [value]:
            count += 1
            yield f"record {count}", content


def _from_table(path: Path) -> Iterator[tuple[str, object]]:
    optional = FIELDS | _OTHER_COLUMNS | dict.fromkeys(CONFIDENCES, ())
    table = read_table(path, {"image_file": ["image", "file", "filename"]}, optional)
    for row in table:
        yield f"line {row.line}", {name: row[name] for name in table.columns}


def pair_up(
    truths: Sequence[PhotoRecord], answers: Sequence[PhotoRecord]
) -> tuple[dict[str, PhotoRecord], list[str]]:
    """Answers by the true record's image, and the images of the answers that have no truth.

    One name may be the end of the other, as a.jpg is of images/a.jpg, if that fits one record only.
    """
    exact = {record.image for record in truths}
    whole: dict[tuple[str, ...], list[str]] = defaultdict(list)
    endings: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for record in truths:
        parts = _parts(record.image)
        whole[parts].append(record.image)
        for start in range(len(parts)):
            endings[parts[start:]].append(record.image)
    paired, strays = {answer.image: answer for answer in answers if answer.image in exact}, []
    for answer in (answer for answer in answers if answer.image not in exact):
        parts = _parts(answer.image)
        shorter = (whole.get(parts[start:]) for start in range(len(parts)))
        fits = whole.get(parts) or endings.get(parts) or next(filter(None, shorter), [])
        if len(fits) != 1:
            strays.append(answer.image)
        elif (other := paired.setdefault(fits[0], answer)) is not answer:
            raise TiclError(f"{answer.origin}: {answer.image!r} and {other.image!r} both answer {fits[0]!r}")
    return paired, strays


def _parts(image: str) -> tuple[str, ...]:
    return tuple(part for part in fold(image).replace("\\", "/").split("/") if part.strip("."))


def image_name(file: Path, output: Path) -> str:
    """Relative to the file that will list it, so that both can move together."""
    real, start = file.parent.resolve() / file.name, output.resolve().parent
    return Path(os.path.relpath(real, start) if real.drive == start.drive else real).as_posix()


def check_output(output: Path, inputs: Iterable[Path | None], force: bool) -> None:
    OverwriteRule(force, inputs).check(output, suffixes=SUFFIXES[:2])


def write_records(path: Path, contents: Iterable[Mapping[str, Any]], force: bool) -> None:
    """A line for each record, inside a list unless the name ends in .jsonl."""
    lines = [json.dumps({**content, "ticl_format": VERSION}) for content in contents]
    as_lines = path.suffix.lower() == ".jsonl"
    write_text(
        path,
        "".join(line + "\n" for line in lines) if as_lines else "[\n" + ",\n".join(lines) + "\n]\n",
        force=force,
    )
