"""The list of editors: from options to an editor's settings, and from those to the editor. Loads no torch."""

import importlib
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from ticl.editing.diffusion.settings import DiffusionSettings
from ticl.editing.relight.settings import RelightSettings
from ticl.editing.settings import Ability, EditSettings
from ticl.editing.stylegan.settings import StyleGanSettings
from ticl.errors import TiclError
from ticl.options import choice, flag, is_default, nearest, options_of

if TYPE_CHECKING:
    from ticl.editing.editor import Editor

METHODS: dict[str, type[EditSettings]] = {
    kind.method: kind for kind in (RelightSettings, StyleGanSettings, DiffusionSettings)
}
DEFAULT_METHOD = RelightSettings.method

EDITOR_OPTIONS = {name: option for kind in METHODS.values() for name, option in options_of(kind).items()}


def methods_taking(name: str) -> list[str]:
    return [method for method, kind in METHODS.items() if name in options_of(kind)]


def methods_able_to(ability: Ability) -> list[str]:
    return [method for method, kind in METHODS.items() if ability in kind.abilities]


def read_settings(given: Mapping[str, Any], other_names: Collection[str] = ()) -> EditSettings:
    """`given` may name the `method`. `other_names` are the caller's own, to suggest after a misspelling."""
    values = dict(given)
    method = choice("--method", METHODS, values.pop("method", None) or DEFAULT_METHOD)
    own = options_of(METHODS[method])
    for name in (name for name in values if name not in own):
        if name not in EDITOR_OPTIONS:
            raise TiclError(f"there is no option {name!r}{nearest(name, ['method', *own, *other_names])}")
        if not is_default(EDITOR_OPTIONS[name], values[name]):
            raise _wrong_method(flag(name, EDITOR_OPTIONS[name]), methods_taking(name), method)
    return METHODS[method](**{name: value for name, value in values.items() if name in own})


def require_ability(settings: EditSettings, ability: Ability, option: str) -> None:
    if ability not in settings.abilities:
        raise _wrong_method(option, methods_able_to(ability), settings.method)


def _wrong_method(option: str, suitable: list[str], method: str) -> TiclError:
    return TiclError(f"{option} is for --method {' or '.join(suitable)}, and the method is {method}")


def load_editor(settings: EditSettings) -> "Editor":
    # By name, so that only the chosen method's packages are imported.
    return importlib.import_module(f"ticl.editing.{settings.method}.editor").load_editor(settings)
