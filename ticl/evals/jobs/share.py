"""Which part of a job this process does. Loads no torch."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from ticl.errors import TiclError

T = TypeVar("T")

# The variables for a process's rank and for the number of processes: torchrun's, Open MPI's, and PMI's.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("PMI_RANK", "SLURM_NTASKS"),
)
# Its rank on this machine. Slurm's comes last, as a launcher inside one Slurm task passes that on to all.
_LOCAL_RANKS = (
    *("LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "MV2_COMM_WORLD_LOCAL_RANK"),
    *("PMI_LOCAL_RANK", "SLURM_LOCALID"),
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
    given = {name: int(value) for name, value in os.environ.items() if value.isdecimal()}
    launched = ((given[rank], given[size]) for rank, size in _LAUNCHERS if rank in given and size in given)
    rank, processes = next((pair for pair in launched if pair[0] < pair[1]), (0, 1))
    return Share(
        shard=int(match[1]) % int(match[2]),
        shards=int(match[2]),
        rank=rank,
        processes=processes,
        local_rank=next((given[name] for name in _LOCAL_RANKS if name in given), rank),
    )
