"""The photo index on disk, and keeping it up to date. Reading it loads no torch."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ticl.errors import TiclError, expecting
from ticl.features.cache import OnProgress, cached_features
from ticl.files import OverwriteRule, atomic_path, check_version, file_sha256, file_stamp

if TYPE_CHECKING:
    from ticl.estimation.head import Head

VERSION = 2
_ARRAYS = ("content", "time", "hours")
_NARROW = 64  # neighbours in so few dimensions are too close for half precision to rank


@dataclass(frozen=True)
class Index:
    files: list[str]  # absolute
    stamps: list[str]  # each file's size and times when it was embedded
    vectors: dict[str, NDArray]  # as `embed` gives them, one row per file
    head: str | None  # its path, or None for the default one
    head_hash: str

    def save(self, path: Path, replacing: str = "") -> None:
        """`replacing` is the stamp of the index that this one updates. No other file is replaced."""
        record = {"version": VERSION} | {key: value for key, value in vars(self).items() if key != "vectors"}
        arrays = {"record": np.frombuffer(json.dumps(record).encode(), np.uint8), **self.vectors}
        with atomic_path(path, force=bool(replacing)) as temporary, temporary.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
            if stamp_of(path) != replacing:
                raise TiclError(f"something else wrote {path} meanwhile; run `ticl index` again")


@dataclass(frozen=True)
class IndexUpdate:
    total: int
    added: int
    changed: int
    removed: int
    problems: list[str]  # one line for each file that could not be read


def load_index(path: Path) -> Index:
    with expecting(path, "index from `ticl index`"), np.load(path) as arrays:
        record = json.loads(arrays["record"].tobytes())
        check_version(version := record.pop("version"), VERSION, path)
        if version == 1:  # some pictures were misread then, so an update asks the feature cache again
            record["stamps"] = ["unknown"] * len(record["files"])
        return Index(vectors={space: arrays[space] for space in _ARRAYS}, **record)


def update_index(
    photos: Iterable[str | Path],
    path: Path,
    head: Path | None = None,
    device: str | None = None,
    on_progress: OnProgress | None = None,
) -> IndexUpdate:
    """Add `photos`, files or folders, to the index at `path`.

    Photos that it already holds stay for as long as they exist, and are embedded again only if they or the
    head have changed. Without `head`, an existing index keeps its own.
    """
    from ticl.images.find import find_images

    old_stamp = stamp_of(path)
    old = load_index(path) if old_stamp else Index(files=[], stamps=[], vectors={}, head=None, head_hash="")
    OverwriteRule(force=True).check(path)
    rows = {file: row for row, file in enumerate(old.files)}
    stamps = {file: stamp for file in rows if (stamp := stamp_of(file))}
    stamps |= {str(file.resolve()): stamp_of(file) for file in find_images(photos)}

    head_path = str(head.resolve()) if head else old.head
    model, head_hash = load_hashed_head(head_path)
    current = old.stamps if head_hash == old.head_hash else [None] * len(rows)
    kept = {file: rows[file] for file in stamps if file in rows and stamps[file] == current[rows[file]]}
    stale = [file for file in stamps if file not in kept]
    found = cached_features([*map(Path, stale)], model.backbone, model.preprocessing, device, on_progress)
    fresh = [stale[position] for position in found.kept]
    if not (files := [*kept, *fresh]):
        raise TiclError(f"no photo could be indexed: {next(iter(found.problems), 'none is left')}")

    parts = [{space: old.vectors[space][list(kept.values())] for space in _ARRAYS}] if kept else []
    parts += [embed(model, found.vectors)] if fresh else []
    vectors = {space: np.concatenate([part[space] for part in parts]) for space in _ARRAYS}
    kept_stamps = [stamps[file] for file in files]
    new = Index(files=files, stamps=kept_stamps, vectors=vectors, head=head_path, head_hash=head_hash)
    new.save(path, old_stamp)
    changed = sum(file in rows for file in fresh)
    counts = {"added": len(fresh) - changed, "changed": changed, "removed": len(rows) - len(kept) - changed}
    return IndexUpdate(total=len(files), **counts, problems=found.problems)


def embed(head: "Head", features: NDArray) -> dict[str, NDArray]:
    """From CLIP features: unit CLIP (`content`) and TICL (`time`) embeddings, and class probabilities."""
    import torch
    import torch.nn.functional as F

    with torch.no_grad():
        tensor = torch.from_numpy(features)
        time = head.embed(tensor)
        return {
            "content": F.normalize(tensor, dim=1).half().numpy(),
            "time": (time.half() if time.shape[1] > _NARROW else time).numpy(),
            "hours": head.probabilities(tensor).numpy(),
        }


def load_hashed_head(path: str | None) -> "tuple[Head, str]":
    """The hash tells when a head has been retrained, or the default one replaced by an upgrade."""
    from ticl.estimation.head_file import DEFAULT_HEAD, load_head

    file = Path(path or DEFAULT_HEAD)
    return load_head(file), file_sha256(file)


def stamp_of(file: Path | str) -> str:
    """Empty once the file is gone."""
    try:
        return file_stamp(file)
    except OSError:
        return ""
