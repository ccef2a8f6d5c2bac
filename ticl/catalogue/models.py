"""Every published model that ticl can fetch by name. Loads no torch."""

import sys
from dataclasses import dataclass
from pathlib import Path

from ticl.catalogue.downloads import UrlFile
from ticl.catalogue.hub import CLIP_FILES, DINO_FILE, VIT_B, VIT_L, HubFile
from ticl.errors import TiclError


@dataclass(frozen=True)
class Model:
    name: str
    purpose: str
    licence: str
    megabytes: int | None  # None where the publisher does not say
    files: tuple[HubFile | UrlFile, ...]

    @property
    def size(self) -> str:
        return f"{self.megabytes} MB" if self.megabytes else "size unknown"

    def is_cached(self) -> bool:
        return all(file.cached() for file in self.files)

    def fetch(self) -> list[Path]:
        """The local path of each file. A download first shows its size and licence on standard error."""
        if not self.is_cached():
            print(f"fetching {self.name} ({self.size}; licence: {self.licence})", file=sys.stderr)
        return [file.fetch() for file in self.files]


def _by_name(*models: Model) -> dict[str, Model]:
    return {model.name: model for model in models}


_NVIDIA_LICENCE = "NVIDIA Source Code License, non-commercial"

STYLEGANS = _by_name(
    Model(
        "lhq",
        "StyleGAN2, landscapes, 1024 px",
        "MIT",
        382,
        (HubFile("justinpinkney/lhq-sg2-1024", "lhq-sg2-1024.pkl"),),
    ),
    Model(
        "church",
        "StyleGAN2, churches, 256 px",
        _NVIDIA_LICENCE,
        357,
        (UrlFile("https://nvlabs-fi-cdn.nvidia.com/stylegan2/networks/stylegan2-church-config-f.pkl"),),
    ),
    Model(
        "church-mirror",
        "a third party's conversion of church",
        _NVIDIA_LICENCE,
        121,
        (
            UrlFile(
                "https://huggingface.co/ZeqiangLai/StyleGAN2/resolve/main/stylegan2-church-config-f.pt",
                "596f59f0ab72d3d5e821846dbf53fff0406c0103ff4fa46ae0a2508d80b3a2d0",
            ),
        ),
    ),
    Model(
        "bedroom",
        "StyleGAN2 (Diffusion-GAN), bedrooms, 256 px",
        "MIT",
        None,
        (HubFile("zhendongw/diffusion-gan", "checkpoints/diffusion-stylegan2-lsun-bedroom.pkl"),),
    ),
    Model(
        "bedroom-blobgan",
        "the paper's bedroom StyleGAN2, 256 px",
        "BSD-2-Clause",
        None,
        (UrlFile("http://efrosgans.eecs.berkeley.edu/blobgan/SGAN2_bed.ckpt"),),
    ),
)

SD_SMALL_FILES = (
    *(f"{part}/config.json" for part in ("unet", "vae", "text_encoder")),
    "scheduler/scheduler_config.json",
    "tokenizer/merges.txt",
    *(f"tokenizer/{part}.json" for part in ("vocab", "tokenizer_config", "special_tokens_map")),
)
SD_TURBO = Model(
    "sd-turbo",
    "one-step diffusion, half precision",
    "Stability AI Community License",
    2580,
    tuple(
        HubFile("stabilityai/sd-turbo", filename, "b261bac6fd2cf515557d5d0707481eafa0485ec2")
        for filename in (
            "unet/diffusion_pytorch_model.fp16.safetensors",
            "vae/diffusion_pytorch_model.fp16.safetensors",
            "text_encoder/model.fp16.safetensors",
            *SD_SMALL_FILES,
        )
    ),
)

_TURBO_URL = "https://www.cs.cmu.edu/~img2img-turbo/models/"
_TURBO_LICENCE = "MIT code; built on sd-turbo and BDD100K"
DAY2NIGHT = Model(
    "day2night",
    "CycleGAN-Turbo, driving scenes",
    _TURBO_LICENCE,
    1686,
    (
        UrlFile(
            _TURBO_URL + "day2night.pkl", "7c13bdf38548ecf14fa3566a784e46cd63b97b4c1189173c3405fc9a977f1a46"
        ),
    ),
)
NIGHT2DAY = Model(
    "night2day",
    "CycleGAN-Turbo, driving scenes",
    _TURBO_LICENCE,
    None,
    (UrlFile(_TURBO_URL + "night2day.pkl"),),
)

FID_INCEPTION = Model(
    "fid-inception",
    "FID's Inception features",
    "Apache-2.0",
    96,
    (
        UrlFile(
            "https://github.com/mseitzer/pytorch-fid/releases/download/fid_weights/"
            "pt_inception-2015-12-05-6726825d.pth",
            "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2",
        ),
    ),
)


def _torchvision(name: str, purpose: str, megabytes: int, stem: str) -> Model:
    file = UrlFile(f"https://download.pytorch.org/models/{stem}.pth", sha256=stem.rpartition("-")[2])
    return Model(name, purpose, "BSD-3-Clause code; trained on ImageNet", megabytes, (file,))


ALEXNET = _torchvision("alexnet", "LPIPS as a score", 244, "alexnet-owt-7be5be79")
VGG16 = _torchvision("vgg16", "LPIPS for inverting photos", 553, "vgg16-397923af")
VGG19 = _torchvision("vgg19", "CLIPstyler's content loss", 575, "vgg19-dcbb9e9d")

MODELS = _by_name(
    Model("clip-vit-l-14", "the backbone of TICL", "MIT", 1711, (CLIP_FILES[VIT_L],)),
    Model("clip-vit-b-32", "the judge, and the paper's CLIP loss", "MIT", 605, (CLIP_FILES[VIT_B],)),
    Model("dinov2-small", "scene regions, perceptual loss", "Apache-2.0", 88, (DINO_FILE,)),
    *STYLEGANS.values(),
    SD_TURBO,
    DAY2NIGHT,
    NIGHT2DAY,
    FID_INCEPTION,
    ALEXNET,
    VGG16,
    VGG19,
)


def find_model(name: str) -> Model:
    if name.lower() not in MODELS:
        raise TiclError(f"unknown model {name!r}; choose from {', '.join(MODELS)}")
    return MODELS[name.lower()]
