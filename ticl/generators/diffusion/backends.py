"""Which networks edit a photo: the user's choice, or one that suits its source and target."""

from dataclasses import dataclass, replace
from pathlib import Path

from ticl.catalogue.models import DAY2NIGHT, NIGHT2DAY, SD_TURBO, Model
from ticl.errors import TiclError
from ticl.sun import Light
from ticl.vendor.cyclegan_turbo import Direction

_PUBLISHED = {model.name: model for model in (DAY2NIGHT, NIGHT2DAY)}
_DIRECTIONS: dict[str, Direction] = {DAY2NIGHT.name: "a2b", NIGHT2DAY.name: "b2a"}
_CAPTIONS = {"a2b": "driving in the night", "b2a": "driving in the day"}
_DAYLIGHT = ("morning", "noon", "afternoon")
_FILE_SUFFIXES = (".pkl", ".pt", ".pth", ".ckpt", ".safetensors")


@dataclass(frozen=True)
class Backend:
    base: str  # SD-Turbo, as `find_folder` takes it
    translator: Model | Path | None = None  # CycleGAN-Turbo's file
    direction: Direction = "a2b"

    @property
    def label(self) -> str:
        if self.translator:
            return f"{self.translator.name} (CycleGAN-Turbo, {self.direction})"
        return self.base

    @property
    def _published_direction(self) -> Direction | None:
        return _DIRECTIONS.get(Path(self.translator.name).stem.lower()) if self.translator else None

    def prompt(self, light: Light) -> str:
        """The paper's, except for the published CycleGAN-Turbo, whose training saw one caption each way."""
        return _CAPTIONS[self.direction] if self._published_direction else f"a photo of {light.period}"

    def towards(self, target: Light, direction: Direction | None) -> "Backend":
        """No file stores its direction. The published ones have A for day and B for night, so assume that."""
        if not self.translator:
            return self
        usual: Direction = "b2a" if target.period in _DAYLIGHT else "a2b"
        return replace(self, direction=direction or self._published_direction or usual)

    def fetch_translator(self) -> Path | None:
        return self.translator.fetch()[0] if isinstance(self.translator, Model) else self.translator


def suitable_generator(source: Light, target: Light) -> str:
    """CycleGAN-Turbo for the two changes that it was trained on, and SD-Turbo for all the rest."""
    if source.period in _DAYLIGHT and target.period == "night":
        return DAY2NIGHT.name
    if source.period == "night" and target.period in _DAYLIGHT:
        return NIGHT2DAY.name
    return SD_TURBO.name


def parse_generator(generator: str, base: str | None) -> Backend:
    """A published name, a CycleGAN-Turbo file, or a folder or hub name in SD-Turbo's layout."""
    path, name = Path(generator).expanduser(), generator.lower()
    if name in _PUBLISHED:
        return Backend(base or SD_TURBO.name, _PUBLISHED[name])
    if name == SD_TURBO.name:
        return Backend(base or name)
    if path.is_file():
        return Backend(base or SD_TURBO.name, path)
    if not path.is_dir() and (path.suffix in _FILE_SUFFIXES or "/" not in generator):
        raise TiclError(
            f"no diffusion generator {generator!r}; give sd-turbo, day2night, night2day, "
            "a CycleGAN-Turbo file, or a folder or hub name in SD-Turbo's layout"
        )
    if base:
        raise TiclError(f"--generator {generator} is a whole model, so it takes no --base")
    return Backend(generator)
