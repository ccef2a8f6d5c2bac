import pytest
from PIL import Image
from safetensors.torch import load_file
from sklearn.datasets import load_sample_image

from ticl.generators.relight.regions import WEIGHTS_FILE


@pytest.mark.usefixtures("tiny_models")
def test_the_region_networks_rebuild(tmp_path, cli):
    Image.fromarray(load_sample_image("china.jpg")).save(tmp_path / "pagoda.png")
    output = tmp_path / "regions.safetensors"
    assert cli("rebuild", "regions", tmp_path, "-o", output, "--steps", 20).code == 0
    shapes = [
        {name: tensor.shape for name, tensor in load_file(file).items()} for file in (output, WEIGHTS_FILE)
    ]
    assert shapes[0] == shapes[1]
    assert "exists" in cli("rebuild", "regions", tmp_path, "-o", output).err
