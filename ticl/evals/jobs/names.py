"""Users' text as file and folder names that every system accepts."""

import re
from collections import Counter
from pathlib import Path

from ticl.errors import TiclError
from ticl.images.find import images_in
from ticl.sun import Target

_MAX_BYTES = 200
# Brackets would act in glob patterns. Encoding the first letter of NUL or CON makes it safe on Windows.
_UNSAFE = re.compile(
    r'[\x00-\x1f\x7f<>:"/\\|?*%\[\]]|^[.\- ]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$)).', re.IGNORECASE
)


def safe_name(text: str) -> str:
    """Percent-encodes only what it must, so `urllib.parse.unquote` gives the text back."""
    name = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", text)
    if not 0 < len(name.encode(errors="replace")) <= _MAX_BYTES:
        raise TiclError(f"{text[:40]!r} cannot name a file: it must take 1 to {_MAX_BYTES} bytes")
    return name


def target_name(target: Target) -> str:
    """night or 22h00, both of which read back as targets."""
    return target.label.replace(":", "h")


def named_pictures(folder: Path) -> dict[str, Path]:
    """By path within the folder. The extension is dropped, unless two files differ only by it."""
    if not folder.is_dir():
        raise TiclError(f"{folder} is not a folder")
    relative = {path: path.relative_to(folder) for path in images_in(folder)}
    uses = Counter(str(path.with_suffix("")).casefold() for path in relative.values())
    named: dict[str, Path] = {}
    for path, inner in relative.items():
        stem = inner.with_suffix("")
        name = safe_name((stem if uses[str(stem).casefold()] == 1 else inner).as_posix())
        if named.setdefault(name, path) != path:
            raise TiclError(f"{path} and {named[name]} would both be saved as {name}.png; rename one")
    return named
