"""The relight editor's options. Loads no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import ticl.generators.relight
from ticl.editing.settings import Seed, WeightedSettings
from ticl.options import LIGHT, Option


@dataclass(frozen=True, kw_only=True)
class RelightSettings(WeightedSettings):
    method = "relight"
    abilities = ("sweep",)

    lights: Annotated[bool, Option("Add nothing that was not there.", group=LIGHT)] = True
    seed: Seed = 0

    def weight_files(self, on_seeds: bool) -> dict[str, Path]:
        from ticl.catalogue.hub import DINO_FILE

        package = Path(ticl.generators.relight.__file__).parent
        shipped = {path.stem: path for path in package.iterdir() if path.suffix in (".safetensors", ".toml")}
        return super().weight_files(on_seeds) | {"dinov2": DINO_FILE.fetch()} | dict(sorted(shipped.items()))
