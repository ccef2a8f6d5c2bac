"""Photos that are being edited by eye: their previews and corrections, and saving them as a command would."""

import contextlib
import functools
import hashlib
import itertools
import re
import shlex
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ticl.editing.relight.preview import SHOWN_SIDE, Preview
from ticl.editing.relight.settings import RelightSettings
from ticl.errors import TiclError, describe, enough_memory
from ticl.files import OverwriteRule, file_sha256, short_hash
from ticl.generators.relight.masks import Masks
from ticl.images.find import expand_patterns
from ticl.images.label import labelled
from ticl.images.photo import Photo, shrink
from ticl.images.read import read_header, read_photo, read_preview
from ticl.images.write import write_photo
from ticl.options import flag, options_of
from ticl.sun import Light, Target, parse_target
from ticl.workflow.mask_files import (
    MaskKind,
    as_stored,
    existing_masks,
    mask_paths,
    mask_picture,
    read_masks,
)
from ticl.workflow.naming import folded, gather
from ticl.workflow.options import RunOptions, read_options
from ticl.workflow.outcome import Outcome
from ticl.workflow.plan import no_masks, plan_edits
from ticl.workflow.run import editor_for, run_plan

_UNDO_STEPS = 30
_THUMBNAIL_SIDE = 160


@dataclass(frozen=True)
class Choices:
    target: Target
    settings: RelightSettings
    options: RunOptions

    @classmethod
    def of(cls, target: str, given: Mapping[str, Any]) -> "Choices":
        """`given` has the options of `ticl.edit_files`."""
        settings, options = read_options(given)
        assert isinstance(settings, RelightSettings)
        settings.for_target(goal := parse_target(target)).refuse_unused(on_seeds=False)
        return cls(goal, settings, options)


@dataclass(frozen=True, eq=False)
class Corrections:
    masks: Mapping[MaskKind, NDArray] = field(default_factory=dict)

    @functools.cached_property
    def key(self) -> dict[MaskKind, tuple]:
        return {
            kind: (mask.shape, hashlib.sha256(mask.data).hexdigest()) for kind, mask in self.masks.items()
        }


@dataclass(eq=False)
class Shot:
    path: Path
    name: Path  # below the output folder and the masks' folder
    header: Photo
    history: list[Corrections] = field(default_factory=lambda: [Corrections()])

    @property
    def masks(self) -> Masks:
        return Masks(**{str(kind): mask for kind, mask in self.corrections.items()})

    @property
    def corrections(self) -> Mapping[MaskKind, NDArray]:
        return self.history[-1].masks

    @functools.cached_property
    def thumbnail(self) -> Photo:
        return read_preview(self.path, _THUMBNAIL_SIDE)


class Shoot:
    """`copies` is the folder of files that came without a path, as those dropped on a web page do."""

    def __init__(self, output: Path, *, copies: Path | None = None, force: bool = False) -> None:
        self.output, self.copies, self.force = output, copies, force
        self.shots: list[Shot] = []
        self._saved: dict[Path, str] = {}  # each result's hash
        self._networks = threading.RLock()  # drafts do not wait for it
        self._open = functools.lru_cache(maxsize=2)(_opened)

    def add(self, named: Iterable[str | Path]) -> list[str]:
        """Photos and folders. Returns a line about each file that cannot be read."""
        photos, _ = gather(list(expand_patterns(named)), [])
        problems = []
        for path, relative in photos.items():
            if any(path == shot.path for shot in self.shots):
                continue
            try:
                header = read_header(path)
            except (TiclError, OSError) as error:
                problems.append(self.explain(error))
                continue
            taken = {folded(shot.name.with_suffix("")) for shot in self.shots}
            names = itertools.chain([relative], (str(number) / relative for number in itertools.count(2)))
            name = next(name for name in names if folded(name.with_suffix("")) not in taken)
            self.shots.append(Shot(path, name, header))
        return problems

    def take_masks(self, folder: Path) -> None:
        """Corrections to start from. The files are left as they are."""
        found = {shot: paths for shot in self.shots if (paths := existing_masks(folder, shot.name))}
        if not found:
            raise no_masks(folder, self.shots[0].name if self.shots else Path("photo.jpg"))
        for shot, paths in found.items():
            masks = read_masks(paths, read_preview(shot.path, SHOWN_SIDE).size)
            stored = {kind: as_stored(shrink(getattr(masks, kind), SHOWN_SIDE)) for kind in paths}
            shot.history.append(Corrections(stored))

    def load_networks(self, choices: Choices) -> None:
        """Ahead of the first preview, so that a download or a wrong device shows in the terminal."""
        editor_for(choices.settings)

    def light(self, shot: Shot, choices: Choices) -> tuple[Light, str]:
        """And the day that was assumed."""
        return choices.options.light_for(choices.target, shot.header)

    def original(self, shot: Shot, choices: Choices) -> Photo:
        return self._preview(shot, choices).original

    def picture(self, shot: Shot, choices: Choices, *, draft: bool = False) -> Photo:
        """What `save` would write, at the size of a screen. A draft is quicker and softer."""
        settings, (light, _) = choices.settings.for_target(choices.target), self.light(shot, choices)
        with enough_memory("for the preview"), contextlib.nullcontext() if draft else self._networks:
            picture = self._preview(shot, choices).picture(settings, light, shot.masks, draft=draft)
        return labelled(picture, choices.options.label)

    def correct(
        self, shot: Shot, choices: Choices, kind: MaskKind, change: Callable[[NDArray], NDArray]
    ) -> None:
        """`change` gets the mask as it stands."""
        preview, mask = self._preview(shot, choices), shot.corrections.get(kind)
        if kind == "windows" and preview.indoors:
            raise TiclError("this is taken for a room, whose windows show the outside and cannot be lit")
        if mask is None:
            with self._networks:
                mask = getattr(
                    preview.masks(choices.settings.for_target(choices.target), shot.masks),
                    kind,
                )
        shot.history.append(Corrections({**shot.corrections, kind: as_stored(change(mask))}))
        del shot.history[1:-_UNDO_STEPS]

    def undo(self, shot: Shot) -> None:
        del shot.history[max(1, len(shot.history) - 1) :]

    def reset(self, shot: Shot) -> None:
        """Back to what the networks find. This too can be undone."""
        shot.history += [Corrections()] * bool(shot.corrections)

    def command(self, shot: Shot, choices: Choices) -> str:
        """Quoted for a shell. A copy goes by its bare name, so its command is for the original's folder."""

        def written(path: Path) -> str:
            elsewhere = path.absolute() if self.is_copy(shot.path) else path
            name = path.name if self.is_copy(path) else str(elsewhere)
            return "./" * name.startswith("-") + name

        words = ["ticl-edit", written(shot.path), "-t", choices.target.label]
        for group in (choices.settings, choices.options):
            paths = group.input_paths()
            for name, value in group.changed().items():
                words.append(flag(name, options_of(type(group))[name]))
                if not isinstance(value, bool):
                    words.append(written(paths[name]) if name in paths else str(value))
        if shot.corrections:
            words += ["--masks", written(self._masks_folder() / shot.name.parent)]
        return shlex.join(words)

    def is_copy(self, path: Path) -> bool:
        return self.copies is not None and path.is_relative_to(self.copies)

    def explain(self, error: TiclError | OSError) -> str:
        """With copies under their bare names."""
        folder = rf"{re.escape(str(self.copies))}[\\/]\w+[\\/]"
        return re.sub(folder, "", describe(error)) if self.copies else describe(error)

    def needs_saving_for_its_command(self, shot: Shot) -> bool:
        return bool(shot.corrections) and not existing_masks(self._masks_folder(), shot.name)

    def save(self, shot: Shot, choices: Choices) -> Outcome:
        """At full size. It replaces its own earlier result, and any other file only with `force`."""
        try:
            with self._networks:
                outcome = self._save(shot, choices)
        except (TiclError, OSError) as error:
            outcome = Outcome(shot.path, "failed", error=describe(error))
        if outcome.output:
            self._saved[outcome.output] = file_sha256(outcome.output)
        explained = outcome.error and self.explain(TiclError(outcome.error))
        return replace(outcome, source=shot.name, error=explained)

    def _save(self, shot: Shot, choices: Choices) -> Outcome:
        masks = self._write_masks() / shot.name.parent if shot.corrections else None
        options, folder = replace(choices.options, masks=masks), f"{self.output / shot.name.parent}/"
        planned = functools.partial(plan_edits, [shot.path], [], choices.target, folder, choices.settings)
        plan = planned(options)
        (task,) = plan.tasks
        if task.error and task.output.is_file():
            is_own = self._saved.get(task.output) == file_sha256(task.output)
            rule = OverwriteRule(self.force or is_own, [other.path for other in self.shots])
            rule.check(task.output)
            plan = planned(replace(options, force=True))
        (outcome,) = run_plan(plan)
        return outcome

    def _masks_folder(self) -> Path:
        """Named by what it holds, so that no mask is ever replaced and earlier commands stay true."""
        keys = {shot.name.as_posix(): shot.history[-1].key for shot in self.shots if shot.corrections}
        return self.output / f"masks-{short_hash(keys)[:8]}"

    def _write_masks(self) -> Path:
        folder = self._masks_folder()
        for shot in self.shots:
            for kind, mask in shot.corrections.items():
                if not (path := mask_paths(folder, shot.name)[kind]).exists():
                    write_photo(mask_picture(mask, mask.shape), path)
        return folder

    def _preview(self, shot: Shot, choices: Choices) -> Preview:
        return self._open(shot.path, choices.options.size, choices.settings.device)


def _opened(path: Path, longest_side: int | None, device: str | None) -> Preview:
    photo = read_preview(path, longest_side) if longest_side else read_photo(path)
    return Preview(photo, RelightSettings(device=device))
