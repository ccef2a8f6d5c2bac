"""A folder in SD-Turbo's layout: finding it, fetching it, and checking that it is whole."""

import re
from dataclasses import replace
from pathlib import Path

from ticl.catalogue.downloads import failure_cause
from ticl.catalogue.hub import HubFile
from ticl.catalogue.models import SD_SMALL_FILES, SD_TURBO
from ticl.errors import TiclError

_WEIGHTS = {"unet": "diffusion_pytorch_model", "vae": "diffusion_pytorch_model", "text_encoder": "model"}
_VOCABULARY = ("tokenizer/vocab.json", "tokenizer/merges.txt")


def find_folder(name: str) -> Path:
    """`name` is a folder, sd-turbo, or a hub repository as owner/name."""
    if (folder := Path(name).expanduser()).is_dir():
        return _checked(folder)
    published = next(file for file in SD_TURBO.files if isinstance(file, HubFile))
    if name.lower() in (SD_TURBO.name, published.repo):
        return _from_hub(published)
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) and not folder.parent.is_dir():
        return _from_hub(HubFile(repo=name, filename=published.filename))
    raise TiclError(f"{name} is not a folder in SD-Turbo's layout, nor sd-turbo or a hub name (owner/name)")


def variant(folder: Path, part: str) -> str | None:
    """Which of a part's weight files to read: the full one if it is there."""
    return None if (folder / _weights_file(part, half=False)).is_file() else "fp16"


def _weights_file(part: str, half: bool) -> str:
    return f"{part}/{_WEIGHTS[part]}{'.fp16' * half}.safetensors"


def _checked(folder: Path) -> Path:
    needed = [name for name in SD_SMALL_FILES if name.endswith("config.json")]
    needed += [_weights_file(part, half=bool(variant(folder, part))) for part in _WEIGHTS]
    if not (folder / "tokenizer/tokenizer.json").is_file():
        needed += _VOCABULARY  # without them, transformers quietly builds an empty tokenizer
    if missing := [name for name in needed if not (folder / name).is_file()]:
        raise TiclError(f"{folder} is not a whole SD-Turbo folder: it lacks {', '.join(missing)}")
    return folder


def _from_hub(member: HubFile) -> Path:
    """The folder of the repository that holds `member`."""
    by_hand = member.manual_path.parents[1]
    if by_hand.is_dir():
        return _checked(by_hand)
    try:
        if member in SD_TURBO.files:
            SD_TURBO.fetch()
        for name in SD_SMALL_FILES:
            replace(member, filename=name).fetch()
        weights = [_fetch_weights(member, part) for part in _WEIGHTS]
    except TiclError as error:
        raise TiclError(
            f"could not download https://huggingface.co/{member.repo} ({failure_cause(error.__cause__)}): "
            f"fetch it another way and put its folder at {by_hand}, or name it with --generator or --base"
        ) from error
    return _checked(weights[0].parents[1])


def _fetch_weights(member: HubFile, part: str) -> Path:
    half, full = (replace(member, filename=_weights_file(part, half)) for half in (True, False))
    try:
        return full.cached() or half.fetch()
    except TiclError:
        return full.fetch()
