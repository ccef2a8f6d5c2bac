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
from ticl.user_study.study import FORM_FILE, SCALE, VERSION, Stimulus, StudyKey, check_private, key_path
from ticl.user_study.tree import StudyScene, find_scenes

QUESTION = "How convincingly does the edit show the same scene at {target}?"
_CHECK_SCORES = (2, 5, 1, 4)


@dataclass(frozen=True, kw_only=True)
class StudyOptions:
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
class ExportedStudy:
    key: StudyKey
    key_path: Path
    notes: list[str]


@dataclass
class _Trials:
    """Collects the trials and their pictures. An id is a hash of a private file, so it betrays no method."""

    options: StudyOptions
    shown: dict[str, dict[str, str]] = field(default_factory=dict)
    files: dict[Path, dict[str, Path | int]] = field(default_factory=lambda: defaultdict(dict))
    source_ids: dict[Path, str] = field(default_factory=dict)

    def add(self, scene: StudyScene, edit: Path | int, *role: str) -> str:
        """`edit` is a file, or the score that an attention check asks for."""
        if scene.source not in self.source_ids:
            self.source_ids[scene.source] = self._id(scene.source, scene.group, scene.name)
        blind = self._id(edit if isinstance(edit, Path) else scene.source, scene.group, scene.name, *role)
        target = parse_target(self.options.target) if self.options.target else scene.target
        when = target.label if target else "another time of day"
        question = self.options.question.replace("{target}", when)
        self.shown[blind] = {"source": self.source_ids[scene.source], "question": question, "when": when}
        self.files[scene.source][blind] = edit
        return blind

    def _id(self, file: Path, *role: str) -> str:
        return _digest([file_sha256(file), self.options.seed, *role])


def export(
    results: Path,
    folder: Path,
    options: StudyOptions | None = None,
    key_file: Path | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> ExportedStudy:
    """Write `folder`, which can be handed out, and the key beside it. The same inputs give the same study."""
    options, key_file = options or StudyOptions(), key_file or key_path(folder)
    _check_destination(folder, key_file)
    found, notes = find_scenes(results, options.source)
    rng = random.Random(options.seed)
    scenes, spare = _choose(found, options.scenes, rng)
    if spare:
        notes.append(f"drew {len(scenes)} of {len(found)} scenes; --scenes takes more from each group")
    methods = max(len(scene.edits) for scene in scenes)
    if options.trials < methods:
        raise TiclError(f"--trials must be at least {methods}, as raters see every method's edit of a scene")

    trials, stimuli, edits = _Trials(options), {}, []
    for scene in scenes:
        edits.append([trials.add(scene, file, "edit", method) for method, file in scene.edits.items()])
        for blind, method in zip(edits[-1], scene.edits, strict=True):
            name = "/".join(filter(None, (scene.group, method, scene.name)))
            stimuli[blind] = Stimulus(name=name, method=method, group=scene.group, scene=scene.name)
    extra = [(spare or scenes)[n % len(spare or scenes)] for n in range(options.practice + options.checks)]
    practice, checks = [], {}
    for n, scene in enumerate(extra[: options.practice]):
        files = list(scene.edits.values())  # spread over the methods, to show the range of quality
        practice.append(trials.add(scene, files[n * len(files) // options.practice], f"practice {n}"))
    for n, scene in enumerate(extra[options.practice :]):
        score = _CHECK_SCORES[n % len(_CHECK_SCORES)]
        checks[trials.add(scene, score, f"check {n}")] = score

    per_rater = min(len(scenes), options.trials // methods)
    if per_rater * options.raters < len(scenes):
        raise TiclError(
            f"{options.raters} raters with {options.trials} trials each cannot cover {len(scenes)} scenes; "
            "raise --raters or --trials, or lower --scenes"
        )
    assigned = design.assign_scenes([scene.group for scene in scenes], per_rater, options.raters, rng)
    lists = design.order_trials(edits, assigned, rng)
    form: dict[str, Any] = {
        "version": VERSION,
        "title": options.title,
        "scale": SCALE,
        "code": options.code,
        "trials": dict(sorted(trials.shown.items())),
        "practice": practice,
        "lists": [design.with_checks(one, list(checks), rng) for one in lists],
    }
    form["study"] = _digest([form, options.size])
    key = StudyKey(
        study=form["study"],
        stimuli=stimuli,
        checks=checks,
        practice=practice,
        trials=min(map(len, lists)),
        code=options.code,
    )

    with scratch_folder(folder.resolve().parent) as scratch:
        draft = scratch / "study"
        _write_pictures(trials, draft / "images", on_progress)
        _write_pages(form, draft, options.base_url)
        _check_destination(folder, key_file)  # again, as the pictures took a while
        stored = {"version": VERSION, **asdict(key), "plan": asdict(options)}
        write_text(key_file, json.dumps(stored, indent=1))
        shutil.copytree(draft, folder, copy_function=shutil.move, dirs_exist_ok=True)
    return ExportedStudy(key=key, key_path=key_file, notes=notes)


def _check_destination(folder: Path, key_file: Path) -> None:
    check_private(key_file, "the key names the methods, so it", folder)
    if folder.exists() and any(folder.iterdir()):
        raise TiclError(f"{folder} is not empty; choose a new folder")
    if key_file.exists():
        raise TiclError(f"{key_file} exists, and votes cannot be read without their key; choose another name")


def _choose(scenes: list[StudyScene], per_group: int, rng: random.Random) -> tuple[list[StudyScene], ...]:
    """The drawn scenes, and the rest in random order."""
    ranks = {name: rng.random() for name in sorted({scene.name for scene in scenes})}
    chosen: dict[str, list[StudyScene]] = {scene.group: [] for scene in scenes}
    spare: list[StudyScene] = []
    for scene in sorted(scenes, key=lambda scene: ranks[scene.name]):  # groups get the same pictures
        (chosen[scene.group] if len(chosen[scene.group]) < per_group else spare).append(scene)
    return [scene for group in chosen.values() for scene in group], spare


def _digest(content: object) -> str:
    # The letter stops spreadsheets from reading an id such as 12e345 as a number.
    return "s" + hashlib.sha256(json.dumps(content).encode()).hexdigest()[:11]


def _write_pictures(trials: _Trials, folder: Path, on_progress: Callable[[int, int], None] | None) -> None:
    def write(path: Path) -> None:
        source = pictures.load(path, trials.options.size)
        pictures.save(source, folder / f"{trials.source_ids[path]}.jpg")
        for blind, edit in sorted(trials.files[path].items()):  # by id, or file times would betray methods
            if isinstance(edit, Path):
                picture = pictures.load(edit, trials.options.size, source=source)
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
