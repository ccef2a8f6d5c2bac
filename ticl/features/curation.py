"""The TICL paper's checks on a data set. They flag photos and never touch a file."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from ticl.clock import class_of
from ticl.errors import TiclError
from ticl.features.cache import OnProgress, cached_features
from ticl.features.datasets import Dataset, Sample
from ticl.images.read import read_photo, read_preview

BRIGHT_NIGHT, NOISY, COPY, OUTLIER = "bright at night", "noisy", "copy", "outlier"

_NIGHT_BEGINS, _NIGHT_ENDS = 22, 4
_BRIGHT = 100  # of 255
_POLAR = 75  # degrees of latitude
_LEAST_SNR = 15  # dB
_BLOCK = 16


@dataclass(frozen=True)
class Flag:
    sample: Sample
    reason: str
    detail: str


@dataclass(frozen=True)
class Curation:
    dataset: Dataset  # every readable photo
    flags: list[Flag]
    unclustered_hours: list[int]  # with too few photos for DBSCAN

    @property
    def accepted(self) -> list[Sample]:
        """Outliers stay in: the paper sends them to review, and most are only unusual."""
        rejected = {flag.sample.file for flag in self.flags if flag.reason != OUTLIER}
        return [sample for sample in self.dataset.samples if sample.file not in rejected]


@dataclass(frozen=True)
class _Measures:
    brightness: float
    snr: float
    digest: bytes


def curate(
    dataset: Dataset,
    webcams: bool = False,
    radius: float = 6.5,
    min_points: int = 100,
    device: str | None = None,
    on_progress: OnProgress | None = None,
) -> Curation:
    """`webcams` adds the noise check. `radius` and `min_points` are DBSCAN's ε and minPts.

    The paper's ε of 10 would flag nothing: on timm's ResNet-18, neighbours are only about 5 apart.
    """
    measured: dict[int, _Measures] = {}
    problems = []
    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        for position, measures in enumerate(pool.map(lambda file: _measure(file, webcams), dataset.files)):
            if isinstance(measures, str):
                problems.append(measures)
            else:
                measured[position] = measures
            if on_progress:
                on_progress(position + 1, len(dataset.samples))
    dataset = dataset.keep(measured, problems)

    flags = []
    originals: dict[bytes, Sample] = {}
    for sample, measures in zip(dataset.samples, measured.values(), strict=True):
        polar = sample.place is not None and abs(sample.place.latitude) >= _POLAR
        if not (_NIGHT_ENDS < sample.hours < _NIGHT_BEGINS or polar) and measures.brightness >= _BRIGHT:
            flags.append(
                Flag(sample=sample, reason=BRIGHT_NIGHT, detail=f"mean brightness {measures.brightness:.0f}")
            )
        elif measures.snr <= _LEAST_SNR:
            flags.append(Flag(sample=sample, reason=NOISY, detail=f"SNR {measures.snr:.1f} dB"))
        elif (original := originals.setdefault(measures.digest, sample)) is not sample:
            flags.append(Flag(sample=sample, reason=COPY, detail=f"the same picture as {original.file}"))

    rejected = {flag.sample.file for flag in flags}
    hours = class_of(dataset.hours)
    counts = np.bincount(hours, minlength=24)
    for hour in np.flatnonzero(counts >= min_points):
        members = [dataset.samples[position] for position in np.flatnonzero(hours == hour)]
        features = cached_features(
            [one.file for one in members], "resnet18", device=device, on_progress=on_progress
        )
        for row in _outliers(features.vectors, radius, min_points):
            if (sample := members[features.kept[row]]).file not in rejected:
                flags.append(
                    Flag(sample=sample, reason=OUTLIER, detail=f"unlike the other photos of {hour:02d}:00")
                )
    unclustered = np.flatnonzero((counts > 0) & (counts < min_points)).tolist()
    return Curation(dataset=dataset, flags=flags, unclustered_hours=unclustered)


def signal_to_noise(grey: NDArray) -> float:
    """In dB. Noise is the mean variance of the calmest tenth of the 16 × 16 blocks; signal is the rest."""
    side = min(_BLOCK, *grey.shape)
    rows, columns = (length // side for length in grey.shape)
    blocks = grey[: rows * side, : columns * side].astype(np.float32).reshape(rows, side, columns, side)
    variances = np.sort(blocks.var(axis=(1, 3)), axis=None)
    noise = float(variances[: max(1, len(variances) // 10)].mean())
    signal = float(blocks.var()) - noise
    if signal <= 0:
        return -np.inf
    return 10 * float(np.log10(signal / noise)) if noise else np.inf


def _measure(file: Path, webcam: bool) -> _Measures | str:
    try:
        # Shrinking averages noise away, so webcam frames are read whole.
        pixels = (read_photo(file) if webcam else read_preview(file, 256)).eight_bit().pixels
    except TiclError as error:
        return str(error)
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    snr = signal_to_noise(grey) if webcam else np.inf
    return _Measures(brightness=float(grey.mean()), snr=snr, digest=hashlib.sha256(pixels.tobytes()).digest())


def _outliers(vectors: NDArray, radius: float, min_points: int) -> NDArray:
    from sklearn.cluster import DBSCAN

    return np.flatnonzero(DBSCAN(radius, min_samples=min_points).fit_predict(vectors) < 0)
