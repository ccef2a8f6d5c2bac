import pytest
import torch
import torch.nn.functional as F

from ticl.generators.detail import detail_painter

SKY, GROUND = torch.tensor([0.5, 0.7, 0.9]), torch.tensor([0.3, 0.35, 0.2])
SUNSET, DARK_GROUND = torch.tensor([0.9, 0.5, 0.3]), GROUND * 0.3


def scene(sky, ground, height, width, horizon=0.5):
    above = (torch.arange(height) + 0.5 < horizon * height)[:, None].expand(height, width)
    return torch.where(above, sky[:, None, None], ground[:, None, None])[None]


def small(photo):
    return F.avg_pool2d(photo, 4)


@pytest.fixture
def grain():
    return 0.02 * torch.randn(1, 1, 256, 384, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def photo(grain):
    return scene(SKY, GROUND, 256, 384) + grain


def test_no_change_gives_the_photo_back_however_poor_the_render(photo):
    render = torch.rand(1, 3, 32, 32)
    assert torch.allclose(
        detail_painter(small(photo), render, render, (256, 384))(photo, 0), photo, atol=2e-3
    )


def test_the_change_follows_the_photos_edge_and_keeps_its_grain(photo, grain):
    before, after = (
        scene(*colours, 32, 32, horizon=0.6) for colours in ((SKY, GROUND), (SUNSET, DARK_GROUND))
    )
    result = detail_painter(small(photo), before, after, (256, 384))(photo, 0)
    assert (result - scene(SUNSET, DARK_GROUND, 256, 384)).mean(dim=3).abs().max() < 0.03
    for rows in (slice(0, 100), slice(170, 256)):
        pair = torch.stack([result[0, 1, rows].flatten(), grain[0, 0, rows].flatten()])
        assert pair.corrcoef()[0, 1] > 0.95


def test_a_new_light_survives_in_its_place(photo):
    before = small(photo)
    after = before * 0.2
    after[:, :, 44:47, 70:73] = 1
    result = detail_painter(before, before, after, (256, 384))(photo, 0)
    assert result.max() > 0.9
    centre = (result[0].mean(dim=0) > 0.6).nonzero().float().mean(dim=0)
    assert torch.allclose(centre, torch.tensor([181.5, 285.5]), atol=0.5)


def test_strips_join_up(photo):
    paint = detail_painter(small(photo), torch.rand(1, 3, 8, 8), torch.rand(1, 3, 8, 8), (256, 384))
    strips = [paint(photo[:, :, top : top + 37], top) for top in range(0, 256, 37)]
    assert torch.allclose(torch.cat(strips, dim=2), paint(photo, 0), atol=1e-6)


@pytest.mark.parametrize("size", [(1, 1), (1, 50), (50, 2)])
def test_slivers(size):
    photo, before = torch.full((1, 3, *size), 0.6), torch.full((1, 3, 8, 8), 0.6)
    assert torch.allclose(detail_painter(photo, before, before / 2, size)(photo, 0), photo / 2, atol=1e-3)
