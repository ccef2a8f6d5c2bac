import pytest
from PIL import Image

from ticl.images.read import read_photo


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["photo.jpg", "photo.png", "photo.webp", "photo.tif", "photo.bmp"])
def test_pillows_own_limit_does_not_apply_and_is_left_alone(tmp_path, monkeypatch, name):
    Image.new("RGB", (300, 200), "teal").save(tmp_path / name)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert read_photo(tmp_path / name).size == (200, 300)
    assert Image.MAX_IMAGE_PIXELS == 1000
