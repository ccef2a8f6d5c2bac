"""Every published model that ticl can fetch by name. Loads no torch."""

from dataclasses import dataclass
from pathlib import Path

from ticl.catalogue.downloads import ModelFile, UrlFile, size_text
from ticl.catalogue.hub import CLIP_FILES, DINO_FILE, RESNET_FILES, VIT_B, VIT_L, HubFile
from ticl.errors import TiclError


@dataclass(frozen=True, kw_only=True)
class Model:
    name: str
    purpose: str
    files: tuple[ModelFile, ...]

    @property
    def licence(self) -> str:
        return self.files[0].licence

    @property
    def size(self) -> str:
        return size_text(sum(file.megabytes or 0 for file in self.files) or None)

    def is_cached(self) -> bool:
        return all(file.cached() for file in self.files)

    def fetch(self) -> list[Path]:
        """The local path of each file."""
        return [file.fetch() for file in self.files]


MODELS: dict[str, Model] = {}


def _add(name: str, purpose: str, *files: ModelFile) -> Model:
    return MODELS.setdefault(name, Model(name=name, purpose=purpose, files=files))


def find_model(name: str) -> Model:
    if name.lower() not in MODELS:
        raise TiclError(f"unknown model {name!r}; choose from {', '.join(MODELS)}")
    return MODELS[name.lower()]


_add("clip-vit-l-14", "the backbone of TICL", CLIP_FILES[VIT_L])
_add("clip-vit-b-32", "the judge, and the paper's CLIP loss", CLIP_FILES[VIT_B])
_add("dinov2-small", "the default editor; a perceptual loss", DINO_FILE)
for _name, _file in RESNET_FILES.items():
    _add(_name, "a small backbone for training", _file)

_NVIDIA_LICENCE = "NVIDIA Source Code License, non-commercial"
_GENERATORS = {
    ("lhq", "StyleGAN2, landscapes, 1024 px"): HubFile(
        repo="justinpinkney/lhq-sg2-1024", filename="lhq-sg2-1024.pkl", megabytes=382, licence="MIT"
    ),
    ("church", "StyleGAN2, churches, 256 px"): UrlFile(
        address="https://nvlabs-fi-cdn.nvidia.com/stylegan2/networks/stylegan2-church-config-f.pkl",
        megabytes=357,
        licence=_NVIDIA_LICENCE,
    ),
    ("church-mirror", "a third party's conversion of church"): UrlFile(
        address="https://huggingface.co/ZeqiangLai/StyleGAN2/resolve/main/stylegan2-church-config-f.pt",
        sha256="596f59f0ab72d3d5e821846dbf53fff0406c0103ff4fa46ae0a2508d80b3a2d0",
        megabytes=121,
        licence=_NVIDIA_LICENCE,
    ),
    ("bedroom", "StyleGAN2 (Diffusion-GAN), bedrooms, 256 px"): HubFile(
        repo="zhendongw/diffusion-gan",
        filename="checkpoints/diffusion-stylegan2-lsun-bedroom.pkl",
        licence="MIT",
    ),
    ("bedroom-blobgan", "the paper's bedroom StyleGAN2, 256 px"): UrlFile(
        address="http://efrosgans.eecs.berkeley.edu/blobgan/SGAN2_bed.ckpt", licence="BSD-2-Clause"
    ),
}
STYLEGANS = {name: _add(name, purpose, file) for (name, purpose), file in _GENERATORS.items()}

SD_SMALL_FILES = (
    *(f"{part}/config.json" for part in ("unet", "vae", "text_encoder")),
    "scheduler/scheduler_config.json",
    "tokenizer/merges.txt",
    *(f"tokenizer/{part}.json" for part in ("vocab", "tokenizer_config", "special_tokens_map")),
)
_SD_MEGABYTES = {
    "unet/diffusion_pytorch_model.fp16.safetensors": 1732,
    "vae/diffusion_pytorch_model.fp16.safetensors": 167,
    "text_encoder/model.fp16.safetensors": 681,
} | dict.fromkeys(SD_SMALL_FILES, 0)
SD_TURBO = _add(
    "sd-turbo",
    "one-step diffusion, half precision",
    *(
        HubFile(
            repo="stabilityai/sd-turbo",
            filename=filename,
            revision="b261bac6fd2cf515557d5d0707481eafa0485ec2",
            megabytes=megabytes,
            licence="Stability AI Community License",
        )
        for filename, megabytes in _SD_MEGABYTES.items()
    ),
)

_TURBO_URL = "https://www.cs.cmu.edu/~img2img-turbo/models/"
_TURBO_LICENCE = "MIT code; built on sd-turbo and BDD100K"
DAY2NIGHT = _add(
    "day2night",
    "CycleGAN-Turbo, driving scenes",
    UrlFile(
        address=_TURBO_URL + "day2night.pkl",
        sha256="7c13bdf38548ecf14fa3566a784e46cd63b97b4c1189173c3405fc9a977f1a46",
        megabytes=1686,
        licence=_TURBO_LICENCE,
    ),
)
NIGHT2DAY = _add(
    "night2day", DAY2NIGHT.purpose, UrlFile(address=_TURBO_URL + "night2day.pkl", licence=_TURBO_LICENCE)
)

INCEPTION_FILE = UrlFile(
    address="https://github.com/mseitzer/pytorch-fid/releases/download/fid_weights/"
    "pt_inception-2015-12-05-6726825d.pth",
    sha256="6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2",
    megabytes=96,
    licence="Apache-2.0",
)
_add("fid-inception", "FID's Inception features", INCEPTION_FILE)

_TORCHVISION_LICENCE = "BSD-3-Clause code; trained on ImageNet"


def _torchvision(stem: str, megabytes: int) -> UrlFile:
    """Its file names end in the start of their hash."""
    address, sha256 = f"https://download.pytorch.org/models/{stem}.pth", stem.rpartition("-")[2]
    return UrlFile(address=address, sha256=sha256, megabytes=megabytes, licence=_TORCHVISION_LICENCE)


ALEXNET = _add("alexnet", "LPIPS as most papers report it", _torchvision("alexnet-owt-7be5be79", 244))
VGG16 = _add(
    "vgg16",
    "LPIPS, and CLIPstyler's content loss",
    HubFile(repo="timm/vgg16.tv_in1k", megabytes=553, licence=_TORCHVISION_LICENCE),  # torchvision's weights
)
VGG19 = _add("vgg19", "CLIPstyler's published content loss", _torchvision("vgg19-dcbb9e9d", 575))
