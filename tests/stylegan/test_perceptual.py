import copy

import pytest
import torch
import torchvision
from safetensors.torch import save_file
from torchvision.transforms.functional import gaussian_blur

from ticl.api import demo_photo
from ticl.backbones.dino import load_dino
from ticl.catalogue.models import ALEXNET, VGG16
from ticl.errors import TiclError
from ticl.images.read import read_preview
from ticl.losses.perceptual import DinoDistance, load_lpips

CPU = torch.device("cpu")


@pytest.mark.parametrize(("net", "model"), [("alex", ALEXNET), ("vgg", VGG16)])
def test_lpips_equals_the_authors_package(tmp_path, monkeypatch, net, model):
    lpips = pytest.importorskip("lpips")
    monkeypatch.setenv("TICL_HOME", str(tmp_path))
    with torch.device("meta"):  # only the convolutions are worth the time to initialise
        backbone = torchvision.models.get_model(model.name)
    blank = copy.deepcopy(backbone)
    torch.manual_seed(0)
    weights = {
        f"features.{key}": 0.05 * torch.randn(t.shape) for key, t in backbone.features.state_dict().items()
    }
    backbone.load_state_dict(weights, strict=False, assign=True)
    (path := model.files[0].manual_path).parent.mkdir(parents=True)
    (save_file if path.suffix == ".safetensors" else torch.save)(weights, path)
    monkeypatch.setattr(torchvision.models, model.name, lambda pretrained: backbone if pretrained else blank)

    first, second = torch.rand(2, 2, 3, 64, 64)
    expected = lpips.LPIPS(net=net, verbose=False)(first, second, normalize=True).flatten()
    assert torch.allclose(load_lpips(CPU, net)(first, second), expected, rtol=1e-4)

    path.unlink()
    path.write_bytes(b"cut")
    with pytest.raises(TiclError, match="whole"):
        load_lpips(CPU, net)


@pytest.mark.weights
def test_published_lpips_minds_a_blur_more_than_a_shift_with_a_larger_pixel_error():
    photo = torch.from_numpy(read_preview(demo_photo(), 96).preview(96))
    shifted, blurred = photo.roll(1, dims=3), gaussian_blur(photo, 5, 1.0)
    assert (shifted - photo).square().mean() > (blurred - photo).square().mean()
    same, shift, blur = load_lpips(CPU)(torch.cat([photo, shifted, blurred]), photo)
    assert same < 1e-6 < shift < blur < 1


def test_dino_distance_grows_from_zero_with_the_damage(tiny_models):
    torch.manual_seed(0)
    image, other = torch.rand(2, 1, 3, 32, 48)
    blends = torch.cat([image.lerp(other, share) for share in (0.0, 0.2, 1.0)])
    same, near, far = DinoDistance(load_dino(CPU))(blends, image)
    assert same < 1e-6 < near < far <= 2
