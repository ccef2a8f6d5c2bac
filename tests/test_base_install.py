"""What works, and what is said, without the packages of the `clip` extra."""

import subprocess
import sys

import pytest
from PIL import Image

# A None in sys.modules makes both `import` and `find_spec` act as if the package were absent.
WITHOUT_CLIP = """
import sys
sys.modules.update(dict.fromkeys(["open_clip", "pytorch_fid", "timm", "torchvision"]))
from ticl.cli.main import main
main()
"""


@pytest.fixture
def ticl(tiny_models, tmp_path):
    Image.linear_gradient("L").convert("RGB").save(tmp_path / "photo.png")
    return lambda *arguments: subprocess.run(
        [sys.executable, "-c", WITHOUT_CLIP, *arguments], cwd=tmp_path, capture_output=True, text=True
    )


def test_the_default_edit_needs_no_extra(ticl, tmp_path):
    done = ticl("edit", "-t", "22:00", "photo.png", "-o", "night.png")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "night.png").exists()


def test_estimating_names_the_extra(ticl):
    done = ticl("estimate", "photo.png")
    assert done.returncode == 1
    assert done.stderr == 'error: this needs open_clip: run pip install ".[clip]" in the ticl checkout\n'
