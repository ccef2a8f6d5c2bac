"""Backbone features of image files, computed once.

There is one SQLite file per backbone and preprocessing. Vectors are filed under the hash of the image
file, so a moved or copied photo is not embedded again and a changed one is. Torch is imported only if
something is missing.
"""

import hashlib
import sqlite3
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ticl.backbones.named import BACKBONES, check_backbone, is_clip
from ticl.catalogue.hub import VIT_L
from ticl.errors import TiclError
from ticl.files import cache_dir, check_version, file_sha256, file_stamp

if TYPE_CHECKING:
    import torch

VERSION = 1

OnProgress = Callable[[int, int], None]  # done, total


@dataclass(frozen=True)
class Features:
    vectors: NDArray[np.float32]  # [N, F], unnormalised: one row per readable file, in the order asked
    kept: list[int]  # each row's position among the files asked for
    problems: list[str]  # one line naming each other file


def cached_features(
    files: Sequence[Path],
    backbone: str = VIT_L,
    preprocessing: str = "clip",
    device: "str | torch.device | None" = None,
    on_progress: OnProgress | None = None,
) -> Features:
    """Each batch is stored as it is finished, so an interrupted run loses at most one."""
    with open_cache(backbone, preprocessing) as cache:
        digests: dict[int, bytes] = {}
        problems: dict[int, str] = {}
        for position, file in enumerate(files):
            try:
                digests[position] = cache.digest(file)
            except OSError as error:
                problems[position] = f"{file}: {error.strerror}"
        missing = list({one: at for at, one in digests.items() if not cache.has(one, files[at])}.values())
        cache.commit()
        reasons: dict[bytes, str] = {}
        if missing:
            from ticl.backbones.named import load_backbone
            from ticl.devices import pick_device
            from ticl.features.embed import embed_files

            chosen = pick_device(device)
            network = load_backbone(backbone, chosen, preprocessing)
            results = embed_files([files[at] for at in missing], network, chosen)
            for done, (at, result) in enumerate(zip(missing, results, strict=True), start=1):
                if isinstance(result, str):
                    problems[at] = reasons[digests[at]] = result
                else:
                    cache.put(digests[at], result)
                    cache.commit()
                if on_progress:
                    on_progress(done, len(missing))
        for at, digest in digests.items():
            if digest in reasons and at not in problems:
                problems[at] = f"{files[at]}: a copy of {reasons[digest]}"
        kept = [at for at in digests if at not in problems]
        vectors = cache.get([digests[at] for at in kept])
        return Features(vectors=vectors, kept=kept, problems=[problems[at] for at in sorted(problems)])


def _is_plain_srgb(picture: Path) -> bool:
    """A JPEG or PNG that leaves a reader no choice about its colours or which way is up."""
    from PIL import Image

    from ticl.images.exif import Exif
    from ticl.images.read import read_header

    try:
        exif = Exif.parse(read_header(picture).metadata.exif)
        with warnings.catch_warnings(action="ignore"), Image.open(picture, formats=("JPEG", "PNG")) as image:
            odd_png = image.format == "PNG" and (exif.orientation != 1 or "chromaticity" in image.info)
            return not (odd_png or image.mode == "CMYK" or exif.colour_profile())
    except (TiclError, OSError, Image.DecompressionBombError):
        return False


class FeatureCache:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._new_files: list[tuple[bytes, str, bytes]] = []
        self._newly_valid: list[tuple[bytes]] = []

    def digest(self, file: Path) -> bytes:
        """The file's SHA-256. It is read again only if its size or times have changed."""
        name, stamp = bytes(file.absolute()), file_stamp(file)
        query = "SELECT digest FROM files WHERE path = ? AND stamp = ?"
        if known := self._database.execute(query, (name, stamp)).fetchone():
            return known[0]
        digest = bytes.fromhex(file_sha256(file))
        self._new_files.append((name, stamp, digest))  # written at `commit`, so hashing holds no lock
        return digest

    def has(self, digest: bytes, picture: Path | None = None) -> bool:
        """For a `picture`, a vector stored by ticl 0.1.0 counts only if it was read then as it is now."""
        query = "SELECT digest IN valid FROM features WHERE digest = ?"
        found = self._database.execute(query, (digest,)).fetchone()
        if found and picture and not found[0]:
            if not _is_plain_srgb(picture):
                return False
            self._newly_valid.append((digest,))
        return bool(found)

    def put(self, digest: bytes, vector: NDArray) -> None:
        packed = vector.astype("<f4").tobytes()
        self._database.execute("REPLACE INTO features VALUES (?, ?)", (digest, packed))
        self._newly_valid.append((digest,))

    def get(self, digests: Sequence[bytes]) -> NDArray[np.float32]:
        query = "SELECT vector FROM features WHERE digest = ?"
        packed = bytearray().join(self._database.execute(query, (one,)).fetchone()[0] for one in digests)
        return np.frombuffer(packed, "<f4").reshape(len(digests), -1 if digests else 0)

    def commit(self) -> None:
        self._database.executemany("REPLACE INTO files VALUES (?, ?, ?)", self._new_files)
        self._database.executemany("REPLACE INTO valid VALUES (?)", self._newly_valid)
        self._new_files, self._newly_valid = [], []
        self._database.commit()


@contextmanager
def open_cache(backbone: str = VIT_L, preprocessing: str = "clip") -> Iterator[FeatureCache]:
    check_backbone(backbone)
    path = cache_dir() / "features" / _file_name(backbone, preprocessing)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=120)) as database:
            version = database.execute("PRAGMA user_version").fetchone()[0]
            check_version(version, VERSION, path)
            if not version:
                database.executescript(f"""
                    PRAGMA page_size = 16384;
                    CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, stamp TEXT, digest BLOB);
                    CREATE TABLE IF NOT EXISTS features (digest BLOB PRIMARY KEY, vector BLOB);
                    PRAGMA user_version = {VERSION};
                    PRAGMA journal_mode = WAL;
                """)
            database.execute("CREATE TABLE IF NOT EXISTS valid (digest BLOB PRIMARY KEY) WITHOUT ROWID")
            database.execute("PRAGMA synchronous = NORMAL")
            cache = FeatureCache(database)
            yield cache
            cache.commit()
    except sqlite3.Error as error:
        raise TiclError(f"the feature cache {path} failed ({error}); it is safe to delete") from error


def _file_name(backbone: str, preprocessing: str) -> str:
    name = backbone
    if backbone not in BACKBONES:
        weights = Path(backbone).resolve()
        identity = f"{weights} {weights.stat().st_size} {weights.stat().st_mtime_ns}"
        name = hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]
    return f"{name}-{preprocessing}.sqlite" if is_clip(backbone) else f"{name}.sqlite"
