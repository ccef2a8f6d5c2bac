"""What the settings of all editors share. Each editor's own are in its folder. Loads no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

from ticl.options import TUNING, Option, Options

if TYPE_CHECKING:
    from ticl.estimation.head import Head
    from ticl.sun import Target

Ability = Literal["seeds", "sweep", "latent", "masks", "look", "video"]
"""Drawing its own scenes from seeds, painting one photo in many lights, saving a photo's inversion, its
masks or the look, and editing a video."""

Seed = Annotated[int, Option("For random choices. Default: 0.", "N", TUNING, (0, 2**32 - 1))]
Generator = Annotated[
    str | None,
    Option("lhq, church, bedroom; sd-turbo, day2night, night2day; or a path.", "NAME", name_or_path=True),
]
Raw = Annotated[bool, Option("Save the generator's own image.")]


@dataclass(frozen=True, kw_only=True)
class EditSettings(Options):
    """None leaves a choice to the editor and its recipe."""

    method: ClassVar[str]  # also the name of its folder
    abilities: ClassVar[tuple[Ability, ...]] = ()

    steps: Annotated[int | None, Option("Optimisation steps; 0 is quickest.", "N", TUNING, (0, 100_000))] = (
        None
    )
    learning_rate: Annotated[float | None, Option("Adam's step size.", "X", TUNING, (1e-8, 1000))] = None
    head: Annotated[Path | None, Option("Another TICL head than the shipped one.", "FILE", TUNING)] = None
    device: Annotated[
        str | None,
        Option("cuda, mps or cpu. Default: the best.", "NAME", TUNING, read=str, shapes_picture=False),
    ] = None
    batch_size: Annotated[
        int | None, Option("Pictures optimised together.", "N", TUNING, (1, 4096), shapes_picture=False)
    ] = None

    def refuse_unused(self, on_seeds: bool) -> None:
        """Stop at an option that the others, or the kind of source, would leave without effect."""
        if self.steps == 0:
            self.refuse(["learning_rate"], "with --steps 0")

    def for_target(self, target: "Target") -> Self:
        """With whatever the target's name stands for besides its light."""
        return self

    def read_head(self) -> "Head":
        """The TICL head that guides the edit, on the CPU."""
        from ticl.estimation.head_file import load_head

        return load_head(self.head)

    def weight_files(self, on_seeds: bool) -> dict[str, Path]:
        """What the editor reads, by role, for a job's record. Fetches what is missing."""
        from ticl.backbones.named import DINO
        from ticl.catalogue.hub import CLIP_FILES, DINO_FILE
        from ticl.estimation.head_file import DEFAULT_HEAD

        backbone, published = self.read_head().backbone, CLIP_FILES | {DINO: DINO_FILE}
        return {
            "head": self.head or DEFAULT_HEAD,
            "backbone": published[backbone].fetch() if backbone in published else Path(backbone),
        }

    @property
    def guided_by_judge(self) -> bool:
        """Whether it optimises against CLIP ViT-B/32, which then cannot judge it fairly."""
        return False


@dataclass(frozen=True, kw_only=True)
class WeightedSettings(EditSettings):
    """For editors that minimise all three terms of the objective."""

    ticl_weight: Annotated[float | None, Option("Weight of the TICL loss.", "X", within=(0, 1000))] = None
    clip_weight: Annotated[float | None, Option("Weight of the CLIP text loss.", "X", within=(0, 1000))] = (
        None
    )
    l2_weight: Annotated[float | None, Option("Weight of the pull to the start.", "X", within=(0, 1000))] = (
        None
    )

    def refuse_unused(self, on_seeds: bool) -> None:
        super().refuse_unused(on_seeds)
        if self.steps == 0:
            self.refuse(["ticl_weight", "clip_weight", "l2_weight"], "with --steps 0")
