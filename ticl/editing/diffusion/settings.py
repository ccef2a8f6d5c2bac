"""The diffusion editor's options. Loads no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from ticl.editing.settings import EditSettings, Generator, Raw, Seed
from ticl.errors import require
from ticl.options import Option


@dataclass(frozen=True, kw_only=True)
class DiffusionSettings(EditSettings):
    method = "diffusion"

    seed: Seed = 0
    generator: Generator = None
    raw: Raw = False
    prompt: Annotated[str | None, Option("The prompt to start from.", "TEXT")] = None
    noise: Annotated[float | None, Option("SD-Turbo's img2img strength.", "0..1", within=(0.001, 1))] = None
    base: Annotated[str | None, Option("The SD-Turbo under CycleGAN-Turbo.", "PATH", name_or_path=True)] = (
        None
    )
    direction: Annotated[Literal["a2b", "b2a"] | None, Option("a2b or b2a, for your own file.")] = None

    def weight_files(self, on_seeds: bool) -> dict[str, Path]:
        require("diffusion", "diffusers", "transformers")
        from ticl.catalogue.models import SD_TURBO
        from ticl.generators.diffusion.backends import parse_generator
        from ticl.generators.diffusion.folder import find_folder

        backend = parse_generator(self.generator or SD_TURBO.name, self.base)
        folder = find_folder(backend.base)
        files = {path.relative_to(folder).as_posix(): path for path in sorted(folder.glob("*/*.safetensors"))}
        translator = backend.fetch_translator()
        return super().weight_files(on_seeds) | files | ({"translator": translator} if translator else {})
