"""Model files from Hugging Face, and the frozen networks among them."""

from dataclasses import dataclass
from pathlib import Path

from ticl.catalogue.downloads import ModelFile
from ticl.files import cache_dir


@dataclass(frozen=True)
class HubFile(ModelFile):
    repo: str
    filename: str = "model.safetensors"
    revision: str = "main"

    @property
    def url(self) -> str:
        return f"https://huggingface.co/{self.repo}/resolve/{self.revision}/{self.filename}"

    @property
    def manual_path(self) -> Path:
        return cache_dir() / "models" / self.repo / self.filename

    def cached(self) -> Path | None:
        if path := super().cached():
            return path
        from huggingface_hub import try_to_load_from_cache

        found = try_to_load_from_cache(self.repo, self.filename, revision=self.revision)
        return Path(found) if isinstance(found, str) else None

    def _download(self) -> Path:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(self.repo, self.filename, revision=self.revision))


VIT_L, VIT_B = "ViT-L-14-quickgelu", "ViT-B-32-quickgelu"
CLIP_FILES = {
    name: HubFile(repo=repo, filename="open_clip_model.safetensors", megabytes=megabytes, licence="MIT")
    for name, repo, megabytes in (
        (VIT_L, "timm/vit_large_patch14_clip_224.openai", 1711),
        (VIT_B, "timm/vit_base_patch32_clip_224.openai", 605),
    )
}
DINO_FILE = HubFile(repo="facebook/dinov2-small", megabytes=88, licence="Apache-2.0")
RESNET_FILES = {
    name: HubFile(repo=f"timm/{name}.a1_in1k", megabytes=megabytes, licence="Apache-2.0; trained on ImageNet")
    for name, megabytes in (("resnet18", 47), ("resnet50", 102))
}
