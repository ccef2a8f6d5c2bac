"""Running a job: make what is missing, score it, and write the table once everything is there."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from ticl.devices import pick_device
from ticl.errors import TiclError
from ticl.evals.fid.pictures import OnProgress
from ticl.evals.fid.statistics import Provenance
from ticl.evals.jobs.figures import write_figures
from ticl.evals.jobs.file import FolderMethod, Job, SourceMethod
from ticl.evals.jobs.layout import Cell, Item, Results, cells_of, items_of
from ticl.evals.jobs.makers import Makers
from ticl.evals.jobs.plan import Ingredients, Watch, adopt, claim, make_plan
from ticl.evals.jobs.references import References, check_references
from ticl.evals.jobs.report import Report, write_manifest, write_tables
from ticl.evals.jobs.scoring import Scorer, describe_scoring
from ticl.evals.jobs.share import Share, find_share
from ticl.evals.jobs.summary import make_report
from ticl.files import short_hash
from ticl.images.write import write_photo
from ticl.options import as_bool

Task = tuple[Cell, Sequence[Item]]


@dataclass(frozen=True)
class JobOutcome:
    made: int  # pictures, by this process
    missing: int  # pictures that other processes have yet to finish
    left_over: int  # pictures in the folder that the job no longer lists
    report: Report | None  # once nothing is missing


def run_job(
    job: Job,
    output: str | Path,
    share: Share | None = None,
    device: str | None = None,
    redo_changed: bool = False,
    on_progress: OnProgress | None = None,
) -> JobOutcome:
    """Safe to kill at any moment and run again."""
    share, cells, items = share or find_share(), cells_of(job), items_of(job)
    chosen_device = _device(device, share)
    _check_apart(job, cells, Path(output))
    check_references(job, cells)
    scoring = describe_scoring(job.scores)
    results = Results(Path(output), short_hash(scoring))
    claim(results)
    plan = make_plan(job, cells, items)
    set_up = {"job": job.model_dump(mode="json", exclude_none=True), "scoring": scoring, "made_from": plan}

    def missing() -> int:
        return sum(not results.is_done(cell, item) for cell in cells for item in items)

    with results.lock():
        adopt(plan, results, as_bool("redo_changed", redo_changed))
        if not all(results.is_done(cell, item) for cell in cells for item in items):
            for summary in results.summaries():
                summary.unlink()
            write_manifest(results, set_up, None)

    made = _work(job, share.of(_tasks(job, cells, items)), plan, results, chosen_device, on_progress)

    # Each process checks once its own files are written, so the last to finish finds the job complete.
    with results.lock():
        if count := missing():
            return JobOutcome(made=made, missing=count, left_over=0, report=None)
        Watch(plan, results).check()
        references = References(job, results, chosen_device, on_progress)
        report = make_report(job, cells, items, results, references, Provenance(**scoring["fid"]))
        write_tables(report, results)
        write_figures(report, cells, items, results)
        write_manifest(results, set_up, report)
    on_disk = sum(1 for _ in results.root.glob("images/*/*/*/[!.]*.png"))
    return JobOutcome(made=made, missing=0, left_over=on_disk - len(report.images), report=report)


def _tasks(job: Job, cells: Sequence[Cell], items: Sequence[Item]) -> list[Task]:
    """Batches are cut the same way however many processes share them, so rounding is the same too."""
    batches = [items[start : start + job.batch_size] for start in range(0, len(items), job.batch_size)]
    # Method by method, so that each is loaded once.
    ordered = sorted(cells, key=lambda cell: job.all_methods.index(cell.method))
    return list(itertools.product(ordered, batches))


def _work(
    job: Job,
    tasks: Sequence[Task],
    plan: Ingredients,
    results: Results,
    device: torch.device,
    on_progress: OnProgress | None,
) -> int:
    makers, watch = Makers(job, results, device), Watch(plan, results)
    maker_of = functools.lru_cache(1)(makers.maker)
    scorer = functools.cache(lambda: Scorer(job.scores, device))
    made, done, total = 0, 0, sum(len(batch) for _, batch in tasks)
    for cell, batch in tasks:
        if on_progress:
            on_progress(cell.folder, done, total)
        done += len(batch)
        if wanted := [item for item in batch if not results.image(cell, item).is_file()]:
            # A half-written batch is made whole again, since a smaller batch would round differently.
            todo = batch if maker_of(cell).together else wanted
            for item, photo in zip(todo, maker_of(cell).make(todo), strict=True):
                if item in wanted:
                    watch.check()
                    for score in results.work.glob(f"scores/*/{cell.folder}/{item.name}.npz"):
                        score.unlink(missing_ok=True)
                    write_photo(photo, results.image(cell, item), mark=_mark(cell, item), force=True)
                    made += 1
        if not all(results.is_done(cell, item) for item in batch):
            is_source = isinstance(cell.method, SourceMethod)
            sources = None if is_source else [makers.source(cell, item) for item in batch]
            records = scorer().score([results.image(cell, item) for item in batch], sources, cell.light)
            watch.check()
            for item, record in zip(batch, records, strict=True):
                record.save(results.score(cell, item))
    return made


def _mark(cell: Cell, item: Item) -> dict[str, str]:
    """Labels generated and edited pictures as such, in their metadata."""
    mark = {} if item.photo else {"seed": str(item.seed)}
    return mark if isinstance(cell.method, SourceMethod) else mark | {"target": cell.target}


def _device(name: str | None, share: Share) -> torch.device:
    device = pick_device(name)
    if device.type == "cuda":
        if ":" not in (name or ""):
            device = torch.device("cuda", share.local_rank % torch.cuda.device_count())
        torch.cuda.set_device(device)
    return device


def _check_apart(job: Job, cells: Sequence[Cell], output: Path) -> None:
    """Results must neither be read back as inputs nor be written over them."""
    inputs = [job.folder, job.reference, *(path for _, path in job.scores.cameras or ())]
    paths = {cell.fill(path) for cell in cells for path in inputs if path}
    paths |= {cell.fill(cell.method.path) for cell in cells if isinstance(cell.method, FolderMethod)}
    images = output.resolve() / "images"
    for path in paths:
        if images.is_relative_to(path.resolve()) or path.resolve().is_relative_to(images):
            raise TiclError(f"{output} overlaps the job's input {path}; choose another output folder")
