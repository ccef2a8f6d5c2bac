"""The real pictures that a job's results are measured against."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from ticl.errors import TiclError
from ticl.evals import judge
from ticl.evals.fid.compare import FidSettings, save
from ticl.evals.fid.extractors import provenance_of
from ticl.evals.fid.pictures import OnProgress, open_pictures
from ticl.evals.fid.statistics import VERSION, Statistics, is_statistics_file, load_statistics
from ticl.evals.jobs.file import Job
from ticl.evals.jobs.layout import Cell, Results
from ticl.evals.jobs.names import named_pictures
from ticl.files import atomic_path, short_hash
from ticl.images.read import read_preview

_CAMERA_SIDE = 1024


def check_references(job: Job, cells: Sequence[Cell]) -> None:
    """They are read last, so a typo must be caught now and not after hours of editing."""
    scores = job.scores
    for path in {cell.fill(job.reference) for cell in cells} if job.reference else ():
        if is_statistics_file(path):
            wanted = provenance_of(scores.features, scores.resize, scores.weights)
            if difference := load_statistics(path).provenance.difference(wanted):
                raise TiclError(f"{path} was not measured as this job's [scores] ask: {difference}")
        else:
            _stamp(path)
    for folder in {cell.fill(path) for cell in cells for _, path in scores.cameras or ()}:
        named_pictures(folder)


class References:
    """Each set is measured once and kept with the results, until its files change."""

    def __init__(
        self, job: Job, results: Results, device: torch.device, on_progress: OnProgress | None
    ) -> None:
        self._scores, self._results, self._device, self._on_progress = (
            job.scores,
            results,
            device,
            on_progress,
        )

    def statistics(self, path: Path) -> tuple[Statistics, int]:
        """And the number of files that were named as pictures but could not be read."""
        if is_statistics_file(path):
            return load_statistics(path), 0
        scores, stamp = self._scores, _stamp(path)
        settings = FidSettings(
            features=scores.features, resize=scores.resize, weights=scores.weights, device=str(self._device)
        )
        key = short_hash(
            [VERSION, asdict(provenance_of(scores.features, scores.resize, scores.weights)), stamp]
        )
        saved = self._results.made_once(
            f"reference-{key}.npz", lambda to: save(path, to, settings, self._on_progress)
        )
        statistics = load_statistics(saved)
        return statistics, len(stamp) - (statistics.count or 0)

    def direction(self, cell: Cell) -> NDArray | None:
        """How the judge's embedding moves when real cameras go from day to the cell's light."""
        if not (cameras := self._scores.cameras):
            return None
        return self._mean_embedding(cell.fill(cameras.target)) - self._mean_embedding(cell.fill(cameras.day))

    def _mean_embedding(self, folder: Path) -> NDArray:
        paths = list(named_pictures(folder).values())

        def measure(destination: Path) -> None:
            frames = (read_preview(path, _CAMERA_SIDE).preview(_CAMERA_SIDE) for path in paths)
            mean = judge.embed(map(torch.from_numpy, frames), self._device).mean(dim=0)
            with atomic_path(destination, force=True) as temporary:
                np.save(temporary, mean.cpu().numpy())

        key = short_hash([self._results.scoring, [_file_stamp(path) for path in paths]])
        return np.load(self._results.made_once(f"cameras-{key}.npy", measure))


def _stamp(path: Path) -> list[tuple[object, ...]]:
    """One entry per picture. Hashing a large reference set would cost about as much as measuring it."""
    with open_pictures(path) as pictures:
        if archive := pictures.archive:
            return [(name, archive.getinfo(name).CRC) for name in pictures.names]
        return [_file_stamp(path / name) for name in pictures.names]


def _file_stamp(path: Path) -> tuple[object, ...]:
    if not path.exists():  # a broken link, which is skipped
        return (path.name,)
    return path.name, path.stat().st_size, path.stat().st_mtime_ns
