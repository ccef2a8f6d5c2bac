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
from itertools import combinations, cycle, islice
from pathlib import Path
from typing import Any

import jinja2

from ticl.errors import TiclError
from ticl.files import file_sha256, scratch_folder, write_text
from ticl.sun import parse_target
from ticl.tables import write_csv
from ticl.user_study import design, pictures
from ticl.user_study.options import StudyOptions
from ticl.user_study.study import (
    FORM_FILE,
    SCALE,
    SIDES,
    TASK_VERSIONS,
    Pair,
    Stimulus,
    StudyKey,
    check_private,
    key_path,
)
from ticl.user_study.tree import StudyScene, find_scenes

_QUESTIONS = {
    "rating": "How convincingly does the edit show the same scene at {target}?",
    "choice": "Which edit shows the same scene at {target} more convincingly?",
}
_CHECK_SCORES = {"rating": (2, 5, 1, 4), "choice": (2, 1)}


@dataclass(frozen=True)
class ExportedStudy:
    key: StudyKey
    key_path: Path
    notes: list[str]


@dataclass
class _Trials:
    """Collects the trials and their pictures. An id is a hash of a private file, so it betrays no method."""

    options: StudyOptions
    shown: dict[str, dict[str, Any]] = field(default_factory=dict)
    files: dict[Path, dict[str, Path | str]] = field(default_factory=lambda: defaultdict(dict))
    source_ids: dict[Path, str] = field(default_factory=dict)
    stimuli: dict[str, Stimulus] = field(default_factory=dict)
    mirrors: dict[str, str] = field(default_factory=dict)  # each pair's trial with A and B exchanged

    def add_scene(self, scene: StudyScene) -> list[str]:
        """A trial for each method's edit, or for each pair of them."""
        edits = {method: self._picture(scene, file, "edit", method) for method, file in scene.edits.items()}
        if self.options.task == "rating":
            return [self._stimulus(scene, {method: edit}) for method, edit in edits.items()]
        pairs = {
            self._stimulus(scene, dict(pair)): self._stimulus(scene, dict(pair[::-1]))
            for pair in combinations(edits.items(), 2)
        }
        self.mirrors |= pairs
        return list(pairs)

    def add_practice(self, scene: StudyScene, number: int) -> str:
        """They go through the methods, to show the range of quality."""
        files = list(scene.edits.values())
        first = number * len(files) // self.options.practice
        shown = [files[first], files[first - 1]] if self.options.task == "choice" else [files[first]]
        return self._trial(scene, [self._picture(scene, file, f"practice {number}") for file in shown])

    def add_check(self, scene: StudyScene, number: int, score: int) -> str:
        answer, copies = (SIDES[score - 1], 2) if self.options.task == "choice" else (str(score), 1)
        return self._trial(scene, [self._picture(scene, answer, f"check {number}")] * copies)

    def _stimulus(self, scene: StudyScene, edits: dict[str, str]) -> str:
        method, *rival = edits
        name = "/".join(filter(None, (scene.heading, " vs ".join(edits), scene.name)))
        common = {"name": name, "method": method, "group": scene.heading, "scene": scene.name}
        trial = self._trial(scene, list(edits.values()))
        self.stimuli[trial] = Pair(**common, rival=rival[0]) if rival else Stimulus(**common)
        return trial

    def _trial(self, scene: StudyScene, edits: list[str]) -> str:
        """A trial with one edit has that picture's id."""
        target = parse_target(self.options.target) if self.options.target else scene.target
        when = target.label if target else "another time of day"
        question = (self.options.question or _QUESTIONS[self.options.task]).replace("{target}", when)
        shown = {"source": self.source_ids[scene.source], "question": question, "when": when}
        trial = edits[0] if len(edits) == 1 else _digest(edits)
        self.shown[trial] = shown if len(edits) == 1 else {**shown, "edits": edits}
        return trial

    def _picture(self, scene: StudyScene, edit: Path | str, *role: str) -> str:
        """`edit` is a file, or the answer that an attention check asks for."""
        if scene.source not in self.source_ids:
            self.source_ids[scene.source] = self._id(scene.source, scene.group, scene.name)
        blind = self._id(edit if isinstance(edit, Path) else scene.source, scene.group, scene.name, *role)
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
    trials = _Trials(options)
    by_scene = [trials.add_scene(scene) for scene in scenes]
    if not all(by_scene):
        raise TiclError(f"a choice needs two methods in every group, and {results} has a group with one")
    if options.trials < (most := max(map(len, by_scene))):
        raise TiclError(f"--trials must be at least {most}, as raters get all the trials of a scene")
    extra = cycle(spare or scenes)
    practice = [trials.add_practice(next(extra), number) for number in range(options.practice)]
    asked = enumerate(islice(cycle(_CHECK_SCORES[options.task]), options.checks))
    checks = {trials.add_check(next(extra), number, score): score for number, score in asked}

    per_rater = min(len(scenes), options.trials // most)
    if per_rater * options.raters < len(scenes):
        raise TiclError(
            f"{options.raters} raters with {options.trials} trials each cannot cover {len(scenes)} scenes; "
            "raise --raters or --trials, or lower --scenes"
        )
    assigned = design.assign_scenes([scene.group for scene in scenes], per_rater, options.raters, rng)
    lists = design.order_trials(by_scene, assigned, rng)
    if options.task == "choice":
        lists = design.alternate_sides(lists, trials.mirrors, rng)
    form: dict[str, Any] = {
        "version": TASK_VERSIONS[options.task],
        "title": options.title,
        "scale": SIDES if options.task == "choice" else SCALE,
        "code": options.code,
        "trials": dict(sorted(trials.shown.items())),
        "practice": practice,
        "lists": [design.with_checks(one, list(checks), rng) for one in lists],
    }
    form["study"] = _digest([form, options.size])
    key = StudyKey(
        study=form["study"],
        stimuli=trials.stimuli,
        checks=checks,
        practice=practice,
        trials=min(map(len, lists)),
        code=options.code,
    )

    with scratch_folder(folder.resolve().parent) as scratch:
        draft = scratch / "study"
        _write_pictures(trials, draft / "images", on_progress)
        _write_pages(form, draft, options)
        _check_destination(folder, key_file)  # again, as the pictures took a while
        stored = {"version": TASK_VERSIONS[options.task], **asdict(key), "plan": asdict(options)}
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


def _write_pages(form: dict[str, Any], folder: Path, options: StudyOptions) -> None:
    is_choice = options.task == "choice"
    captions = ["Original", *(SIDES if is_choice else ["Edit"])]
    templates = jinja2.Environment(loader=jinja2.PackageLoader("ticl.user_study", "form"), autoescape=True)
    for page in ("index.html", "print.html"):
        text = templates.get_template(page).render(form=form, is_choice=is_choice, captions=captions)
        write_text(folder / page, text)
    write_text(folder / FORM_FILE, json.dumps(form))
    images = f"{options.base_url.rstrip('/')}/images" if options.base_url else "images"
    rows = []
    for number, order in enumerate(form["lists"], 1):
        for position, blind in enumerate(form["practice"] + order, 1):
            trial = form["trials"][blind]
            urls = (f"{images}/{picture}.jpg" for picture in (trial["source"], *trial.get("edits", [blind])))
            rows.append([number, position, blind, trial["question"], *urls, None, None])
    header = ["list", "position", "stimulus", "question", *(f"{name.lower()}_url" for name in captions)]
    write_csv(folder / "survey.csv", [*header, "rater", "choice" if is_choice else "score"], rows)
