"""Sources and their edits, from a job's results or any tree with a folder per method."""

import functools
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from ticl.errors import TiclError
from ticl.images.find import images_in
from ticl.sun import Target, parse_target
from ticl.user_study.study import is_study

Group = tuple[str, ...]  # the folders around the method's, such as ("lhq", "night")


@dataclass(frozen=True)
class StudyScene:
    group: str  # its folders, from which the study's ids are made
    heading: str  # the group's name in the results
    name: str
    target: Target | None
    source: Path
    edits: dict[str, Path]  # by method


def find_scenes(results: Path, source: str = "source") -> tuple[list[StudyScene], list[str]]:
    """The scenes that every method of their group has edited, and a note on any others."""
    folders = _method_folders(results)
    sources = {group: files for (group, method), files in folders.items() if method.lower() == source.lower()}
    if not sources:
        raise TiclError(f"{results} has no folder {source!r} of unedited pictures; name it with --source")
    groups: dict[Group, dict[str, dict[str, Path]]] = defaultdict(dict)
    for (group, method), files in folders.items():
        if method.lower() != source.lower():
            groups[group][method] = files
    if not groups:
        raise TiclError(f"{results} has no folders of edits beside {source!r}")
    scenes, notes = [], []
    for group, methods in groups.items():
        label = "/".join(group)
        where = f"{results} ({label})" if label else results
        nearest = max((other for other in sources if set(other) <= set(group)), key=len, default=None)
        if nearest is None:
            raise TiclError(f"{where} has no folder {source!r}, beside the methods or above them")
        originals = sources[nearest]
        if strangers := [method for method, files in methods.items() if files.keys().isdisjoint(originals)]:
            folder = next(iter(methods[strangers[0]].values())).parent
            raise TiclError(f"no picture in {folder} is named like one in {source!r}")
        complete = set(originals).intersection(*methods.values())
        if not complete:
            raise TiclError(f"no picture in {where} was edited by every method")
        if partial := sorted(set().union(*methods.values()) - complete):
            listed = ", ".join(partial[:5]) + ", …" * (len(partial) > 5)
            notes.append(f"{where}: left out {len(partial)} lacking a source or a method: {listed}")
        target = next(filter(None, map(_target_of, reversed(group))), None)
        heading = _job_heading(group, target) if _is_job(results) else label
        for name in sorted(complete):
            edits = {method: files[name] for method, files in methods.items()}
            scenes.append(
                StudyScene(
                    group=label,
                    heading=heading,
                    name=name,
                    target=target,
                    source=originals[name],
                    edits=edits,
                )
            )
    return scenes, notes


def _is_job(results: Path) -> bool:
    return (results / "manifest.json").is_file() and (results / "images").is_dir()


def _job_heading(group: Group, target: Target | None) -> str:
    """A job's folders spell 22:00 as 22h00, and have "photos" in place of a generator."""
    names = [name for name in group[:-1] if name != "photos"]
    return "/".join([*names, target.label] if target else group)


def _method_folders(results: Path) -> dict[tuple[Group, str], dict[str, Path]]:
    if not results.is_dir():
        raise TiclError(f"{results} is not a folder")
    is_job = _is_job(results)
    root = results / "images" if is_job else results
    exported = functools.cache(is_study)
    folders: dict[tuple[Group, str], dict[str, Path]] = defaultdict(dict)
    for file in images_in(root):
        parts = file.relative_to(root).with_suffix("").parts
        if len(parts) == 1 or exported(file.parent.parent):
            continue
        *group, method, name = map(unquote, parts) if is_job else parts  # jobs percent-encode names
        if group and _target_of(method) and not any(map(_target_of, group)):  # ours/night/ is night/ours/
            method, group[-1] = group[-1], method
        if (other := folders[tuple(group), method].setdefault(name, file)) != file:
            raise TiclError(f"{other} and {file.name} differ only in their extension; keep one")
    return folders


@functools.cache
def _target_of(folder: str) -> Target | None:
    if re.fullmatch(r"\d\d?", folder):  # more likely the number of a run or a method than an hour
        return None
    try:
        return parse_target(re.sub(r"(?<=\d)[-_](?=\d)", ":", folder))
    except TiclError:
        return None
