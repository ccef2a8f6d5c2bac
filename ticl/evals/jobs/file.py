"""The job file. Loads no torch."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ticl.catalogue.models import STYLEGANS
from ticl.editing.methods import EDITOR_OPTIONS, METHODS, read_settings
from ticl.editing.settings import EditSettings
from ticl.errors import TiclError
from ticl.evals.baselines.settings import ClipStylerSettings, NadaSettings, StrictSettings
from ticl.evals.fid.statistics import Features, Resize
from ticl.evals.jobs.names import safe_name, target_name
from ticl.files import check_version
from ticl.sun import parse_target

VERSION = 1
MAX_SEEDS = 1_000_000
MAX_FILE_BYTES = 2**24


def _beside_job(path: Path, info: ValidationInfo) -> Path:
    return (info.context or Path()) / path.expanduser()


def _name_or_file(text: str, info: ValidationInfo) -> str:
    path = _beside_job(Path(text), info)
    return str(path) if text.lower() not in STYLEGANS and path.exists() else text


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


JobPath = Annotated[Path, AfterValidator(_beside_job)]
NameOrFile = Annotated[str, AfterValidator(_name_or_file)]
TargetName = Annotated[str, AfterValidator(lambda text: target_name(parse_target(text)))]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class _Named(StrictSettings):
    name: str


class SourceMethod(_Named):
    name: str = "source"
    method: Literal["source"] = "source"


class TintMethod(_Named):
    method: Literal["tint"]


class FolderMethod(_Named):
    method: Literal["folder"]
    path: JobPath


class NadaMethod(_Named, NadaSettings):
    method: Literal["nada"]


class ClipStylerMethod(_Named, ClipStylerSettings):
    method: Literal["clipstyler"]


class EditorMethod(_Named):
    """Its other keys are the fields of the editor's settings class."""

    model_config = ConfigDict(extra="allow")

    method: Literal[tuple(METHODS)]  # type: ignore[valid-type]

    @model_validator(mode="before")
    @classmethod
    def _find_paths(cls, table: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        found = {}
        for name, value in table.items():
            if isinstance(value, str) and (option := EDITOR_OPTIONS.get(name)):
                if option.name_or_path:
                    found[name] = _name_or_file(value, info)
                elif option.type is Path:
                    found[name] = str(_beside_job(Path(value), info))
        return table | found

    @property
    def draws_seeds(self) -> bool:
        """Such an editor works with the job's generators."""
        return "seeds" in METHODS[self.method].abilities

    def settings(self, **from_job: Any) -> EditSettings:
        return read_settings(self.model_dump(exclude={"name"}) | from_job)

    def check(self, job_has_seeds: bool) -> None:
        the_jobs = {"device", "batch_size", *(("generator", "truncation") if self.draws_seeds else ())}
        try:
            if misplaced := the_jobs.intersection(self.model_extra or ()):
                raise TiclError(f"{min(misplaced)} is set for the whole job, not for one method")
            self.settings().refuse_unused(on_seeds=job_has_seeds and self.draws_seeds)
        except TiclError as error:
            as_keys = re.sub(r"--(?:no-)?([\w-]+)", lambda flag: flag[1].replace("-", "_"), str(error))
            raise ValueError(f"method {self.name!r}: {as_keys}") from error


ListedMethod = EditorMethod | NadaMethod | ClipStylerMethod | TintMethod | FolderMethod
Method = SourceMethod | ListedMethod


class Cameras(StrictSettings):
    """Frames of the same fixed cameras by day and in each target's light."""

    day: JobPath
    target: JobPath


class Scores(StrictSettings):
    features: Features = "inception"
    resize: Resize | None = None
    weights: JobPath | None = None
    perceptual: Literal["lpips", "lpips-alex", "dinov2"] = "lpips"
    cameras: Cameras | None = None


class Job(StrictSettings):
    """Paths of references, cameras and folder methods may hold {generator} and {target}."""

    version: int = VERSION
    title: str = ""
    generators: Annotated[list[NameOrFile], BeforeValidator(_as_list)] = Field(default_factory=list)
    targets: Annotated[list[TargetName], BeforeValidator(_as_list), Field(min_length=1)]
    seeds: Annotated[list[Seed], Field(min_length=2, max_length=MAX_SEEDS)] | None = None
    truncation: float = Field(1.0, ge=0, le=2)
    folder: JobPath | None = None
    size: int = Field(1024, ge=32)  # photos are shrunk to this longest side
    batch_size: PositiveInt = 8
    reference: JobPath | None = None  # None: the unedited pictures
    scores: Scores = Scores()
    methods: list[Annotated[ListedMethod, Field(discriminator="method")]] = Field(default_factory=list)

    @field_validator("seeds", mode="before")
    @classmethod
    def _count_to_list(cls, seeds: Any) -> Any:
        if isinstance(seeds, int) and not 2 <= seeds <= MAX_SEEDS:
            raise ValueError(f"give from 2 to {MAX_SEEDS} seeds")
        return list(range(seeds)) if isinstance(seeds, int) else seeds

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        kinds = {method.method for method in self.methods}
        if (self.seeds is None) == (self.folder is None):
            raise ValueError("give either seeds or folder")
        editors = [method for method in self.methods if isinstance(method, EditorMethod)]
        for editor in editors:
            editor.check(job_has_seeds=self.folder is None)
        if not self.generators and (self.seeds or any(editor.draws_seeds for editor in editors)):
            raise ValueError("seeds and the stylegan method need generators")
        if self.folder and "nada" in kinds:
            raise ValueError("the nada method redraws seeds, so it cannot edit a folder")
        if unused := self.model_fields_set & {"truncation" if self.folder else "size"}:
            raise ValueError(f"{unused.pop()} has no effect with {'a folder' if self.folder else 'seeds'}")
        for what, names in (
            ("generators", map(generator_name, self.generators)),
            ("targets", self.targets),
            ("seeds", map(str, self.seeds or ())),
            ("methods, counting the unedited pictures,", (safe_name(m.name) for m in self.all_methods)),
        ):
            seen: set[str] = set()
            for name in names:
                if name.casefold() in seen:
                    raise ValueError(f"two {what} are named {name!r}")
                seen.add(name.casefold())
        return self

    @property
    def all_methods(self) -> list[Method]:
        return [SourceMethod(), *self.methods]


def generator_name(generator: str | None) -> str:
    """Its folder in the results. A job on photos needs no generator."""
    if generator is None:
        return "photos"
    return generator.lower() if generator.lower() in STYLEGANS else safe_name(Path(generator).stem)


def read_job(path: str | Path, overrides: Mapping[str, Any] | None = None) -> Job:
    """Relative paths start at the file's folder. `overrides` replace top-level keys."""
    path = Path(path)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise TiclError(f"{path} is over {MAX_FILE_BYTES >> 20} MB: not a job file")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig")) | dict(overrides or {})
        check_version(table.get("version", VERSION), VERSION, "it")
        return Job.model_validate(table, context=path.absolute().parent)
    except ValidationError as error:
        raise TiclError(f"{path}: {_first_problem(error)}") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise TiclError(f"{path} is not TOML in UTF-8: {error}") from error
    except TiclError as error:
        raise TiclError(f"{path}: {error}") from error


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    where = " ".join(f"#{part + 1}" if isinstance(part, int) else part for part in problem["loc"])
    context = problem.get("ctx", {})
    message = {
        "missing": "missing",
        "union_tag_not_found": 'needs a line such as method = "stylegan"',
        "union_tag_invalid": f"method must be one of {context.get('expected_tags')}",
    }.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    return " ".join((f"{where}: {message}" if where else message).splitlines())
