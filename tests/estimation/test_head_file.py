import json
import math
import os

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import nn

from ticl.catalogue.hub import VIT_L
from ticl.errors import TiclError
from ticl.estimation.head import Adaptor, Head
from ticl.estimation.head_file import DEFAULT_HEAD, load_estimator, load_head, save_estimator
from ticl.estimation.regressor import Regressor


def small_head(label="hour", backbone=VIT_L):
    return Head(Adaptor([8, 2, 8]), torch.randn(24, 8), 10.0, backbone, "clip", label)


def test_the_authors_format_gives_their_logits(tmp_path):
    torch.manual_seed(0)
    adapter = nn.Sequential(
        nn.Linear(768, 192, bias=False), nn.ReLU(), nn.Linear(192, 768, bias=False), nn.ReLU()
    )
    capsule, last = nn.Sequential(), nn.Sequential(nn.Linear(1024, 768))
    for pair in ((24, 512), (512, 1024), (1024, 1024), (1024, 1024)):
        capsule.extend([nn.Linear(*pair), nn.BatchNorm1d(pair[1], momentum=1), nn.ReLU(), nn.Dropout(0.3)])
    capsule(torch.eye(24))  # running statistics that matter
    state = {"logit": torch.tensor(math.log(20)), "image_encoder.CLIP.logit_scale": torch.zeros(())}
    state |= adapter.state_dict(prefix="image_encoder.adapter.")
    state |= capsule.state_dict(prefix="time_encoder.TimeEnc.capsule.")
    torch.save(state | last.state_dict(prefix="time_encoder.TimeEnc.head."), tmp_path / "best.pth")

    head, features = load_head(tmp_path / "best.pth"), torch.randn(3, 768)
    logits = 20 * F.normalize(adapter(features)) @ F.normalize(last(capsule.eval()(torch.eye(24)))).T
    torch.testing.assert_close(head.probabilities(features), logits.softmax(dim=1))
    assert (head.backbone, head.preprocessing) == (VIT_L, "authors")


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"logit": Payload()}, tmp_path / "head.pth")
    with pytest.raises(TiclError, match="not a whole TICL head"):
        load_head(tmp_path / "head.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "content", [b"", b"hello there", b"\x80\x02K\x01.", DEFAULT_HEAD.read_bytes()[:-100]], ids=len
)
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "head").write_bytes(content)
    with pytest.raises(TiclError, match="not a whole TICL head"):
        load_head(tmp_path / "head")


def test_a_newer_version_is_refused(tmp_path):
    save_file({"classes": torch.zeros(1)}, tmp_path / "head", {"ticl-head": json.dumps({"version": 2})})
    with pytest.raises(TiclError, match="format version 2"):
        load_head(tmp_path / "head")


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (small_head("month"), "a month head"),
        (small_head(backbone="resnet18"), "a head on resnet18"),
        (Regressor("cyclic", 8, VIT_L, "clip"), "a cyclic regressor"),
    ],
)
def test_estimators_that_cannot_guide_an_edit(tmp_path, model, named):
    save_estimator(model, tmp_path / "model.safetensors")
    torch.testing.assert_close(
        load_estimator(tmp_path / "model.safetensors").state_dict(), model.state_dict()
    )
    with pytest.raises(TiclError, match=named):
        load_head(tmp_path / "model.safetensors")


def test_hour_embeddings_blend_across_midnight():
    head = small_head()
    expected = torch.stack([head.classes[5], F.normalize(head.classes[23] + head.classes[0], dim=0)])
    torch.testing.assert_close(head.embed_hours([5.5, 0.0]), expected)


def test_the_default_heads_hours_are_far_apart_and_change_smoothly():
    classes = load_head().classes
    assert classes[12] @ classes[23] < -0.5
    assert (classes * classes.roll(1, dims=0)).sum(dim=1).min() > 0


def test_a_correction_moves_estimates_and_not_embeddings():
    head, features = small_head(), torch.randn(1, 8)
    plain, embedding = head.probabilities(features), head.embed(features)
    head.correction = torch.zeros(24, 9)
    head.correction[3, -1] = math.log(2)
    ratio = (head.probabilities(features) / plain)[0]
    assert (ratio[3] / ratio[4]).item() == pytest.approx(2, rel=1e-4)
    assert torch.equal(head.embed(features), embedding)
