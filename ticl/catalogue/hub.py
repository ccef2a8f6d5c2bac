"""Model files from Hugging Face, fetched once and then used offline."""

from dataclasses import dataclass
from pathlib import Path

from ticl.errors import TiclError
from ticl.files import cache_dir


@dataclass(frozen=True)
class HubFile:
    repo: str
    filename: str
    revision: str = "main"

    @property
    def url(self) -> str:
        return f"https://huggingface.co/{self.repo}/resolve/{self.revision}/{self.filename}"

    @property
    def manual_path(self) -> Path:
        """Where a user can put the file by hand. It wins over the hub's cache."""
        return cache_dir() / "models" / self.repo / self.filename

    def cached(self) -> Path | None:
        if self.manual_path.is_file():
            return self.manual_path
        from huggingface_hub import try_to_load_from_cache

        found = try_to_load_from_cache(self.repo, self.filename, revision=self.revision)
        return Path(found) if isinstance(found, str) else None

    def fetch(self) -> Path:
        if path := self.cached():
            return path
        from huggingface_hub import hf_hub_download

        try:
            return Path(hf_hub_download(self.repo, self.filename, revision=self.revision))
        except Exception as error:  # the hub client raises HTTP, socket and its own error types
            raise TiclError(
                f"could not download {self.url} ({type(error).__name__}): "
                f"fetch it another way and put it at {self.manual_path}"
            ) from error


CLIP_FILES = {
    "ViT-L-14-quickgelu": HubFile("timm/vit_large_patch14_clip_224.openai", "open_clip_model.safetensors"),
    "ViT-B-32-quickgelu": HubFile("timm/vit_base_patch32_clip_224.openai", "open_clip_model.safetensors"),
}
VIT_L, VIT_B = CLIP_FILES
DINO_FILE = HubFile("facebook/dinov2-small", "model.safetensors")
RESNET_FILES = {
    name: HubFile(f"timm/{name}.a1_in1k", "model.safetensors") for name in ("resnet18", "resnet50")
}
