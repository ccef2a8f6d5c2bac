"""What the pictures in a results folder were made from, so that a changed job is noticed."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ticl import __version__
from ticl.errors import TiclError
from ticl.evals.jobs.file import FolderMethod, Job, generator_name
from ticl.evals.jobs.layout import Cell, Item, Results
from ticl.evals.jobs.names import named_pictures, safe_name
from ticl.evals.jobs.weights import fingerprint
from ticl.files import check_version, file_sha256, write_text
from ticl.generators.stylegan.loading import generator_path

VERSION = 1

Ingredients = dict[str, dict[str, Any]]
"""From a pattern of pictures, generator/target/method/item, to everything that they depend on."""


def make_plan(job: Job, cells: Sequence[Cell], items: Sequence[Item]) -> Ingredients:
    """Files count by content, so a job can move between machines. Fetches any weights that are missing."""
    inputs = {"size": job.size} if job.folder else {"truncation": job.truncation}
    plan: Ingredients = {"*/*/*/*": {"ticl": __version__} | inputs}
    for generator in job.generators:
        plan[f"{generator_name(generator)}/*/*/*"] = {"sha256": file_sha256(generator_path(generator))}
    for method in job.methods:
        plan[f"*/*/{safe_name(method.name)}/*"] = fingerprint(method, on_seeds=job.folder is None)
    for item in items:
        if item.photo:
            plan[f"*/*/*/{item.name}"] = {"sha256": file_sha256(item.photo)}
    for cell in cells:
        if isinstance(cell.method, FolderMethod):
            pictures = named_pictures(folder := cell.fill(cell.method.path))
            if missing := [item.name for item in items if item.name not in pictures]:
                raise TiclError(
                    f"{folder} lacks {len(missing)} of {len(items)} pictures, such as {missing[0]}"
                )
            plan |= {
                f"{cell.folder}/{item.name}": {"sha256": file_sha256(pictures[item.name])} for item in items
            }
    return plan


def claim(results: Results) -> None:
    """Refuse a folder that holds someone else's files under our names."""
    taken = [
        path for path in (results.root / "images", results.manifest) if path.exists()
    ] + results.summaries()
    if taken and not _path(results).exists():
        raise TiclError(f"{taken[0]} was not written by a ticl job; choose another output folder")


def adopt(plan: Ingredients, results: Results, redo_changed: bool) -> None:
    """Record the plan. Pictures that it would make differently stop the job, or are deleted if allowed."""
    recorded = _read(results)
    changed = [pattern for pattern in plan if recorded.get(pattern, plan[pattern]) != plan[pattern]]
    stale = {pattern: list(results.root.glob(f"images/{pattern}.png")) for pattern in changed}
    stale = {pattern: paths for pattern, paths in stale.items() if paths}
    pictures = {path for paths in stale.values() for path in paths}
    if stale and not redo_changed:
        pattern = next(iter(stale))
        more = f", and {len(stale) - 1} more" if len(stale) > 1 else ""
        change = _change(pattern, recorded, plan) + more
        raise TiclError(
            f"the job has changed since {results.root} was written ({change}): "
            f"add --redo-changed to remake {len(pictures)} pictures, or choose another output folder"
        )
    for path in pictures:
        path.unlink()
    if recorded | plan != recorded:
        write_text(_path(results), json.dumps({"version": VERSION, "plan": recorded | plan}), force=True)


class Watch:
    """Stops a process once a later run has changed the job under it."""

    def __init__(self, plan: Ingredients, results: Results) -> None:
        self._plan, self._results, self._seen = plan, results, 0

    def check(self) -> None:
        if (written := _path(self._results).stat().st_mtime_ns) != self._seen:
            if not self._plan.items() <= _read(self._results).items():
                raise TiclError(f"another run has changed the job in {self._results.root}; this one stops")
            self._seen = written


def _path(results: Results) -> Path:
    return results.work / "plan.json"


def _read(results: Results) -> Ingredients:
    path = _path(results)
    if not path.exists():
        return {}
    try:
        stored = json.loads(path.read_bytes())
        check_version(stored["version"], VERSION, path)
        return dict(stored["plan"])
    except (KeyError, TypeError, ValueError) as error:
        raise TiclError(f"{path} is damaged, so the pictures beside it cannot be trusted") from error


def _change(pattern: str, recorded: Ingredients, plan: Ingredients) -> str:
    before, after = recorded[pattern], plan[pattern]
    key = min(key for key in before | after if before.get(key) != after.get(key))
    subject = "/".join(part for part in pattern.split("/") if part != "*") or "all pictures"
    if key.endswith("sha256"):
        return f"{subject}: other {'weights' if key == 'weights_sha256' else 'content'}"
    return f"{subject}: {key} was {before.get(key, 'unset')!r}, now {after.get(key, 'unset')!r}"
