"""A method's settings and the hashes of the weights that it reads."""

from typing import Any

from ticl.backbones.named import DINO
from ticl.catalogue.hub import CLIP_FILES, DINO_FILE, VIT_B
from ticl.catalogue.models import MODELS
from ticl.evals.jobs.file import ClipStylerMethod, EditorMethod, Method, NadaMethod
from ticl.files import file_sha256


def fingerprint(method: Method, on_seeds: bool) -> dict[str, Any]:
    """Paths give way to the hashes of their files."""
    weights, paths = {}, {"path", "generator", "base"}
    if isinstance(method, EditorMethod):
        editor = method.settings()
        named = editor.input_paths()
        weights = editor.weight_files(on_seeds)
        weights |= {
            name: path for name, path in named.items() if path.is_file() and path not in weights.values()
        }
        paths |= {name for name, path in named.items() if path.is_file()}
    if isinstance(method, ClipStylerMethod):
        weights[method.content] = (
            DINO_FILE.fetch() if method.content == "dinov2" else MODELS[method.content].fetch()[0]
        )
    if is_guided_by_judge(method):
        weights["clip-vit-b-32"] = CLIP_FILES[VIT_B].fetch()
    settings = method.model_dump(exclude={"name", *paths}, exclude_none=True)
    return settings | {"weights_sha256": {role: file_sha256(path) for role, path in weights.items()}}


def is_guided_by_judge(method: Method) -> bool:
    if isinstance(method, EditorMethod):
        return method.settings().guided_by_judge
    return isinstance(method, NadaMethod | ClipStylerMethod)


def is_guided_by_dino(method: Method) -> bool:
    return isinstance(method, EditorMethod) and method.settings().read_head().backbone == DINO
