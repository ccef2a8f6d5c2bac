"""Which part of a job this process does. Loads no torch."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from ticl.errors import TiclError

T = TypeVar("T")

# Rank, processes and rank on this machine, as `accelerate launch` sets them through torchrun or MPI.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE", "LOCAL_RANK"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"),
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"),
)


@dataclass(frozen=True)
class Share:
    """Processes meet only in the results folder, so a slow or dead one cannot time the others out."""

    shard: int = 0
    shards: int = 1
    rank: int = 0
    processes: int = 1
    local_rank: int = 0

    def of(self, tasks: Sequence[T]) -> Sequence[T]:
        return tasks[self.shard :: self.shards][self.rank :: self.processes]


def find_share(shard: str | None = None) -> Share:
    """`shard` is I/N. N/N is the same as 0/N, so that arrays may count from 0 or from 1."""
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", "0/1" if shard is None else shard)
    if not match or not int(match[2]) or int(match[1]) > int(match[2]):
        raise TiclError(f"{shard!r} is not a shard; write I/N with I at most N, like 3/8")
    for names in _LAUNCHERS:
        rank, processes, local_rank = (os.environ.get(name, "") for name in names)
        if rank.isdecimal() and processes.isdecimal() and int(rank) < int(processes):
            launched = int(rank), int(processes), int(local_rank) if local_rank.isdecimal() else 0
            return Share(int(match[1]) % int(match[2]), int(match[2]), *launched)
    return Share(int(match[1]) % int(match[2]), int(match[2]))
