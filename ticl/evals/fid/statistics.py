"""The mean and covariance of a set's features, and their .npz files. Loads no torch."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ticl.errors import TiclError, expecting
from ticl.files import atomic_path, check_version

VERSION = 2  # version 1 measured pictures without their orientation and colour profile
KID_SAMPLE = 5000  # pictures whose features are kept, since KID cannot be computed from sums
MAX_FILE_BYTES = 2**31  # unpacked; 8192 features take 0.7 GB

Features = Literal["inception", "clip", "dinov2"]
Resize = Literal["legacy", "clean"]


@dataclass(frozen=True)
class Provenance:
    """How features were made. Scores compare only where it is the same."""

    features: str
    resize: str
    weights_sha256: str = ""  # empty where unknown, as in pytorch-fid's files

    def difference(self, other: "Provenance") -> str | None:
        if self.features != other.features:
            return f"{self.features} features against {other.features} (--features)"
        if self.resize != other.resize:
            return f"{self.resize} resizing against {other.resize} (--resize)"
        ours, theirs = self.weights_sha256, other.weights_sha256
        if ours and theirs and ours != theirs:
            return f"weights {ours[:12]} against {theirs[:12]} (--weights)"
        return None


def default_resize(features: str) -> Resize:
    """What each extractor's published scores use."""
    return "legacy" if features == "inception" else "clean"


@dataclass(frozen=True)
class Statistics:
    provenance: Provenance
    mean: NDArray[np.float64]  # [D]
    covariance: NDArray[np.float64]  # [D, D]
    count: int | None = None  # pytorch-fid's files have neither of these
    sample: NDArray[np.float32] | None = None  # [n, D]
    version: int = VERSION  # of its file; 0 for pytorch-fid's


class Accumulator:
    """Running float64 sums of feature rows, and a uniform random sample of them, in constant memory."""

    _BLOCK = 256  # rows gathered before they are summed, which is far quicker than one at a time

    def __init__(self) -> None:
        self.count = 0
        self._waiting: list[NDArray] = []
        self._sample: list[NDArray] = []
        self._random = np.random.default_rng(0)

    def add(self, features: NDArray) -> None:
        if not np.isfinite(features).all():
            raise TiclError("the features are not finite: check the extractor's weights")
        for row in features:
            if not self.count:
                # Summing around the first row avoids cancellation when the spread is small beside the mean.
                self._origin = row.astype(np.float64)
                self._sum, self._products = np.zeros(len(row)), np.zeros((len(row), len(row)))
            self.count += 1
            if self.count <= KID_SAMPLE:
                self._sample.append(row.astype(np.float32))
            elif (slot := self._random.integers(self.count)) < KID_SAMPLE:
                self._sample[slot] = row.astype(np.float32)
            self._waiting.append(row - self._origin)
            if len(self._waiting) == self._BLOCK:
                self._flush()

    def _flush(self) -> None:
        if self._waiting:
            block = np.array(self._waiting)
            self._sum += block.sum(axis=0)
            self._products += block.T @ block
            self._waiting.clear()

    def statistics(self, provenance: Provenance) -> Statistics:
        """Needs two rows or more."""
        self._flush()
        offset = self._sum / self.count
        covariance = (self._products - self.count * np.outer(offset, offset)) / (self.count - 1)
        return Statistics(
            provenance=provenance,
            mean=self._origin + offset,
            covariance=covariance,
            count=self.count,
            sample=np.array(self._sample),
        )


def is_statistics_file(path: Path) -> bool:
    return path.suffix.lower() == ".npz" and not path.is_dir()


def save_statistics(statistics: Statistics, path: Path, *, force: bool = False) -> None:
    """pytorch-fid can read the file too."""
    entries = {"version": statistics.version or 1, "mu": statistics.mean, "sigma": statistics.covariance}
    entries |= asdict(statistics.provenance) | {"count": statistics.count, "sample": statistics.sample}
    with atomic_path(path, force=force) as temporary, temporary.open("wb") as file:
        np.savez(file, **{name: value for name, value in entries.items() if value is not None})  # type: ignore[arg-type]


def load_statistics(path: Path) -> Statistics:
    """A file without a version is taken to be pytorch-fid's: Inception with legacy resizing."""
    with expecting(path, "statistics file with arrays mu and sigma"), path.open("rb") as stream:
        file = np.lib.npyio.NpzFile(stream, allow_pickle=False)
        if file.zip and sum(member.file_size for member in file.zip.infolist()) > MAX_FILE_BYTES:
            raise TiclError(f"{path} unpacks to more than {MAX_FILE_BYTES >> 30} GB: not FID statistics")
        check_version(version := int(file.get("version", 0)), VERSION, path)
        provenance = Provenance(features="inception", resize="legacy")
        if version:
            provenance = Provenance(**{field.name: str(file[field.name]) for field in fields(Provenance)})
        mean, covariance = (file[name].astype(np.float64) for name in ("mu", "sigma"))
        count = int(file["count"]) if version and "count" in file else None
        sample = file["sample"].astype(np.float32) if version and "sample" in file else None
    square = mean.ndim == 1 and mean.size and covariance.shape == mean.shape * 2
    if not square or (sample is not None and sample.shape[1:] != mean.shape):
        raise TiclError(f"{path} has arrays that do not fit: mu {mean.shape}, sigma {covariance.shape}")
    if not all(np.isfinite(array).all() for array in (mean, covariance, sample) if array is not None):
        raise TiclError(f"{path} holds values that are not finite")
    if (covariance.diagonal() < 0).any() or abs(covariance - covariance.T).max() > 1e-4 * covariance.max():
        raise TiclError(f"{path}: sigma is not a covariance matrix")
    return Statistics(
        provenance=provenance, mean=mean, covariance=covariance, count=count, sample=sample, version=version
    )
