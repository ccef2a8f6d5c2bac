"""From edited pictures to a blind form and its key."""

import hashlib
import json
import os
import random
import shutil
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import jinja2

from ticl.errors import TiclError
from ticl.files import file_sha256, scratch_folder, write_text
from ticl.sun import parse_target
from ticl.tables import write_csv
from ticl.user_study import design, pictures
from ticl.user_study.study import FORM_FILE, SCALE, VERSION, Key, Stimulus, check_private, key_path
from ticl.user_study.tree import Scene, find_scenes

QUESTION = "How convincingly does the edit show the same scene at {target}?"
_CHECK_SCORES = (2, 5, 1, 4)


@dataclass(frozen=True)
class Plan:
    scenes: int = 20  # drawn from each group
    trials: int = 100  # the most that one rater is given
    raters: int = 30
    practice: int = 3
    checks: int = 2
    size: int = 1024
    seed: int = 0
    source: str = "source"
    target: str | None = None
    question: str = QUESTION
    title: str = "Rate edited pictures"
    code: str | None = None
    base_url: str = ""


@dataclass(frozen=True)
class Exported:
    key: Key
    key_path: Path
    notes: list[str]


@dataclass
class _Trials:
    """Each trial's id names its edited picture. Ids hash files that raters never get, so they say nothing."""

    plan: Plan
    shown: dict[str, dict[str, str]] = field(default_factory=dict)
    files: dict[Path, dict[str, Path | int]] = field(default_factory=lambda: defaultdict(dict))
    source_ids: dict[Path, str] = field(default_factory=dict)

    def add(self, scene: Scene, edit: Path | int, *role: str) -> str:
        """`edit` is a file, or the score that an attention check asks for."""
        if scene.source not in self.source_ids:
            self.source_ids[scene.source] = self._id(scene.source, scene.group, scene.name)
        blind = self._id(edit if isinstance(edit, Path) else scene.source, scene.group, scene.name, *role)
        target = parse_target(self.plan.target) if self.plan.target else scene.target
        when = target.label if target else "another time of day"
        question = self.plan.question.replace("{target}", when)
        self.shown[blind] = {"source": self.source_ids[scene.source], "question": question, "when": when}
        self.files[scene.source][blind] = edit
        return blind

    def _id(self, file: Path, *role: str) -> str:
        return _digest([file_sha256(file), self.plan.seed, *role])


def export(
    results: Path,
    folder: Path,
    plan: Plan | None = None,
    key_file: Path | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Exported:
    """Write `folder`, which can be handed out, and the key beside it. The same inputs give the same study."""
    plan, key_file = plan or Plan(), key_file or key_path(folder)
    _check_destination(folder, key_file)
    found, notes = find_scenes(results, plan.source)
    rng = random.Random(plan.seed)
    scenes, spare = _choose(found, plan.scenes, rng)
    if spare:
        notes.append(f"drew {len(scenes)} of {len(found)} scenes; --scenes takes more from each group")
    methods = max(len(scene.edits) for scene in scenes)
    if plan.trials < methods:
        raise TiclError(f"--trials must be at least {methods}, as raters see every method's edit of a scene")

    trials, stimuli, edits = _Trials(plan), {}, []
    for scene in scenes:
        edits.append([trials.add(scene, file, "edit", method) for method, file in scene.edits.items()])
        for blind, method in zip(edits[-1], scene.edits, strict=True):
            name = "/".join(filter(None, (scene.group, method, scene.name)))
            stimuli[blind] = Stimulus(name, method, scene.group, scene.name)
    extra = [(spare or scenes)[n % len(spare or scenes)] for n in range(plan.practice + plan.checks)]
    practice, checks = [], {}
    for n, scene in enumerate(extra[: plan.practice]):
        files = list(scene.edits.values())  # spread over the methods, to show the range of quality
        practice.append(trials.add(scene, files[n * len(files) // plan.practice], f"practice {n}"))
    for n, scene in enumerate(extra[plan.practice :]):
        score = _CHECK_SCORES[n % len(_CHECK_SCORES)]
        checks[trials.add(scene, score, f"check {n}")] = score

    per_rater = min(len(scenes), plan.trials // methods)
    if per_rater * plan.raters < len(scenes):
        raise TiclError(
            f"{plan.raters} raters with {plan.trials} trials each cannot cover {len(scenes)} scenes; "
            "raise --raters or --trials, or lower --scenes"
        )
    lists = design.orders(edits, design.deal([s.group for s in scenes], per_rater, plan.raters, rng), rng)
    form: dict[str, Any] = {
        "version": VERSION,
        "title": plan.title,
        "scale": SCALE,
        "code": plan.code,
        "trials": dict(sorted(trials.shown.items())),
        "practice": practice,
        "lists": [design.with_checks(one, list(checks), rng) for one in lists],
    }
    form["study"] = _digest([form, plan.size])
    key = Key(form["study"], stimuli, checks, practice, min(map(len, lists)), plan.code)

    with scratch_folder(folder.resolve().parent) as scratch:
        draft = scratch / "study"
        _write_pictures(trials, draft / "images", on_progress)
        _write_pages(form, draft, plan.base_url)
        _check_destination(folder, key_file)  # again, as the pictures took a while
        write_text(key_file, json.dumps({"version": VERSION, **asdict(key), "plan": asdict(plan)}, indent=1))
        shutil.copytree(draft, folder, copy_function=shutil.move, dirs_exist_ok=True)
    return Exported(key, key_file, notes)


def _check_destination(folder: Path, key_file: Path) -> None:
    check_private(key_file, "the key names the methods, so it", folder)
    if folder.exists() and any(folder.iterdir()):
        raise TiclError(f"{folder} is not empty; choose a new folder")
    if key_file.exists():
        raise TiclError(f"{key_file} exists, and votes cannot be read without their key; choose another name")


def _choose(scenes: list[Scene], per_group: int, rng: random.Random) -> tuple[list[Scene], list[Scene]]:
    """The drawn scenes, and the rest in random order."""
    ranks = {name: rng.random() for name in sorted({scene.name for scene in scenes})}
    chosen: dict[str, list[Scene]] = {scene.group: [] for scene in scenes}
    spare: list[Scene] = []
    for scene in sorted(scenes, key=lambda scene: ranks[scene.name]):  # groups get the same pictures
        (chosen[scene.group] if len(chosen[scene.group]) < per_group else spare).append(scene)
    return [scene for group in chosen.values() for scene in group], spare


def _digest(content: object) -> str:
    # The letter stops spreadsheets from reading an id such as 12e345 as a number.
    return "s" + hashlib.sha256(json.dumps(content).encode()).hexdigest()[:11]


def _write_pictures(trials: _Trials, folder: Path, on_progress: Callable[[int, int], None] | None) -> None:
    def write(path: Path) -> None:
        source = pictures.load(path, trials.plan.size)
        pictures.save(source, folder / f"{trials.source_ids[path]}.jpg")
        for blind, edit in sorted(trials.files[path].items()):  # or the files' times would group the methods
            if isinstance(edit, Path):
                picture = pictures.load(edit, trials.plan.size, like=source)
            else:
                picture = pictures.attention_check(source, edit)
            pictures.save(picture, folder / f"{blind}.jpg")

    folder.mkdir(parents=True)
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        for done, _ in enumerate(pool.map(write, trials.files), 1):
            if on_progress:
                on_progress(done, len(trials.files))


def _write_pages(form: dict[str, Any], folder: Path, base_url: str) -> None:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("ticl.user_study", "form"), autoescape=True)
    for page in ("index.html", "print.html"):
        write_text(folder / page, templates.get_template(page).render(form=form))
    write_text(folder / FORM_FILE, json.dumps(form))
    images = f"{base_url.rstrip('/')}/images" if base_url else "images"
    rows = []
    for number, order in enumerate(form["lists"], 1):
        for position, blind in enumerate(form["practice"] + order, 1):
            trial = form["trials"][blind]
            source, edit = f"{images}/{trial['source']}.jpg", f"{images}/{blind}.jpg"
            rows.append([number, position, blind, trial["question"], source, edit, None, None])
    header = ["list", "position", "stimulus", "question", "original_url", "edit_url", "rater", "score"]
    write_csv(folder / "survey.csv", header, rows)
