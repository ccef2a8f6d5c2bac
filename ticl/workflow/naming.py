"""Which pictures a run edits, and a name of its own for each result."""

import itertools
import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from ticl.errors import TiclError
from ticl.images.find import images_in
from ticl.images.formats import is_video, output_suffix
from ticl.images.read import read_mark
from ticl.workflow.mask_files import is_mask_name


def gather(named: Sequence[Path], masks: Collection[Path]) -> tuple[dict[Path, Path], list[Path]]:
    """Each photo with its path below the folder that was named, and the earlier edits that were left out."""
    found: dict[str, tuple[Path, Path]] = {}
    earlier = []
    stems = {path.with_name(path.stem) for path in named if path.name}
    not_photos = set(map(os.path.realpath, masks))
    for path in named:
        if path.is_dir():
            for file in itertools.filterfalse(is_mask_name, images_in(path)):
                if read_mark(file):
                    earlier.append(file)
                elif (real := os.path.realpath(file)) not in not_photos:
                    found.setdefault(real, (file, file.relative_to(path)))
        elif is_mask_name(path) and len(named) > 1:  # caught by *.png
            continue
        elif _extends(path, stems) and read_mark(
            path
        ):  # a second run of *.jpg also names the first's results
            earlier.append(path)
        else:
            found.setdefault(os.path.realpath(path), (path, Path(path.name)))
    if not found:
        raise TiclError(f"{named[0]} holds no photos but earlier edits; name those files to edit them again")
    return dict(found.values()), earlier


def _extends(path: Path, stems: Collection[Path]) -> bool:
    """Whether the name is another's with an ending added, as photo_2200 is to photo."""
    ends = (index for index, letter in enumerate(path.stem) if letter == "_" and index)
    return any(path.parent / path.stem[:end] in stems for end in ends)


def distinct_names(photos: dict[Path, Path], beside: bool, format: str | None) -> dict[Path, Path]:
    """A name for each photo that no other shares, even on a disk that ignores letter case.

    It is the photo's own path if results go `beside` their photos, and relative otherwise.
    """
    groups = defaultdict(list)
    for photo, relative in photos.items():
        suffix = f".{format}" if format and not is_video(photo) else output_suffix(photo)
        name = (photo if beside else relative).with_suffix(suffix)
        groups[folded(name)].append((photo, name))
    names: dict[Path, Path] = {}
    taken = {key for key, group in groups.items() if len(group) == 1}
    for group in groups.values():
        if len(group) == 1:
            names.update(group)
            continue
        folders = [photo.absolute().parent.parts for photo, _ in group]
        shared = len(os.path.commonprefix(folders))  # noqa: RUF071 (these are tuples of names)
        for (photo, name), folder in sorted(zip(group, folders, strict=True)):
            stem, count = "_".join([*(part.strip(":\\/") for part in folder[shared:]), photo.stem]), 1
            name = name.with_stem(stem)
            while folded(name) in taken:
                name = name.with_stem(f"{stem}-{(count := count + 1)}")
            taken.add(folded(name))
            names[photo] = name
    return names


def folded(path: Path) -> str:
    return unicodedata.normalize("NFC", os.path.abspath(path)).casefold()  # noqa: PTH100 (keeps links)
