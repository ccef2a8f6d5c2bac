"""What a run has left to do, settled before any model is loaded. Loads no torch."""

import functools
import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from numpy.typing import NDArray

from ticl import __version__
from ticl.editing.methods import require_ability
from ticl.editing.settings import EditSettings
from ticl.errors import TiclError, describe
from ticl.files import OverwriteRule, content_key, file_sha256, short_hash
from ticl.images.convert import as_photo
from ticl.images.find import expand_patterns
from ticl.images.formats import READ, WRITTEN_VIDEO, format_of, is_video, written_format
from ticl.images.mask import mask_of
from ticl.images.photo import Photo
from ticl.images.read import read_header, read_mark
from ticl.options import SWEEPS, options_of
from ticl.sun import Light, Target, zone_at
from ticl.workflow.mask_files import MASK_KINDS, MaskKind, existing_masks, mask_paths
from ticl.workflow.naming import distinct_names, folded, gather
from ticl.workflow.options import RunOptions, in_group

if TYPE_CHECKING:
    from ticl.generators.relight.masks import Masks

MARK_VERSION = 1
_PACKAGE = Path(__file__).parents[1]
_FOR_PHOTOS = ("masks", "save_masks", "compare", "progress_strip", "format", "quality", "keep_thumbnail")

Product = Literal["edit", "compare", "steps", "latent", "sky", "windows"]


@dataclass(frozen=True, kw_only=True)
class Task:
    source: Path | int  # a photo, or a seed
    output: Path
    files: dict[Product, Path]  # those still to be written
    latent: Path | None = None  # to start from
    masks: Mapping[MaskKind, Path] = field(default_factory=dict)  # corrected ones
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class Loaded:
    """A task whose photo has been read."""

    task: Task
    photo: Photo | None
    mask: NDArray | None
    masks: "Masks | None"
    light: Light
    assumption: str
    mark: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class RunPlan:
    target: Target
    settings: EditSettings
    options: RunOptions
    mask: NDArray | None
    fingerprint: str  # of everything but the source that decides the picture
    tasks: list[Task] = field(default_factory=list)
    earlier_edits: list[Path] = field(default_factory=list)  # among the inputs, and left out
    guard: OverwriteRule = field(default_factory=lambda: OverwriteRule(force=False))

    def mark(
        self, source: Path | int, latent: Path | None = None, masks: Mapping[MaskKind, Path] | None = None
    ) -> dict[str, str]:
        """Written into each result, so that a rerun knows its own work."""
        mark = {"version": str(MARK_VERSION), "target": self.target.label, "method": self.settings.method}
        mark |= {"settings": self.fingerprint, "release": _release()}
        mark |= {"seed": str(source)} if isinstance(source, int) else {"source": file_sha256(source)[:16]}
        mark |= {kind: file_sha256(path)[:16] for kind, path in (masks or {}).items()}
        return mark | ({"latent": file_sha256(latent)[:16]} if latent and latent.is_file() else {})


@functools.cache
def _release() -> str:
    """The version and the networks in the package, which decide what the default settings give."""
    shipped = (path for path in _PACKAGE.rglob("*") if path.suffix in (".safetensors", ".toml"))
    return f"{__version__}+{short_hash(sorted(map(file_sha256, shipped)))[:8]}"


def empty_plan(target: Target, settings: EditSettings, options: RunOptions) -> RunPlan:
    mask = None if options.protect is None else mask_of(as_photo(options.protect))
    decisive: dict[str, object] = {"method": settings.method, "target": target}
    for group in (settings, options):
        declared, paths = options_of(type(group)), group.input_paths()
        for name, value in group.changed().items():
            # Each photo has its own latent and masks, which are in its mark.
            if declared[name].shapes_picture and name not in ("latent", "masks"):
                decisive[name] = content_key(paths[name]) if name in paths else value
    if mask is not None:
        decisive["protect"] = hashlib.sha256(mask.tobytes()).hexdigest()
    if options.place:  # the hash of an exact place could be reversed by trying them all
        decisive["place"] = options.place.town, zone_at(options.place)
    fingerprint = short_hash({name: repr(value) for name, value in decisive.items()})
    return RunPlan(target=target, settings=settings, options=options, mask=mask, fingerprint=fingerprint)


def plan_edits(
    inputs: Sequence[str | Path],
    seeds: Sequence[int],
    target: Target,
    output: str | Path | None,
    settings: EditSettings,
    options: RunOptions,
) -> RunPlan:
    """Raises `TiclError` for what is wrong with the run, and puts what is wrong with one file in its task."""
    settings = settings.for_target(target)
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
    _check_videos(list(photos), settings, options)
    single = _single_file(output, list(names), options)
    corrected = {photo: existing_masks(options.masks, relative) for photo, relative in photos.items()}
    if options.masks and not any(corrected.values()):
        raise no_masks(options.masks, next(iter(photos.values())))
    mask_files = [path for paths in corrected.values() for path in paths.values()]
    guard = overwrite_rule([*photos, *named, *mask_files], settings, options)
    label = target.label.replace(":", "").replace(" ", "-")
    tasks, claimed = [], set[str]()
    sources: list[Path | int] = [*seeds, *photos]
    for source in sources:
        name = names[source]
        path = single or Path(output or "", name.with_stem(f"{name.stem}_{label}"))
        task = _task(source, path, options, len(names))
        if is_video(source):
            task = replace(task, files={"edit": path})
        elif isinstance(source, Path):
            saved = mask_paths(options.save_masks, photos[source]) if options.save_masks else {}
            task = replace(task, files={**task.files, **saved}, masks=corrected[source])  # type: ignore[dict-item]
        try:
            _claim(task, claimed)
            tasks.append(replace(task, files=_left_to_write(task, plan, guard)))
        except (TiclError, OSError) as error:
            tasks.append(replace(task, files={}, error=describe(error)))
    if options.save_look and folded(options.save_look) in claimed:
        raise TiclError(f"--save-look {options.save_look} is also the name of a picture; choose another")
    return replace(plan, tasks=tasks, earlier_edits=earlier, guard=guard)


def no_masks(folder: Path, photo_name: Path) -> TiclError:
    examples = " or ".join(map(str, mask_paths(Path(), photo_name).values()))
    return TiclError(f"--masks {folder} holds no mask for these photos, such as {examples}")


def overwrite_rule(photos: Sequence[Path], settings: EditSettings, options: RunOptions) -> OverwriteRule:
    others = [*settings.input_paths().values(), *options.input_paths().values()]
    return OverwriteRule(options.force, [*photos, *others])


def _check_sources(
    inputs: Sequence[str | Path], seeds: Sequence[int], settings: EditSettings, options: RunOptions
) -> None:
    if bool(inputs) == bool(seeds):
        raise TiclError(
            "give photos or --seeds, not both" if seeds else "name a photo or a folder, or try --demo"
        )
    if seeds:
        require_ability(settings, "seeds", "--seeds")
        options.refuse(
            ["size", "protect", "keep_gps", "keep_thumbnail", "latent", "save_latent"], "on --seeds"
        )
    options.refuse(in_group(SWEEPS), "without --sweep")
    settings.refuse_unused(on_seeds=bool(seeds))


def _check_videos(sources: Sequence[Path], settings: EditSettings, options: RunOptions) -> None:
    if any(map(is_video, sources)):
        require_ability(settings, "video", "a video")
    if sources and all(map(is_video, sources)):
        options.refuse(_FOR_PHOTOS, "on a video")
        settings.refuse(["batch_size"], "on a video")


def names_folder(output: str | Path) -> bool:
    return Path(output).is_dir() or str(output).endswith(("/", os.sep)) or not Path(output).suffix


def _single_file(
    output: str | Path | None, sources: Sequence[Path | int], options: RunOptions
) -> Path | None:
    if output is None or names_folder(output):
        return None
    path = Path(output)
    if len(sources) > 1:
        if path.suffix.lower() in READ or is_video(path):
            raise TiclError(f"there are {len(sources)} pictures to edit, so -o must be a folder, not {path}")
        return None
    if is_video(sources[0]):
        if path.suffix.lower() not in WRITTEN_VIDEO:
            raise TiclError(f"cannot write a video to {path}: end its name in {' '.join(WRITTEN_VIDEO)}")
        return path
    if written_format(path) != written_format(path.with_suffix(f".{options.format or path.suffix[1:]}")):
        raise TiclError(f"-o {path} and --format {options.format} disagree")
    options.refuse_quality_if_lossless(path.suffix)
    return path


def _task(source: Path | int, output: Path, options: RunOptions, count: int) -> Task:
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
    return Task(source=source, output=output, files=files, latent=latent_in(options.latent))


def _claim(task: Task, claimed: set[str]) -> None:
    """Results have distinct names by now, but latents and masks go by their photo's name alone."""
    paths = {
        folded(path): path for path in filter(None, [*task.files.values(), task.latent, *task.masks.values()])
    }
    for taken in paths.keys() & claimed:
        raise TiclError(f"{paths[taken]} would stand for two photos of one name; edit them in separate runs")
    claimed.update(paths)


def _left_to_write(task: Task, plan: RunPlan, guard: OverwriteRule) -> dict[Product, Path]:
    if isinstance(task.source, Path) and not is_video(task.source):
        format_of(task.source)
        if plan.options.sets_the_sun:
            plan.options.light_for(plan.target, read_header(task.source))
    reusable = (
        [] if plan.options.force else [product for product, path in task.files.items() if path.is_file()]
    )
    mark = plan.mark(task.source, task.latent, task.masks) if reusable else {}
    left: dict[Product, Path] = {}
    for product, path in task.files.items():
        # A latent has no mark, and counts as finished beside a finished edit.
        found = read_mark(task.output if product == "latent" else path) if product in reusable else {}
        if not found or found != mark:
            guard.check(path, reason=_difference(found, mark))
            left[product] = path
    return left


def _difference(found: dict[str, str], wanted: dict[str, str]) -> str:
    if not found:
        return "already exists"
    if found.get("version") != wanted["version"]:
        return "was written by a newer ticl"
    if any(found.get(key) != wanted.get(key) for key in ("source", "seed")):
        return "was made from another picture"
    if found.get("release") != wanted["release"]:
        return "was made by another release of ticl, with other networks"
    return f"was made with other {'masks' if _other_masks(found, wanted) else 'settings'}"


def _other_masks(found: dict[str, str], wanted: dict[str, str]) -> bool:
    return any(found.get(kind) != wanted.get(kind) for kind in MASK_KINDS)
