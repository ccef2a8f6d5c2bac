"""`ticl index`, `ticl search` and `ticl recall`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from ticl.cli.app import new_app, out
from ticl.cli.options import AsJson, DatasetPath, Device, Force, HeadFile, Images, counting, report_problems
from ticl.errors import TiclError

app = new_app()

_LARGEST_SHEET = 200


@app.command()
def index(
    photos: Annotated[list[Path], typer.Argument(help="Photos, or folders to search to any depth.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The index file to make or update.")],
    head: HeadFile = None,
    device: Device = None,
) -> None:
    """Index photos for search. Run it again to catch up with new, changed and deleted ones."""
    from ticl.retrieval.index import update_index

    with counting("embedding") as on_progress:
        update = update_index(photos, output, head, device, on_progress)
    counts = f"{update.added} added, {update.changed} changed, {update.removed} removed"
    out.print(f"{output}: {update.total} photos ({counts})")
    report_problems(update.problems)


@app.command()
def search(
    index: Annotated[Path, typer.Argument(exists=True, help="From `ticl index`.")],
    like: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Photos in the same light as this one.")
    ] = None,
    time: Annotated[str | None, typer.Option(help="Photos that look taken at this time: 22:00.")] = None,
    text: Annotated[str | None, typer.Option(help="Photos that match words: 'a harbour at dusk'.")] = None,
    by: Annotated[
        Literal["time", "content"] | None,
        typer.Option(case_sensitive=False, help="What --like compares.  [default: time]"),
    ] = None,
    top: Annotated[int, typer.Option("--top", "-k", min=1, help="How many results.")] = 10,
    sheet: Annotated[Path | None, typer.Option(dir_okay=False, help="Write a contact sheet here.")] = None,
    force: Force = False,
    as_json: AsJson = False,
    device: Device = None,
) -> None:
    """Find indexed photos by an example, a time of day or words."""
    if sum(query is not None for query in (like, time, text)) != 1 or (text is not None and not text.strip()):
        raise TiclError("give one of --like PHOTO, --time HH:MM and --text WORDS")
    if by and not like:
        raise TiclError("--by goes with --like")
    if sheet and top > _LARGEST_SHEET:
        raise TiclError(f"a contact sheet holds at most {_LARGEST_SHEET} photos; lower --top")
    from ticl.clock import parse_clock
    from ticl.files import OverwriteRule
    from ticl.images.formats import written_format
    from ticl.retrieval.search import Searcher, write_sheet

    hours = None if time is None else parse_clock(time)
    if sheet:
        written_format(sheet)
    searcher = Searcher(index, device)
    if sheet:
        OverwriteRule(force, [index, like, *searcher.index.files]).check(sheet)
    if like:
        hits = searcher.like(like, top, by or "time")
    else:
        hits = searcher.text(text or "", top) if hours is None else searcher.at(hours, top)
    if sheet:  # first, as a pipe into `head` ends the command at a print
        write_sheet(hits, sheet, force=force)
    for rank, hit in enumerate(hits, start=1):
        record = {"rank": rank, "file": str(hit.file), "score": round(hit.score, 6), "time": hit.time}
        out.print(json.dumps(record) if as_json else f"{hit.score:.4f}  ~{hit.time}  {hit.file}")


@app.command()
def recall(
    queries: DatasetPath,
    gallery: Annotated[
        Path | None, typer.Option(exists=True, help="The data set to search.  [default: the queries]")
    ] = None,
    images: Images = None,
    head: HeadFile = None,
    as_json: AsJson = False,
    device: Device = None,
) -> None:
    """Measure search by time of day, against raw CLIP and chance."""
    from ticl.features.datasets import read_dataset

    datasets = read_dataset(queries, images), read_dataset(gallery, images) if gallery else None
    from ticl.estimation.head_file import load_head
    from ticl.retrieval.recall import RANKS, measure_recall
    from ticl.tables import markdown_table

    with counting("embedding") as on_progress:
        rows, problems = measure_recall(*datasets, load_head(head), device, on_progress)
    header = ["Among", "Method", *(f"Recall@{k}" for k in RANKS), "Joint@1"]
    cells = []
    for row in rows:
        joint = f"{row['joint'][1]:.1%}" if row["joint"] else "-"
        cells.append([row["among"], row["method"], *(f"{row['recall'][k]:.1%}" for k in RANKS), joint])
    table = f"{markdown_table(header, cells)}\n{rows[0]['queries']} queries"
    out.print("\n".join(map(json.dumps, rows)) if as_json else table)
    report_problems(problems)
