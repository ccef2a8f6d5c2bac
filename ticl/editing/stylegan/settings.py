"""The StyleGAN2 editor's options. Loads no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from ticl.editing.settings import Generator, Raw, WeightedSettings
from ticl.options import Option

Perceptual = Literal["lpips", "dinov2"]


@dataclass(frozen=True, kw_only=True)
class StyleGanSettings(WeightedSettings):
    method = "stylegan"
    abilities = ("seeds", "latent")

    generator: Generator = None
    raw: Raw = False
    recipe: Annotated[Literal["default", "paper"], Option("default, or paper for its Table 11.")] = "default"
    loss: Annotated[
        Literal["clip", "directional", "ticl"], Option("ticl (default), directional or clip.")
    ] = "ticl"
    held_rows: Annotated[
        int | None, Option("Leave the first N rows of W+, which lay out the scene.", "N", within=(0, 100))
    ] = None
    truncation: Annotated[float | None, Option("Truncation of the seeds.", "PSI", within=(0, 2))] = None
    perceptual: Annotated[Perceptual, Option("Invert with lpips (default) or dinov2.")] = "lpips"
    inversion_steps: Annotated[int | None, Option("Steps to invert a photo.", "N", within=(0, 100_000))] = (
        None
    )

    def refuse_unused(self, on_seeds: bool) -> None:
        super().refuse_unused(on_seeds)
        if on_seeds:
            self.refuse(["raw", "perceptual", "inversion_steps"], "on --seeds")
        else:
            self.refuse(["truncation"], "on photos")

    def weight_files(self, on_seeds: bool) -> dict[str, Path]:
        """Without the generator, which a job records by itself."""
        from ticl.catalogue.hub import DINO_FILE
        from ticl.catalogue.models import VGG16

        files = super().weight_files(on_seeds)
        if not on_seeds:
            files["perceptual"] = VGG16.fetch()[0] if self.perceptual == "lpips" else DINO_FILE.fetch()
        return files

    @property
    def guided_by_judge(self) -> bool:
        return self.recipe == "paper"
