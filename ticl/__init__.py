"""Change the time of day in a picture, and estimate it."""

from typing import TYPE_CHECKING

from ticl.errors import TiclError

if TYPE_CHECKING:
    from ticl.api import demo_photo, edit, edit_files, estimate, sweep

__version__ = "0.1.0"
__all__ = ["TiclError", "demo_photo", "edit", "edit_files", "estimate", "sweep"]

if not TYPE_CHECKING:  # a type checker would otherwise accept any name

    def __getattr__(name: str) -> object:
        """Imports on first use, so that `import ticl` is instant."""
        if name not in __all__:
            raise AttributeError(f"module 'ticl' has no attribute {name!r}")
        from ticl import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
