"""`ticl timespot`: the benchmark of when and where a photo was taken."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from ticl.cli.app import new_app, note, out
from ticl.cli.options import DatasetPath, Device, Force, HeadFile, Images, counting

app = new_app("Score, label and answer the TimeSpot benchmark: when and where was a photo taken?", "timespot")


@app.command()
def score(
    answers: Annotated[Path, Argument(help="Records with raw_model_answer: JSON, JSON lines or CSV.")],
    truth: Annotated[Path | None, Option(help="The labels, if ANSWERS has no ground_truth.")] = None,
    splits: Annotated[bool, Option("--splits", help="Add tables by continent, climate and so on.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print every figure, with all splits, as JSON.")] = False,
) -> None:
    """Score any model's answers, with no judge model."""
    from ticl.evals.timespot.report import remarks, report
    from ticl.evals.timespot.score import score as score_answers

    scores = score_answers(answers, truth)
    note(*remarks(scores))
    echo((json.dumps(scores) if as_json else report(scores, splits).rstrip()).encode())  # UTF-8 in any locale


@app.command()
def labels(
    dataset: DatasetPath,
    output: Annotated[Path, Option("-o", "--output", help="A .json or .jsonl file to write.")],
    images: Images = None,
    force: Force = False,
) -> None:
    """Derive labels from each photo's time and GPS position."""
    from ticl.evals.timespot.labels import write_labels

    count, problems = write_labels(dataset, output, images, force=force)
    note(*problems)
    out.print(f"Labelled {count} photos in {output}; left out {len(problems)}.")


@app.command()
def prompt(
    confidence: Annotated[bool, Option("--confidence", help="Also ask how sure the model is.")] = False,
) -> None:
    """Print the question to put to a vision-language model with each photo."""
    from ticl.evals.timespot.pairs import prompt as question

    out.print(question(confidence=confidence))


@app.command()
def pairs(
    labels: Annotated[Path, Argument(help="Records with ground_truth.")],
    output: Annotated[Path, Option("-o", "--output", help="A folder for train.jsonl and test.jsonl.")],
    images: Images = None,
    force: Force = False,
    train_share: Annotated[float, Option(help="The share of photos to train on.")] = 0.4,
    seed: Annotated[int, Option(min=0, help="Fixes the split.")] = 0,
) -> None:
    """Write question-and-answer pairs for fine-tuning. A camera or album stays on one side."""
    from ticl.evals.timespot.pairs import write_pairs

    train, test, problems = write_pairs(labels, output, images, train_share, seed, force=force)
    note(*problems)
    out.print(f"Wrote {train} training and {test} test pairs to {output}.")


@app.command()
def answer(
    photos: Annotated[list[Path], Argument(help="Photos, folders, or a file of records.")],
    output: Annotated[Path | None, Option("-o", "--output", help="A .json or .jsonl file to write.")] = None,
    images: Images = None,
    force: Force = False,
    head: HeadFile = None,
    device: Device = None,
) -> None:
    """Answer all nine fields from the pixels: TICL for the time, CLIP for the rest."""
    from ticl.evals.timespot.answer import answer as answer_photos

    with counting("photos") as on_progress:
        records, problems = answer_photos(photos, output, images, head, device, on_progress, force=force)
    note(*problems)
    if output:
        out.print(f"Answered {len(records)} photos in {output}.")
    else:
        out.print("\n\n".join(f"{one['image_file']}\n{one['raw_model_answer']}" for one in records))
