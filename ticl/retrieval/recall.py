"""The paper's retrieval scores: Recall@k by time of day, and the joint place-and-time hit rate."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ticl.clock import circular_gap
from ticl.errors import TiclError
from ticl.estimation.head import Head
from ticl.features.cache import OnProgress, cached_features
from ticl.features.datasets import Dataset, Sample
from ticl.retrieval.index import embed

RANKS = (1, 3, 5, 10, 20)
# The slack keeps gaps of exactly 30 minutes or 0.01° inside, whatever the rounding.
_NEAR_HOURS, _NEAR_DEGREES = 0.5 + 1e-9, 0.01 + 1e-9
_QUERIES_AT_ONCE = 128


def measure_recall(
    queries: Dataset,
    gallery: Dataset | None,
    head: Head,
    device: str | None = None,
    on_progress: OnProgress | None = None,
) -> tuple[list[dict[str, Any]], list[str]]:
    """Rows of `score_retrieval` for TICL, raw CLIP and chance, and a line for each photo left out.

    Without a `gallery` the queries are searched among themselves. Where groups are shared, there are also
    rows for the harder search that bars a query's own group.
    """
    sides = []
    for dataset in filter(None, (queries, gallery)):
        found = cached_features(dataset.files, head.backbone, head.preprocessing, device, on_progress)
        sides.append((dataset.keep(found.kept, found.problems), embed(head, found.vectors)))
    (queries, asked), (gallery, stored) = sides[0], sides[-1]
    groups = {one.group_key for one in gallery.samples}
    shared = any(one.group_key and one.group_key in groups for one in queries.samples)
    rows = []
    for other_groups in (True, False) if shared and len(groups) > 1 else (False,):
        for method, space in (("TICL", "time"), ("CLIP", "content"), ("chance", None)):
            vectors = (asked[space], stored[space]) if space else None
            scores = score_retrieval(queries.samples, gallery.samples, vectors, other_groups)
            rows.append({"among": "other groups" if other_groups else "all", "method": method} | scores)
    return rows, [problem for dataset, _ in sides for problem in dataset.problems]


def score_retrieval(
    queries: Sequence[Sample],
    gallery: Sequence[Sample],
    vectors: tuple[NDArray, NDArray] | None,
    other_groups: bool = False,
) -> dict[str, Any]:
    """`vectors` are the unit embeddings of both sides. None gives the exact expectation of a random order.

    `recall` is the share of queries with a photo within 30 minutes among their first k. `joint` also needs
    that photo within 0.01° (L1), and counts the queries that have a place. A photo never finds itself.
    """
    both = [*queries, *gallery]
    paths = [str(one.file.resolve()) for one in both]
    barred = [(other_groups and one.group_key) or path for one, path in zip(both, paths, strict=True)]
    file, group = (np.unique(names, return_inverse=True)[1] for names in (paths, barred))
    hours = np.array([one.hours for one in both])
    places = [(one.place.latitude, one.place.longitude) if one.place else (np.nan, np.nan) for one in both]
    latitude, longitude = np.transpose(places)
    unit = [side.astype(np.float32) for side in vectors or ()]
    stored = slice(len(queries), None)
    recall, joint = [], []
    for chunk in np.array_split(np.arange(len(queries)), 1 + len(queries) // _QUERIES_AT_ONCE):
        asked = chunk[:, None]  # so that each comparison is [queries, gallery]
        allowed = (file[asked] != file[stored]) & (group[asked] != group[stored])
        if not allowed.any(axis=1).all():
            raise TiclError("there is no other photo to search among")
        timely = allowed & (circular_gap(hours[asked], hours[stored]) <= _NEAR_HOURS)
        east = (longitude[asked] - longitude[stored] + 180) % 360 - 180
        nearby = np.abs(latitude[asked] - latitude[stored]) + np.abs(east) <= _NEAR_DEGREES
        similarity = unit[0][chunk] @ unit[1].T if unit else None
        recall.append(_found(timely, allowed, similarity))
        joint.append(_found(timely & nearby, allowed, similarity)[~np.isnan(latitude[chunk])])

    def means(parts: list[NDArray]) -> dict[int, float] | None:
        found = np.concatenate(parts)
        return dict(zip(RANKS, found.mean(axis=0).tolist(), strict=True)) if len(found) else None

    return {"queries": len(queries), "recall": means(recall), "joint": means(joint)}


def _found(wanted: NDArray, allowed: NDArray, similarity: NDArray | None) -> NDArray:
    """[queries, ranks]: whether, or with what chance, a wanted photo is among the first k."""
    ranks = np.array(RANKS)
    if similarity is None:
        left = allowed.sum(axis=1, keepdims=True) - np.arange(max(RANKS))
        misses = (1 - wanted.sum(axis=1, keepdims=True) / left.clip(1)).clip(0)
        return 1 - misses.cumprod(axis=1)[:, ranks - 1]
    best = np.where(wanted, similarity, -np.inf).max(axis=1, keepdims=True)
    ahead = (allowed & ~wanted & (similarity >= best)).sum(axis=1, keepdims=True)  # a tie is no credit
    return (ahead < ranks) & wanted.any(axis=1, keepdims=True)
