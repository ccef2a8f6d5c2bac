"""What became of one picture."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ticl.clock import format_clock
from ticl.sun import Light


@dataclass(frozen=True)
class Outcome:
    source: Path | int  # a photo, or a seed
    status: Literal["edited", "skipped", "failed"]
    output: Path | None = None
    extras: tuple[Path, ...] = ()  # the comparison, progress strip, masks and latent
    hours_before: float | None = None  # estimated from the pictures, as are the next three
    hours_after: float | None = None
    light_before: Light | None = None
    light_after: Light | None = None
    light: Light | None = None  # what the target stood for
    assumption: str | None = None
    scene_kept: float | None = None
    facts: dict[str, str | float] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()
    error: str | None = None

    def record(self) -> dict[str, Any]:
        """For JSON. Every key is always there."""
        return {
            **({"seed": self.source} if isinstance(self.source, int) else {"file": str(self.source)}),
            "status": self.status,
            "output": self.output and str(self.output),
            "extras": list(map(str, self.extras)),
            "before": None if self.hours_before is None else format_clock(self.hours_before),
            "after": None if self.hours_after is None else format_clock(self.hours_after),
            "sun_elevation": self.light and round(self.light.elevation, 1),
            "assumption": self.assumption,
            "scene_kept": self.scene_kept and round(self.scene_kept, 2),
            "facts": self.facts,
            "remarks": list(self.remarks),
            "error": self.error,
        }

    def __str__(self) -> str:
        name = f"seed {self.source}" if isinstance(self.source, int) else str(self.source)
        if self.error:
            return self.error if self.error.startswith((f"{name} ", f"{name}:")) else f"{name}: {self.error}"
        if self.status == "skipped":
            return f"{name}: already done, {self.output}"
        facts = (
            f"{key.replace('_', ' ')} {value if isinstance(value, str | int) else format(value, '.4g')}"
            for key, value in self.facts.items()
        )
        files = ", ".join(map(str, (self.output, *self.extras)))
        assumed = f"aimed at {self.light and self.light.period} on {self.assumption}"
        change = " → ".join(light.kind for light in (self.light_before, self.light_after) if light)
        parts = filter(None, (change, f"saved {files}", assumed))
        return f"{name}: " + "; ".join([*parts, *facts, *self.remarks])


def remark_on_miss(wanted: Light, reached: Light, before: Light) -> str | None:
    """Why the result's estimated light is far from the target, if it is."""
    # Past these heights of the sun, more night or more day looks the same.
    goal, result = (min(25.0, max(-18.0, light.elevation)) for light in (wanted, reached))
    if abs(goal - result) <= 20 or wanted.kind == reached.kind:
        return None
    remark = f"this misses the target: it looks like {reached.kind}, not {wanted.kind}"
    too_dark = before.elevation < -6 and result < goal
    return remark + " (a night photo holds too little light)" * too_dark
