"""What is timed. Loads no torch."""

from collections.abc import Sequence
from dataclasses import dataclass

from ticl.errors import TiclError


@dataclass(frozen=True)
class Case:
    name: str
    method: str
    batch: int  # on CUDA; other devices edit one picture at a time
    size: tuple[int, int]  # of the generator or the photo
    h100_target: float | None = None  # ms per image and step


CASES = {
    case.name: case
    for case in (
        Case(name="stylegan-1024-single", method="stylegan", batch=1, size=(1024, 1024), h100_target=8.0),
        Case(name="stylegan-1024-batch", method="stylegan", batch=16, size=(1024, 1024), h100_target=3.0),
        Case(name="stylegan-256-batch", method="stylegan", batch=16, size=(256, 256), h100_target=1.6),
        Case(name="diffusion-single", method="diffusion", batch=1, size=(512, 512), h100_target=45.0),
        Case(name="diffusion-batch", method="diffusion", batch=8, size=(512, 512), h100_target=22.0),
        Case(name="relight-batch", method="relight", batch=16, size=(3000, 4000)),
    )
}
QUICK_CASE = "relight-batch"  # without CUDA, the others take minutes each


def find_cases(names: Sequence[str]) -> list[Case]:
    """A name's beginning, such as `stylegan`, selects every case that has it, and `all` selects all."""
    starts = tuple("" if name.lower() == "all" else name.lower() for name in names)
    for start in starts:
        if not any(name.startswith(start) for name in CASES):
            raise TiclError(f"unknown case {start!r}; choose from all, {', '.join(CASES)}")
    return [case for case in CASES.values() if case.name.startswith(starts)]
