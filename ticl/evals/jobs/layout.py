"""A job's cells and items, and where each is kept. Loads no torch."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from ticl.errors import TiclError
from ticl.evals.jobs.file import Job, Method, generator_name
from ticl.evals.jobs.names import named_pictures, safe_name
from ticl.sun import Light, parse_target


@dataclass(frozen=True)
class Item:
    name: str
    photo: Path | None = None
    seed: int = 0  # what the generator draws if there is no photo


@dataclass(frozen=True)
class Cell:
    """One row of the table, and one folder of pictures."""

    generator: str | None
    target: str
    method: Method

    @property
    def group(self) -> str:
        """Methods are compared within one."""
        return f"{generator_name(self.generator)}/{self.target}"

    @property
    def folder(self) -> str:
        return f"{self.group}/{safe_name(self.method.name)}"

    @property
    def light(self) -> Light:
        """On the ordinary day, so that all pictures of a row aim at the same light."""
        return parse_target(self.target).resolve()[0]

    def fill(self, pattern: Path) -> Path:
        text = str(pattern).replace("{generator}", generator_name(self.generator))
        return Path(text.replace("{target}", self.target))


def cells_of(job: Job) -> list[Cell]:
    """In the table's order."""
    generators: list[str | None] = [*job.generators] or [None]
    return [
        Cell(g, target, method) for g in generators for target in job.targets for method in job.all_methods
    ]


def groups_of(cells: Sequence[Cell]) -> list[list[Cell]]:
    """Each starts with its unedited pictures."""
    return [list(group) for _, group in itertools.groupby(cells, lambda cell: cell.group)]


def items_of(job: Job) -> list[Item]:
    if job.folder is None:
        return [Item(f"seed{seed:04d}", seed=seed) for seed in job.seeds or ()]
    items = [Item(name, path) for name, path in named_pictures(job.folder).items()]
    if len(items) < 2:
        raise TiclError(f"FID needs at least 2 pictures, and {job.folder} has 1")
    return items


@dataclass(frozen=True)
class Results:
    """The output folder. Files appear whole or not at all, so a file that exists is finished."""

    root: Path
    scoring: str  # names the way of scoring, so that changing it keeps the pictures

    @property
    def work(self) -> Path:
        return self.root / "work"

    @property
    def manifest(self) -> Path:
        return self.root / "manifest.json"

    @property
    def tables(self) -> list[Path]:
        return [self.root / name for name in ("table.md", "table.csv", "table.tex", "table-differences.csv")]

    def sheet(self, cell: Cell) -> Path:
        """Of the cell's group, as is `figure`."""
        return self.root / "report" / cell.group / "sheet.jpg"

    def figure(self, cell: Cell) -> Path:
        return self.sheet(cell).with_name("light-and-scene.png")

    def summaries(self) -> list[Path]:
        """The tables, sheets and figures that are there."""
        drawn = (self.root.glob(f"report/*/*/{name}") for name in ("sheet.jpg", "light-and-scene.png"))
        return [path for path in itertools.chain(self.tables, *drawn) if path.exists()]

    def name(self, cell: Cell, item: Item) -> str:
        """A picture's path within the results."""
        return f"images/{cell.folder}/{item.name}.png"

    def image(self, cell: Cell, item: Item) -> Path:
        return self.root / self.name(cell, item)

    def score(self, cell: Cell, item: Item) -> Path:
        return self.work / "scores" / self.scoring / cell.folder / f"{item.name}.npz"

    def is_done(self, cell: Cell, item: Item) -> bool:
        return self.score(cell, item).is_file() and self.image(cell, item).is_file()

    def lock(self, name: str = "job") -> FileLock:
        """The system releases it when its holder is killed."""
        return FileLock(self.work / "locks" / name)

    def made_once(self, name: str, make: Callable[[Path], object]) -> Path:
        """A file that all processes share: one writes it, atomically, while the others wait."""
        path = self.work / name
        with self.lock(name):
            if not path.is_file():
                make(path)
        return path
