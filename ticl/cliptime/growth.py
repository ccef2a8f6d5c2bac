"""One growth run: spores swell, put out germ tubes, and branch into a mesh. Lengths are in pixels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

FIELD = 448
DURATION = 48.0  # hours
GERM_TUBE = 4  # how far the tubes stand out of the spores when the hyphae stage begins
MESH = 4500  # total length of hyphae when the mycelium stage begins
_STEP = 0.25  # hours
_CELL = 32  # side of the squares in which crowding is measured
_CROWDED = 190  # length in one square at which growth there ends

_STRAND = np.dtype([("start", "f4", 2), ("end", "f4", 2), ("heading", "f4"), ("order", "i4"), ("born", "f4")])


@dataclass(frozen=True)
class Colony:
    spores: NDArray  # [S, 4]: x, y, dry radius, tilt in degrees
    strands: NDArray  # short pieces of hypha, oldest first; `order` counts the side branchings behind each
    wakes: float  # hours; the spores swell until then
    germinated: float
    meshed: float

    def stage(self, hours: float) -> str:
        return "spore" if hours < self.germinated else "hyphae" if hours < self.meshed else "mycelium"


def grow(rng: np.random.Generator) -> Colony:
    """Spore count, lag and speed differ between runs, so a picture does not give its time exactly."""
    count = rng.integers(5, 9)
    spores = np.column_stack(
        [rng.uniform(0.12, 0.88, (count, 2)) * FIELD, rng.uniform(6, 7.5, count), rng.uniform(0, 180, count)]
    )
    wakes, speed = rng.uniform(13, 17), rng.uniform(14, 17)
    tips = np.zeros(count, _STRAND)
    inwards = np.arctan2(FIELD / 2 - spores[:, 1], FIELD / 2 - spores[:, 0])  # or most would grow out of view
    tips["end"], tips["heading"] = spores[:, :2], rng.normal(inwards, 0.9)
    strands = np.zeros(0, _STRAND)
    crowding = np.zeros((FIELD // _CELL, FIELD // _CELL))

    def cells(pieces: NDArray) -> tuple[NDArray, ...]:
        return tuple((pieces["end"].clip(0, FIELD - 1) // _CELL).astype(int).T)

    germinated = meshed = np.inf
    reach = length = 0.0
    for hours in np.arange(wakes, DURATION, _STEP):
        age = hours - wakes
        feeding = 1 / (1 + np.exp(-4 * (age - 15)))
        # Growth is fast on the spore's reserves, slows as they run out, and picks up once the colony feeds.
        stride = speed * _STEP * (1 + np.exp(-age / 2) + feeding)
        tips["heading"] += rng.normal(0, 0.1, len(tips))
        tips["start"], tips["born"] = tips["end"], hours
        tips["end"] += stride * np.column_stack([np.cos(tips["heading"]), np.sin(tips["heading"])])
        strands = np.concatenate([strands, tips])
        np.add.at(crowding, cells(tips), stride)
        reach, length = reach + stride, length + stride * len(tips)
        if reach >= GERM_TUBE + 1.6 * spores[:, 2].mean():
            germinated = min(germinated, hours)
        if length >= MESH:
            meshed = min(meshed, hours)

        # Young hyphae fork at the tip. Once the colony feeds, side branches sprout all along them.
        forking = np.flatnonzero(rng.random(len(tips)) < 0.022 * (age > 2))
        forks = tips[forking]
        turn = rng.choice([-1, 1], len(forks)) * rng.uniform(0.35, 0.65, len(forks))
        forks["heading"] += turn
        tips["heading"][forking] -= turn
        room = (1 - crowding[cells(strands)] / _CROWDED).clip(0)
        sides = strands[rng.random(len(strands)) < feeding * room * 0.03 * 0.06 ** strands["order"]]
        sides["heading"] += rng.choice([-1, 1], len(sides)) * rng.uniform(0.7, 1.4, len(sides))
        sides["order"] += 1
        # A tip ends when it leaves the field or, more often in a crowd, fuses with a hypha that it meets.
        inside = (np.abs(tips["end"] - FIELD / 2) < FIELD / 2 + 4).all(axis=1)
        fused = rng.random(len(tips)) < feeding * 0.3 * (crowding[cells(tips)] / _CROWDED) ** 3
        tips = np.concatenate([tips[inside & ~fused], forks, sides])
    return Colony(
        spores=spores, strands=strands, wakes=wakes, germinated=float(germinated), meshed=float(meshed)
    )
