"""Exact nearest-neighbour search of an index, with FAISS."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from ticl.clock import circular_gap, class_centres, format_clock
from ticl.errors import TiclError, require
from ticl.estimation.answer import answer
from ticl.features.cache import cached_features
from ticl.retrieval.index import embed, load_hashed_head, load_index, stamp_of

if TYPE_CHECKING:
    from ticl.estimation.head import Head

_SHEET_COLUMNS, _TILE = 5, (320, 240)


@dataclass(frozen=True)
class Hit:
    file: Path
    score: float  # higher is better
    time: str  # estimated from the picture, as HH:MM


class Searcher:
    """Loads an index once, for any number of searches. Photos deleted since indexing are passed over."""

    def __init__(self, path: Path, device: str | None = None) -> None:
        require("research", "faiss")
        self.path, self.device, self.index = path, device, load_index(path)
        self._rows = {file: row for row, file in enumerate(self.index.files)}
        self._faiss: dict[str, Any] = {}

    def like(self, photo: Path, top: int = 10, by: Literal["time", "content"] = "time") -> list[Hit]:
        """By cosine of TICL embeddings, or of CLIP's for `content`. The photo itself is not a result."""
        row = self._rows.get(str(photo.resolve(strict=True)))
        if row is not None and stamp_of(self.index.files[row]) == self.index.stamps[row]:
            return self._nearest(by, self.index.vectors[by][row], top, row)
        found = cached_features([photo], self._head.backbone, self._head.preprocessing, self.device)
        if found.problems:
            raise TiclError(found.problems[0])
        return self._nearest(by, embed(self._head, found.vectors)[by][0], top, row)

    def at(self, hours: float, top: int = 10) -> list[Hit]:
        """By the probability that a photo was taken within an hour of `hours`."""
        classes = self.index.vectors["hours"].shape[1]
        near = circular_gap(class_centres(classes * 60), hours) <= 1
        return self._nearest("hours", near.reshape(classes, 60).mean(axis=1), top)

    def text(self, phrase: str, top: int = 10) -> list[Hit]:
        """By cosine of CLIP embeddings, which know both subject and light: "a harbour at dusk"."""
        from ticl.backbones.clip import load_clip
        from ticl.devices import pick_device

        query = load_clip(self._head.backbone, pick_device(self.device)).embed_concept([phrase])
        return self._nearest("content", query.cpu().numpy(), top)

    @functools.cached_property
    def _head(self) -> "Head":
        head, head_hash = load_hashed_head(self.index.head)
        if head_hash != self.index.head_hash:
            raise TiclError(f"the head has changed since {self.path} was built; run `ticl index` on it again")
        return head

    def _nearest(self, space: str, query: NDArray, top: int, skip: int | None = None) -> list[Hit]:
        if space not in self._faiss:
            self._faiss[space] = _faiss_index(self.index.vectors[space])
        files, depth = self.index.files, top + 1
        while True:
            [scores], [rows] = self._faiss[space].search(query[None].astype("f4"), min(depth, len(files)))
            found = {
                row: score
                for row, score in zip(rows.tolist(), scores.tolist(), strict=True)
                if row != skip and Path(files[row]).exists()
            }
            if len(found) >= top or depth >= len(files):
                break
            depth *= 8  # too many of the nearest have been deleted
        if not found:
            raise TiclError(f"{self.path} lists no other photo that still exists; run `ticl index` again")
        best = list(found)[:top]
        times = map(format_clock, answer(self.index.vectors["hours"][best])[0])
        return [Hit(file=Path(files[row]), score=found[row], time=next(times)) for row in best]


def _faiss_index(vectors: NDArray) -> Any:
    """Wide vectors are scanned in half precision, as memory traffic is most of a search."""
    import faiss

    if vectors.dtype == np.float16:
        kind = faiss.ScalarQuantizer.QT_fp16
        index: Any = faiss.IndexScalarQuantizer(vectors.shape[1], kind, faiss.METRIC_INNER_PRODUCT)
    else:
        index = faiss.IndexFlatIP(vectors.shape[1])
    index.add_sa_codes(vectors.view(np.uint8))
    return index


def write_sheet(hits: Sequence[Hit], path: Path, *, force: bool = False) -> None:
    """The results in rows of five, each under its rank, estimated time and name."""
    from PIL import Image, ImageOps

    from ticl.images.photo import Photo
    from ticl.images.read import read_preview
    from ticl.images.sheet import contact_sheet
    from ticl.images.write import write_photo

    def tile(rank: int, hit: Hit) -> NDArray:
        picture = ImageOps.pad(Image.fromarray(read_preview(hit.file, max(_TILE)).opaque().pixels), _TILE)
        return contact_sheet([[np.asarray(picture)]], [f"{rank}.  ~{hit.time}  {hit.file.name[-24:]}"])

    tiles = [tile(rank, hit) for rank, hit in enumerate(hits, start=1)]
    rows = [tiles[start : start + _SHEET_COLUMNS] for start in range(0, len(tiles), _SHEET_COLUMNS)]
    write_photo(Photo(contact_sheet(rows)), path, force=force)
