"""The relight editor's options. Loads no torch."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

import ticl.generators.relight
from ticl.editing.settings import Seed, WeightedSettings
from ticl.generators.relight.style import LOOK_NAMES, Controls, Style, read_style
from ticl.options import LIGHT, Option, options_of

if TYPE_CHECKING:
    from ticl.estimation.head import Head
    from ticl.sun import Target

_PACKAGE = Path(ticl.generators.relight.__file__).parent
GUIDE_HEAD = _PACKAGE / "guide_head.safetensors"


@dataclass(frozen=True, kw_only=True)
class RelightSettings(WeightedSettings, Controls):
    method = "relight"
    abilities = ("sweep", "masks", "look", "video")

    look: Annotated[
        str | None, Option(f"{', '.join(LOOK_NAMES)}, or a file.", "NAME", LIGHT, name_or_path=True)
    ] = None
    like: Annotated[Path | None, Option("Take the look from this photograph.", "PHOTO", LIGHT)] = None
    lights: Annotated[bool, Option("Add nothing that was not there.", group=LIGHT)] = True
    seed: Seed = 0

    def for_target(self, target: "Target") -> Self:
        return replace(self, look="twilight") if target.name == "twilight" and not self.look else self

    def input_paths(self) -> dict[str, Path]:
        """A folder is no look, though results often go to one of that name."""
        return {name: path for name, path in super().input_paths().items() if not path.is_dir()}

    def style(self) -> Style:
        """The look, with the controls that are set laid over it."""
        controls = {name: value for name, value in self.changed().items() if name in options_of(Controls)}
        return replace(read_style(self.look) if self.look else Style(), **controls)

    @property
    def follows_a_look(self) -> bool:
        """Guidance would pull each photo of a shoot its own way, so a look takes no steps unless asked."""
        return bool(self.look or self.like)

    def refuse_unused(self, on_seeds: bool) -> None:
        super().refuse_unused(on_seeds)
        self.style()  # a faulty look fails before any model loads
        if not self.lights:
            self.refuse(["windows"], "with --no-lights")
        if self.follows_a_look and self.steps is None:
            self.refuse(
                ["learning_rate", "ticl_weight", "clip_weight", "l2_weight"], "with a look but no --steps"
            )

    def read_head(self) -> "Head":
        from ticl.estimation.head_file import load_head

        return load_head(self.head or GUIDE_HEAD, allow_dino=True)

    def weight_files(self, on_seeds: bool) -> dict[str, Path]:
        from ticl.catalogue.hub import CLIP_FILES, DINO_FILE, VIT_L

        files = super().weight_files(on_seeds) | {
            "head": self.head or GUIDE_HEAD,
            "dinov2": DINO_FILE.fetch(),
        }
        if self.clip_weight:
            files["clip"] = CLIP_FILES[VIT_L].fetch()
        shipped = {path.stem: path for path in _PACKAGE.iterdir() if path.suffix in (".safetensors", ".toml")}
        return files | dict(sorted(shipped.items()))
