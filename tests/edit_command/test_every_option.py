"""Every declared option changes what the real editor makes. A new field fails here until it has a case."""

import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from ticl import demo_photo
from ticl.editing.methods import METHODS
from ticl.estimation.estimate import Estimate
from ticl.estimation.head_file import load_head, save_estimator
from ticl.generators.stylegan.loading import save_stylegan
from ticl.generators.stylegan.network import Architecture, StyleGan
from ticl.options import options_of
from ticl.workflow.run import loaded_editor

SHARED = {"steps": "--steps 0", "learning_rate": "--learning-rate 1", "head": "--head head.safetensors"}
WEIGHTS = {
    "ticl_weight": "--ticl-weight 90",
    "clip_weight": "--clip-weight 90",
    "l2_weight": "--l2-weight 90",
}
SEEDS = "--generator a.safetensors --seeds 0"
INVERTING = (
    "--generator a.safetensors photo.png --steps 0 --recipe paper --perceptual dinov2 --inversion-steps 2"
)

# For each method: the arguments of a plain run, and for each option what is added to them.
CASES = {
    "relight": {
        "street.png": SHARED | WEIGHTS,
        "street.png --steps 0": {
            "lights": "--no-lights",
            "seed": "--seed 1",
            "look": "--look moonlit",
            "like": "--like photo.png",
            "exposure": "--exposure 1",
            "warmth": "--warmth 1",
            "windows": "--windows all",
            "lamps": "--lamps 2",
        },
        "street.png --steps 0 -t sunset": {"sun_at": "--sun-at 0"},
    },
    "stylegan": {
        f"{SEEDS} --recipe paper": SHARED
        | WEIGHTS
        | {
            "generator": "--generator b.safetensors",
            "recipe": "--recipe default",
            "loss": "--loss clip",
            "held_rows": "--held-rows 2",
            "truncation": "--truncation 0.3",
        },
        INVERTING: {"raw": "--raw"},
        f"{INVERTING} --raw": {"perceptual": "--perceptual lpips", "inversion_steps": "--inversion-steps 0"},
    },
    "diffusion": {
        "photo.png --generator turbo": SHARED
        | {
            "seed": "--seed 1",
            "raw": "--raw",
            "prompt": "--prompt 'a dark harbour'",
            "noise": "--noise 0.2",
            "generator": "--generator other-turbo",
        },
        "photo.png --generator cycle.pkl --base turbo --steps 0": {
            "base": "--base other-turbo",
            "direction": "--direction b2a",
        },
    },
}


def write_relight_files(monkeypatch):
    """Random networks find no windows or lamps, so a drawn street comes with its own."""
    from tests.relight.drawn import TOWN, street
    from ticl.editing.output import to_pixels
    from ticl.editing.relight.perception import Perception
    from ticl.generators.relight.analysis import analyse

    Image.fromarray(to_pixels(street()[0])).save("street.png")
    monkeypatch.setattr(Perception, "scene", lambda self, switches: analyse(*street(), TOWN, switches))


def write_stylegan_files(monkeypatch):
    from ticl.editing.stylegan import inversion

    for name in "ab":
        network = StyleGan(Architecture((8, 8, 8), (16, 16))).requires_grad_(False)
        for block in (weight for key, weight in network.named_parameters() if key.endswith("torgb.weight")):
            block.mul_(0.15)  # keeps the pictures in range
        save_stylegan(network, Path(f"{name}.safetensors"))

    class PixelDistance(torch.nn.Module):
        """In place of LPIPS, whose VGG16 has no tiny form."""

        def embed(self, images):
            return images

        def to_embedded(self, images, embedded):
            return 100 * (images - embedded).abs().mean(dim=(1, 2, 3))

    monkeypatch.setattr(inversion, "load_lpips", lambda *_: PixelDistance())


def write_diffusion_files(monkeypatch):
    from safetensors.torch import load_file, save_file

    from benchmarks.random_turbo import PeftTranslator, write_sd_turbo

    PeftTranslator(write_sd_turbo(Path("turbo"))).save(Path("cycle.pkl"))
    (file,) = write_sd_turbo(Path("other-turbo")).glob("text_encoder/*.safetensors")
    save_file({name: 1.5 * weight for name, weight in load_file(file).items()}, file)


@pytest.mark.parametrize("method", METHODS)
def test_each_option_has_a_case(method):
    shaping = {name for name, option in options_of(METHODS[method]).items() if option.shapes_picture}
    assert {name for variants in CASES[method].values() for name in variants} == shaping


@pytest.mark.filterwarnings("ignore::UserWarning:peft")
@pytest.mark.parametrize("method", METHODS)
def test_each_option_changes_the_picture(method, cli, tiny_models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    with Image.open(demo_photo()) as photo:
        photo.reduce(4).save("photo.png", icc_profile=None)
    # Random networks may take the photo for a night, which would leave nothing to do.
    noon = Estimate.of(torch.eye(24)[12])
    monkeypatch.setattr(Estimate, "of", lambda probabilities: noon)
    head = load_head()
    head.classes.copy_(head.classes.roll(9, 0))
    save_estimator(head, Path("head.safetensors"))
    writers = {
        "relight": write_relight_files,
        "stylegan": write_stylegan_files,
        "diffusion": write_diffusion_files,
    }
    writers[method](monkeypatch)

    def result(arguments):
        common = f"edit -t 22:00 --method {method} --steps 3 --device cpu --force -o out.png"
        done = cli(*shlex.split(f"{common} {arguments}"))
        assert done.code == 0, done.err
        return np.asarray(Image.open("out.png"))

    without_effect = []
    for plain, variants in CASES[method].items():
        usual = result(plain)
        assert np.array_equal(result(f"{plain} --batch-size 2"), usual)
        without_effect += [
            name for name in variants if np.array_equal(result(f"{plain} {variants[name]}"), usual)
        ]
    loaded_editor.cache_clear()
    assert not without_effect
