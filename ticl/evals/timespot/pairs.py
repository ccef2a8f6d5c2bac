"""The question for a vision-language model, and question-and-answer pairs to fine-tune one."""

from collections.abc import Iterable
from pathlib import Path

from ticl.errors import TiclError
from ticl.evals.timespot.fields import CLASSES, FIELDS, LATITUDE, LONGITUDE, TIME, answer_lines, as_text
from ticl.evals.timespot.records import check_output, image_name, read_records, write_records
from ticl.features.datasets import Sample
from ticl.features.split import split

_HINTS = {field: ", ".join(names[:-1]) + f" or {names[-1]}" for field, names in CLASSES.items()} | {
    "month": "its English name",
    TIME: "local clock time, as HH:MM on the 24-hour clock",
    "country": "its English name",
    LATITUDE: "decimal degrees, negative in the south",
    LONGITUDE: "decimal degrees, negative in the west",
}


def prompt(fields: Iterable[str] = FIELDS, confidence: bool = False) -> str:
    lines = {field: f"<{_HINTS[field]}>" for field in fields}
    if confidence:
        lines["confidence"] = "<how likely your answers are to be right, from 0 to 1>"
    return (
        "Work out when and where this photo was taken, from what it shows: light, shadows, plants, weather, "
        "buildings and signs. Give one best guess for every field, even if you are unsure. "
        f"Reply with these lines and nothing else:\n{answer_lines(lines)}"
    )


def write_pairs(
    labels: Path,
    folder: Path,
    images: Path | None = None,
    train_share: float = 0.4,
    seed: int = 0,
    *,
    force: bool = False,
) -> tuple[int, int, list[str]]:
    """train.jsonl and test.jsonl, as chat messages. Returns their sizes, and names what was left out."""
    if not 0 < train_share < 1:
        raise TiclError("the training share must be between 0 and 1")
    outputs = folder / "train.jsonl", folder / "test.jsonl"
    for output in outputs:
        check_output(output, [labels], force)
    samples, truths = [], {}
    problems: list[str] = []
    for record in read_records(labels):
        file, truth = (images or labels.parent) / record.image, record.truth(problems)
        if not (truth and file.is_file()):
            problems.append(f"{file} is missing" if truth else f"{record.origin} has no labels")
            continue
        truths[file] = as_text(truth)
        samples.append(Sample(file, truth.get(TIME, 0), group=str(record.content.get("group") or "") or None))
    if not samples:
        raise TiclError(f"{labels} has no usable photos: {problems[0]}; --images names their folder")
    halves = split(samples, 1 - train_share, seed)
    for output, half in zip(outputs, (halves.train, halves.test), strict=True):
        write_records(output, (_pair(image_name(one.file, output), truths[one.file]) for one in half), force)
    return len(halves.train), len(halves.test), problems


def _pair(image: str, truth: dict[str, str]) -> dict[str, object]:
    """Only labelled fields are asked for, so that a model does not learn to leave any out."""
    messages = [
        {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": prompt(truth)}]},
        {"role": "assistant", "content": [{"type": "text", "text": answer_lines(truth)}]},
    ]
    return {"image_file": image, "images": [image], "messages": messages, "ground_truth": truth}
