"""`ticl fid` as functions. Two saved files are compared without loading torch."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from ticl.catalogue.models import INCEPTION_FILE
from ticl.errors import TiclError
from ticl.evals.fid.distance import Kid, frechet_distance, kernel_distance
from ticl.evals.fid.pictures import OnProgress, open_pictures
from ticl.evals.fid.statistics import (
    Features,
    Provenance,
    Resize,
    Statistics,
    default_resize,
    is_statistics_file,
    load_statistics,
    save_statistics,
)
from ticl.files import OverwriteRule, file_sha256


@dataclass(frozen=True)
class FidSettings:
    features: Features | None = None  # Inception, unless only saved files are given
    resize: Resize | None = None  # legacy for Inception, clean for the others
    weights: Path | None = None
    device: str | None = None


@dataclass(frozen=True)
class MeasuredSet:
    path: Path
    statistics: Statistics
    skipped: dict[str, str] = field(default_factory=dict)

    def as_json(self) -> dict[str, Any]:
        return {"path": str(self.path), "count": self.statistics.count, "skipped": self.skipped}


@dataclass(frozen=True)
class Comparison:
    fid: float
    kid: Kid | None
    provenance: Provenance
    sets: Sequence[MeasuredSet]
    notes: list[str]

    def as_json(self) -> dict[str, Any]:
        return {
            "fid": self.fid,
            "kid": self.kid and self.kid.value,
            "kid_error": self.kid and self.kid.error,
            **asdict(self.provenance),
            "sets": [measured.as_json() for measured in self.sets],
            "notes": self.notes,
        }


def compare(
    first: str | Path,
    second: str | Path,
    settings: FidSettings | None = None,
    on_progress: OnProgress | None = None,
) -> Comparison:
    """FID and KID between two folders, zips or saved statistics."""
    sets = measure_sets([Path(first), Path(second)], settings or FidSettings(), on_progress)
    one, other = (measured.statistics for measured in sets)
    check_comparable(one, other, str(first), str(second))
    provenance = one.provenance if one.provenance.weights_sha256 else other.provenance
    notes = cautions(provenance, len(one.mean), [one.count, other.count])
    if (one.version < 2) != (other.version < 2):
        notes.append(
            f"{first if one.version < 2 else second} was measured without orientation tags and colour "
            "profiles; if its pictures have any, save its statistics again."
        )
    fid, kid = frechet_distance(one, other), kernel_distance(one, other)
    return Comparison(fid=fid, kid=kid, provenance=provenance, sets=sets, notes=notes)


def save(
    source: str | Path,
    destination: str | Path,
    settings: FidSettings | None = None,
    on_progress: OnProgress | None = None,
    *,
    force: bool = False,
) -> MeasuredSet:
    """Measure a set once, to compare against later."""
    destination, settings = Path(destination), settings or FidSettings()
    OverwriteRule(force, [source, settings.weights]).check(destination, suffixes=[".npz"])
    (measured,) = measure_sets([Path(source)], settings, on_progress)
    save_statistics(measured.statistics, destination, force=force)
    return measured


def measure_sets(
    paths: Sequence[Path], settings: FidSettings, on_progress: OnProgress | None = None
) -> list[MeasuredSet]:
    """Everything is opened and checked before the costly part starts."""
    with ExitStack() as stack:
        saved = filter(is_statistics_file, paths)
        sets = {path: MeasuredSet(path=path, statistics=load_statistics(path)) for path in saved}
        unmeasured = {path: stack.enter_context(open_pictures(path)) for path in paths if path not in sets}
        if unmeasured:
            features = settings.features or "inception"
            settings = replace(
                settings, features=features, resize=settings.resize or default_resize(features)
            )
        _check_saved(sets.values(), settings)
        if unmeasured:
            from ticl.devices import pick_device
            from ticl.evals.fid.extractors import load_extractor, weights_file
            from ticl.evals.fid.measure import measure

            weights = weights_file(features, settings.weights)
            _check_saved(sets.values(), replace(settings, weights=weights))
            extractor = load_extractor(
                features, settings.resize, settings.weights, pick_device(settings.device)
            )
            for path, pictures in unmeasured.items():
                statistics = measure(pictures, extractor, on_progress)
                sets[path] = MeasuredSet(path=path, statistics=statistics, skipped=pictures.skipped)
    return [sets[path] for path in paths]


def _check_saved(sets: Iterable[MeasuredSet], settings: FidSettings) -> None:
    for measured in sets:
        saved = measured.statistics.provenance
        wanted = Provenance(
            features=settings.features or saved.features,
            resize=settings.resize or saved.resize,
            weights_sha256=file_sha256(settings.weights) if settings.weights else "",
        )
        if difference := saved.difference(wanted):
            raise TiclError(f"{measured.path} was not measured as this run would be: {difference}")


def check_comparable(first: Statistics, second: Statistics, first_name: str, second_name: str) -> None:
    difference = first.provenance.difference(second.provenance)
    if not difference and len(first.mean) != len(second.mean):
        difference = f"{len(first.mean)} features against {len(second.mean)}"
    if difference:
        raise TiclError(f"{first_name} and {second_name} cannot be compared: {difference}")


def cautions(provenance: Provenance, width: int, counts: Sequence[int | None]) -> list[str]:
    """What a reader must know before setting this FID beside another."""
    notes = []
    known = [count for count in counts if count is not None]
    if known and min(known) <= width:
        notes.append(
            f"The sample is too small to compare with other FIDs: {min(known)} pictures cannot fix the "
            f"covariance of {width} features, and FID reads high. KID has no such bias."
        )
    elif known and min(known) < 50_000:
        notes.append(f"FID falls as a sample grows: compare this only with FIDs of {min(known)} pictures.")
    if None in counts:
        notes.append(
            "A pytorch-fid file gives no count and no KID; it is taken to be Inception, legacy resizing."
        )
    if provenance.features != "inception":
        notes.append(f"FID on {provenance.features} features is on another scale than Inception FID.")
    elif provenance.weights_sha256 not in ("", INCEPTION_FILE.sha256):
        notes.append(
            "These are not the published Inception weights, so this is not the published FID's scale."
        )
    return notes
