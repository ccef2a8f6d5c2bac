import pytest
import torch
import torchvision
from safetensors.torch import save_file

from ticl.backbones.clip import load_clip
from ticl.catalogue.hub import VIT_B
from ticl.catalogue.models import VGG16, VGG19
from ticl.evals.baselines.clipstyler import ClipStyler, load_content
from ticl.evals.baselines.nada import tune_generator
from ticl.evals.baselines.settings import ClipStylerSettings, NadaSettings
from ticl.evals.baselines.text import text_direction
from ticl.generators.stylegan.network import Architecture, StyleGan
from ticl.losses.guidance import directional_loss
from ticl.sun import Light

CPU, NIGHT = torch.device("cpu"), Light.at(22)


@pytest.fixture
def clip(tiny_models):
    return load_clip(VIT_B, CPU)


@pytest.fixture
def network():
    torch.manual_seed(0)
    return StyleGan(Architecture((8, 8, 8, 8), (16, 16))).requires_grad_(False)


def changed(network, tuned):
    return {name for name, value in tuned.state_dict().items() if not value.equal(network.state_dict()[name])}


def test_nada_moves_unseen_seeds_along_the_text_and_trains_only_convolutions(network, clip):
    settings, ws = NadaSettings(steps=25, learning_rate=0.02), network.latents(range(8))
    before = network(ws)
    tuned = tune_generator(network, clip, NIGHT, settings)
    direction = text_direction(clip, settings.source_prompt, settings.prompt, NIGHT)
    assert directional_loss(clip.embed_images(tuned(ws)), clip.embed_images(before), direction).mean() < 0.98
    assert network(ws).equal(before)
    assert all(".conv" in name and "noise_const" not in name for name in changed(network, tuned))


def test_nada_trains_as_many_layers_as_asked(network, clip):
    tuned = tune_generator(network, clip, NIGHT, NadaSettings(steps=1, layers=2))
    assert len({tuple(name.split(".")[:3]) for name in changed(network, tuned)}) == 2


def test_each_nada_setting_changes_the_result(network, clip):
    options = [
        {},
        {},
        {"seed": 1},
        {"samples": 1},
        {"learning_rate": 0.1},
        {"prompt": "x"},
        {"source_prompt": "x"},
    ]
    tuned = [tune_generator(network, clip, NIGHT, NadaSettings(steps=2, **option)) for option in options]
    assert [bool(changed(tuned[0], other)) for other in tuned[1:]] == [False] + [True] * 5


def stylise(clip, image, direction, content=lambda images: [images], **options):
    settings = ClipStylerSettings(**{"steps": 2, "size": 32, "crops": 2} | options)
    return ClipStyler(clip, content, settings).stylise(image, direction)


def test_clipstyler_follows_the_direction_and_keeps_the_size(clip):
    torch.manual_seed(0)
    image = torch.rand(1, 3, 24, 40)
    source = clip.embed_images(image)
    darker = (clip.embed_images(image * 0.2) - source)[0]
    along, against = (stylise(clip, image, way, steps=15, learning_rate=5e-3) for way in (darker, -darker))
    assert along.shape == image.shape and along.mean() < against.mean() - 0.1


def test_each_clipstyler_setting_changes_the_result_and_the_global_seed_does_not(clip):
    image, direction = torch.rand(1, 3, 32, 32), torch.randn(512)
    base, state = stylise(clip, image, direction), torch.get_rng_state()
    options = {"seed": 1, "size": 40, "crops": 3, "threshold": 2, "learning_rate": 0.1}
    for name, value in (options | {"content": load_content("dinov2", CPU)}).items():
        assert not stylise(clip, image, direction, **{name: value}).equal(base), name
    assert torch.get_rng_state().equal(state)
    torch.manual_seed(7)
    assert stylise(clip, image, direction).equal(base)


@pytest.mark.parametrize(("model", "layout", "layers"), [(VGG19, "E", (21, 30)), (VGG16, "D", (19, 26))])
def test_vgg_content_is_conv4_2_and_conv5_2_after_their_relus(tmp_path, monkeypatch, model, layout, layers):
    monkeypatch.setenv("TICL_HOME", str(tmp_path))
    vgg = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs[layout])
    (path := model.files[0].manual_path).parent.mkdir(parents=True)
    (save_file if path.suffix == ".safetensors" else torch.save)(vgg.state_dict(prefix="features."), path)
    image = torch.rand(1, 3, 32, 32)
    x = torchvision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))(image)
    torch.testing.assert_close(load_content(model.name, CPU)(image), [vgg[: n + 1](x).relu() for n in layers])
