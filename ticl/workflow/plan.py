"""What a run has left to do, settled before any model is loaded. Loads no torch."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from numpy.typing import NDArray

from ticl.editing.settings import EditSettings
from ticl.errors import TiclError
from ticl.files import OverwriteRule, file_sha256
from ticl.images.convert import as_photo
from ticl.images.find import expand_patterns
from ticl.images.formats import READ, format_of, written_format
from ticl.images.mask import mask_of
from ticl.images.photo import Photo
from ticl.images.read import read_header, read_mark
from ticl.sun import Light, Target
from ticl.workflow.naming import distinct_names, folded, gather
from ticl.workflow.options import INVERSION_OPTIONS, RunOptions, changed, refuse

MARK_VERSION = 1
_NOT_IN_THE_PICTURE = {"device", "batch_size", "force", "compare", "progress_strip", "save_latent", "format"}

Product = Literal["edit", "compare", "steps", "latent"]


@dataclass(frozen=True)
class Job:
    source: Path | int  # a photo, or a seed
    output: Path
    files: dict[Product, Path]  # those still to be written
    latent: Path | None = None  # to start from
    error: str | None = None


@dataclass(frozen=True)
class Loaded:
    """A job whose photo has been read."""

    job: Job
    photo: Photo | None
    mask: NDArray | None
    light: Light
    assumption: str
    mark: dict[str, str]


@dataclass(frozen=True)
class Plan:
    target: Target
    settings: EditSettings
    options: RunOptions
    mask: NDArray | None
    fingerprint: str  # of everything but the source that decides the picture
    jobs: list[Job] = field(default_factory=list)
    earlier_edits: list[Path] = field(default_factory=list)  # among the inputs, and left out

    def mark(self, source: Path | int) -> dict[str, str]:
        """Written into each result, so that a rerun knows its own work."""
        origin = {"seed": str(source)} if isinstance(source, int) else {"source": _digest(source)}
        shared = {"target": self.target.label, "method": self.settings.method, "settings": self.fingerprint}
        return {"version": str(MARK_VERSION), **shared, **origin}


def empty_plan(target: Target, settings: EditSettings, options: RunOptions) -> Plan:
    mask = None if options.protect is None else mask_of(as_photo(options.protect))
    decisive = {
        name: value for name, value in changed(settings, options).items() if name not in _NOT_IN_THE_PICTURE
    }
    for name in decisive.keys() & {"head", "generator", "latent"}:
        decisive[name] = (
            _digest(Path(decisive[name])) if Path(decisive[name]).is_file() else str(decisive[name])
        )
    if mask is not None:
        decisive["protect"] = hashlib.sha256(mask.tobytes()).hexdigest()
    fingerprint = hashlib.sha256(repr((target, sorted(decisive.items()))).encode()).hexdigest()[:16]
    return Plan(target, settings, options, mask, fingerprint)


def plan_edits(
    inputs: Sequence[str | Path],
    seeds: Sequence[int],
    target: Target,
    output: str | Path | None,
    settings: EditSettings,
    options: RunOptions,
) -> Plan:
    """Raises `TiclError` for what is wrong with the run, and puts what is wrong with one file in its job."""
    _check_sources(inputs, seeds, settings, options)
    if seeds or target.name:
        options.light_for(target, None)
    plan = empty_plan(target, settings, options)
    named = list(expand_patterns(inputs))
    masks = [Path(options.protect)] if isinstance(options.protect, str | os.PathLike) else []
    photos, earlier = gather(named, masks) if named else ({}, [])
    names: dict[Path | int, Path] = {
        seed: Path(f"seed{seed:04d}.{options.format or 'png'}") for seed in seeds
    }
    names.update(distinct_names(photos, output is None, options.format).items())
    single = _single_file(output, len(names), options)
    guard = overwrite_rule([*photos, *named], settings, options)
    label = target.label.replace(":", "").replace(" ", "-")
    jobs, claimed = [], set[str]()
    sources: list[Path | int] = [*seeds, *photos]
    for source in sources:
        name = names[source]
        path = single or Path(output or "", name.with_stem(f"{name.stem}_{label}"))
        job = _job(source, path, options, len(names))
        try:
            _claim(job, claimed)
            jobs.append(replace(job, files=_left_to_write(job, plan, guard)))
        except TiclError as error:
            jobs.append(replace(job, files={}, error=str(error)))
    return replace(plan, jobs=jobs, earlier_edits=earlier)


def overwrite_rule(photos: Sequence[Path], settings: EditSettings, options: RunOptions) -> OverwriteRule:
    others = settings.head, settings.generator, options.protect, options.latent
    return OverwriteRule(
        options.force, [*photos, *(path for path in others if isinstance(path, str | os.PathLike))]
    )


def _check_sources(
    inputs: Sequence[str | Path], seeds: Sequence[int], settings: EditSettings, options: RunOptions
) -> None:
    if bool(inputs) == bool(seeds):
        raise TiclError(
            "give photos or --seeds, not both" if seeds else "name a photo or a folder, or try --demo"
        )
    if seeds:
        if settings.method != "stylegan":
            raise TiclError(f"--seeds is for --method stylegan, and the method is {settings.method}")
        ignored = ("raw", "protect", "keep_gps", "keep_thumbnail", *INVERSION_OPTIONS)
        refuse(changed(settings, options), ignored, "on --seeds")
    else:
        refuse(changed(settings), ["truncation"], "on photos")


def names_folder(output: str | Path) -> bool:
    return Path(output).is_dir() or str(output).endswith(("/", os.sep)) or not Path(output).suffix


def _single_file(output: str | Path | None, count: int, options: RunOptions) -> Path | None:
    if output is None or names_folder(output):
        return None
    path = Path(output)
    if count > 1:
        if path.suffix.lower() in READ:
            raise TiclError(f"there are {count} pictures to edit, so -o must be a folder, not {path}")
        return None
    if written_format(path) != written_format(path.with_suffix(f".{options.format or path.suffix[1:]}")):
        raise TiclError(f"-o {path} and --format {options.format} disagree")
    return path


def _job(source: Path | int, output: Path, options: RunOptions, count: int) -> Job:
    def latent_in(place: Path | None) -> Path | None:
        if place is None or isinstance(source, int) or (count == 1 and not names_folder(place)):
            return place
        if place.is_file() or place.suffix == ".safetensors":
            raise TiclError(f"there are {count} photos, so their latents need a folder, not {place}")
        return place / f"{source.name}.safetensors"

    files: dict[Product, Path] = {"edit": output}
    if options.compare:
        files["compare"] = output.with_stem(f"{output.stem}_compare")
    if options.progress_strip:
        files["steps"] = output.with_stem(f"{output.stem}_steps")
    if latent := latent_in(options.save_latent):
        files["latent"] = latent
    return Job(source, output, files, latent_in(options.latent))


def _claim(job: Job, claimed: set[str]) -> None:
    """Results have distinct names by now, but latents go by their photo's name alone."""
    for path in filter(None, [*job.files.values(), job.latent]):
        if folded(path) in claimed:
            raise TiclError(f"{path} would stand for two photos of one name; edit them in separate runs")
        claimed.add(folded(path))


def _left_to_write(job: Job, plan: Plan, guard: OverwriteRule) -> dict[Product, Path]:
    if isinstance(job.source, Path):
        format_of(job.source)
        if plan.options.sets_the_sun:
            plan.options.light_for(plan.target, read_header(job.source))
    reusable = (
        [] if plan.options.force else [product for product, path in job.files.items() if path.is_file()]
    )
    mark = plan.mark(job.source) if reusable else {}
    left: dict[Product, Path] = {}
    for product, path in job.files.items():
        # A latent has no mark, and counts as finished beside a finished edit.
        found = read_mark(job.output if product == "latent" else path) if product in reusable else {}
        if not found or found != mark:
            guard.check(path, reason=_difference(found, mark))
            left[product] = path
    return left


def _difference(found: dict[str, str], wanted: dict[str, str]) -> str:
    if not found:
        return "already exists"
    if found.get("version") != wanted["version"]:
        return "was written by a newer ticl"
    same_source = all(found.get(key) == wanted.get(key) for key in ("source", "seed"))
    return "was made with other settings" if same_source else "was made from another picture"


def _digest(path: Path) -> str:
    return file_sha256(path)[:16]
