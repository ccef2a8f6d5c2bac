"""From a folder or a zip to its statistics."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from torch import Tensor

from ticl.errors import TiclError
from ticl.evals.fid.extractors import Extractor
from ticl.evals.fid.pictures import OnProgress, PictureSet
from ticl.evals.fid.statistics import Accumulator, Statistics


def measure(pictures: PictureSet, extractor: Extractor, on_progress: OnProgress | None = None) -> Statistics:
    """Files that cannot be decoded are added to `pictures.skipped`."""
    sums, batch = Accumulator(), []
    for done, (name, future) in enumerate(_read_ahead(pictures, extractor), 1):
        try:
            batch.append(future.result())
        except TiclError as error:
            pictures.skipped[name] = str(error)
        if batch and (len(batch) == extractor.batch_size or done == len(pictures.names)):
            sums.add(extractor.embed(batch))
            batch.clear()
            if on_progress:
                on_progress(str(pictures.path), done, len(pictures.names))
    if sums.count < 2:
        raise TiclError(
            f"FID needs at least 2 pictures, and {pictures.path} has {sums.count} that can be read"
        )
    return sums.statistics(extractor.provenance)


def _read_ahead(pictures: PictureSet, extractor: Extractor) -> Iterator[tuple[str, Future[Tensor]]]:
    """Threads decode and resize two batches ahead of the network, and no further."""
    waiting: deque[tuple[str, Future[Tensor]]] = deque()
    with ThreadPoolExecutor(min(os.cpu_count() or 1, extractor.batch_size, 16)) as pool:
        for name in pictures.names:
            waiting.append((name, pool.submit(lambda name: extractor.prepare(pictures.read(name)), name)))
            if len(waiting) > 2 * extractor.batch_size:
                yield waiting.popleft()
        yield from waiting
