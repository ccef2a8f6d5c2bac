"""A method's settings and the hashes of the weights that it reads."""

from pathlib import Path
from typing import Any

import ticl.generators.relight
from ticl.catalogue.hub import CLIP_FILES, DINO_FILE, VIT_B
from ticl.catalogue.models import SD_TURBO, VGG16, VGG19
from ticl.editing.settings import EditSettings
from ticl.errors import require
from ticl.estimation.head_file import DEFAULT_HEAD, load_head
from ticl.evals.jobs.file import (
    ClipStylerMethod,
    DiffusionMethod,
    EditorMethod,
    Method,
    NadaMethod,
    RelightMethod,
    StyleGanMethod,
)
from ticl.files import file_sha256


def fingerprint(method: Method, inverts: bool) -> dict[str, Any]:
    """Paths give way to hashes. `inverts` says that StyleGAN2 starts from photos, not seeds."""
    settings = method.model_dump(exclude={"name", "path", "head", "generator", "base"}, exclude_none=True)
    hashes = {role: file_sha256(path) for role, path in _weights(method, inverts).items()}
    return settings | {"weights_sha256": hashes}


def _weights(method: Method, inverts: bool) -> dict[str, Path]:
    files = {}
    if isinstance(method, EditorMethod):
        backbone = load_head(method.head).backbone
        files["head"] = method.head or DEFAULT_HEAD
        files["backbone"] = CLIP_FILES[backbone].fetch() if backbone in CLIP_FILES else Path(backbone)
    if is_guided_by_judge(method):
        files["clip-vit-b-32"] = CLIP_FILES[VIT_B].fetch()
    match method:
        case ClipStylerMethod(content="vgg19"):
            files["vgg19"] = VGG19.fetch()[0]
        case ClipStylerMethod():
            files["dinov2"] = DINO_FILE.fetch()
        case RelightMethod():
            package = Path(ticl.generators.relight.__file__).parent
            fitted = sorted(path for path in package.iterdir() if path.suffix in (".safetensors", ".toml"))
            files |= {"dinov2": DINO_FILE.fetch()} | {path.stem: path for path in fitted}
        case StyleGanMethod() if inverts:
            lpips = (method.perceptual or EditSettings.perceptual) == "lpips"
            files["perceptual"] = VGG16.fetch()[0] if lpips else DINO_FILE.fetch()
        case DiffusionMethod():
            files |= _diffusion_weights(method)
    return files


def _diffusion_weights(method: DiffusionMethod) -> dict[str, Path]:
    require("diffusion", "diffusers", "transformers")
    from ticl.generators.diffusion.backends import parse_generator
    from ticl.generators.diffusion.folder import find_folder

    backend = parse_generator(method.generator or SD_TURBO.name, method.base)
    folder = find_folder(backend.base)
    files = {path.relative_to(folder).as_posix(): path for path in sorted(folder.glob("*/*.safetensors"))}
    translator = backend.fetch_translator()
    return files | ({"translator": translator} if translator else {})


def is_guided_by_judge(method: Method) -> bool:
    """Whether it optimises against CLIP ViT-B/32, which then cannot judge it fairly."""
    paper = isinstance(method, StyleGanMethod) and method.recipe == "paper"
    return paper or isinstance(method, NadaMethod | ClipStylerMethod)
