"""A photographer's choices about the light, and the TOML files that keep them. Loads no torch."""

import tomllib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from ticl.errors import TiclError
from ticl.files import check_version
from ticl.options import LIGHT, Option, Options, nearest, options_of

VERSION = 1
_LOOKS = Path(__file__).with_name("looks")
LOOK_NAMES = tuple(sorted(path.stem for path in _LOOKS.glob("*.toml")))

Colour = tuple[float, float, float]
LitWindows = Literal["none", "some", "all"]


def _colour(value: Any) -> Colour:
    match value:
        case [int() | float(), int() | float(), int() | float()] if all(0 <= part <= 1 for part in value):
            return float(value[0]), float(value[1]), float(value[2])
    raise TiclError(f"a colour is red, green and blue from 0 to 1, like [0.1, 0.2, 0.5], not {value!r}")


@dataclass(frozen=True, kw_only=True)
class Controls(Options):
    """None leaves a choice to the look, or else to the editor."""

    exposure: Annotated[float | None, Option("Brighter or darker, in stops.", "-3..3", LIGHT, (-3, 3))] = None
    warmth: Annotated[float | None, Option("Cooler or warmer.", "-1..1", LIGHT, (-1, 1))] = None
    windows: Annotated[LitWindows | None, Option("Which are lit: none, some or all.", "WHICH", LIGHT)] = None
    lamps: Annotated[float | None, Option("Strength of lamplight. Default: 1.", "0..3", LIGHT, (0, 3))] = None
    sun_at: Annotated[
        float | None, Option("Where the horizon glows: 0 left, 1 right.", "0..1", LIGHT, (0, 1))
    ] = None


@dataclass(frozen=True, kw_only=True)
class Style(Controls):
    """The controls, and colours that replace those of the target's light."""

    zenith: Annotated[Colour | None, Option("The top of the sky.", read=_colour)] = None
    horizon: Annotated[Colour | None, Option("The bottom of the sky.", read=_colour)] = None
    glow: Annotated[Colour | None, Option("Added where the sun has set.", read=_colour)] = None
    ground: Annotated[Colour | None, Option("The mean of everything below the sky.", read=_colour)] = None
    shade: Annotated[Colour | None, Option("The darker half of that.", read=_colour)] = None

    def to_toml(self) -> str:
        lines = ["# A look for ticl-edit --look. Colours are sRGB, from 0 to 1.", f"version = {VERSION}"]
        for name, value in asdict(self).items():
            if value is not None:
                written = list(value) if isinstance(value, tuple) else value
                lines.append(f"{name} = {written!r}  # {options_of(Style)[name].help}")
        return "\n".join(lines) + "\n"


def read_style(look: str) -> Style:
    """`look` is a file, or one of `LOOK_NAMES` in any letter case and with spaces or hyphens."""
    path, name = Path(look).expanduser(), "-".join(look.lower().replace("_", " ").split())
    if not path.is_file():
        if name not in LOOK_NAMES:
            raise TiclError(f"--look {look} is neither a file nor one of {', '.join(LOOK_NAMES)}")
        path = _LOOKS / f"{name}.toml"
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise TiclError(f"{path} is not a look in TOML: {error}") from error
    values = {key.lower().replace("-", "_"): value for key, value in values.items()}
    check_version(values.pop("version", None), VERSION, path)
    for unknown in values.keys() - options_of(Style).keys():
        raise TiclError(f"{path}: a look has no {unknown!r}{nearest(unknown, options_of(Style))}")
    try:
        return Style(**values)
    except TiclError as error:
        raise TiclError(f"{path}: {error}") from None
