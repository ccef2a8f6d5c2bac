import threading

import pytest
from PIL import Image, PngImagePlugin

from ticl.evals.jobs.names import safe_name
from ticl.user_study.export import StudyOptions, export
from ticl.user_study.serve import StudyServer

# Each method paints one grey, so a test can tell from the pixels whose edit it is looking at.
GREYS = {"source": 250, "ticl": 200, "=1+1": 120, "<b>x": 40}


def paint(folder, grey, names, size=(96, 64)):
    folder.mkdir(parents=True, exist_ok=True)
    text = PngImagePlugin.PngInfo()
    text.add_text("Author", f"method {folder.name}")
    for name in names:
        Image.new("RGB", size, (grey,) * 3).save(folder / f"{name}.png", pnginfo=text)


@pytest.fixture
def results(tmp_path):
    """A job's output: two targets, three methods and four scenes."""
    root = tmp_path / "results"
    for target in ("night", "sunset"):
        for method, grey in GREYS.items():
            size = (48, 32) if method == "ticl" else (96, 64)
            paint(root / "images" / "lhq" / target / safe_name(method), grey, ["a", "b", "c", "d"], size)
    (root / "manifest.json").write_text("{}")
    return root


@pytest.fixture
def task():
    return "rating"


@pytest.fixture
def study(results, task, tmp_path):
    """Six edits or pairs, one practice trial and one check per rater."""
    options = StudyOptions(task=task, scenes=1, raters=3, practice=1, checks=1, title="</script><b>x")
    return tmp_path / "study", export(results, tmp_path / "study", options).key


@pytest.fixture
def server(study):
    with StudyServer(study[0], port=0) as running:
        thread = threading.Thread(target=running.serve_forever, args=(0.01,))
        thread.start()
        yield running
        running.shutdown()
        thread.join()
