"""The options of `ticl study export`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from ticl.options import Option, Options


@dataclass(frozen=True, kw_only=True)
class StudyOptions(Options):
    task: Annotated[Literal["rating", "choice"], Option("Rate each edit, or choose between two.")] = "rating"
    scenes: Annotated[int, Option("Scenes drawn for each generator and target.", within=(1, 10**6))] = 20
    trials: Annotated[int, Option("The most edits, or pairs, for one rater.", within=(1, 2000))] = 100
    raters: Annotated[int, Option("Balanced lists; more raters reuse them.", within=(1, 1000))] = 30
    practice: Annotated[int, Option("Opening trials that do not count.", within=(0, 50))] = 3
    checks: Annotated[int, Option("Attention checks per rater.", within=(0, 50))] = 2
    size: Annotated[int, Option("Longest side of the pictures.", within=(64, 8192))] = 1024
    seed: Annotated[int, Option("Fixes the scenes, subsets and orders.", within=(-(2**63), 2**63))] = 0
    source: Annotated[str, Option("The folder of unedited pictures.")] = "source"
    target: Annotated[str | None, Option("The time asked about. Default: from the folders.", "TIME")] = None
    question: Annotated[str | None, Option("Your own question; {target} is filled in.", "TEXT")] = None
    title: Annotated[str, Option("The heading that raters see.", "TEXT")] = "Rate edited pictures"
    code: Annotated[str | None, Option("One completion code for all. Default: one each.", "TEXT")] = None
    base_url: Annotated[str, Option("Where OUTPUT will be hosted, for survey.csv's links.", "URL")] = ""
