import open_clip
import pytest
import torch
from safetensors.torch import load_file

from tests.tiny_backbones import tiny_clip
from ticl.backbones.clip import load_clip
from ticl.backbones.dino import load_dino
from ticl.catalogue.hub import CLIP_FILES, DINO_FILE, VIT_L, HubFile
from ticl.errors import TiclError

CPU = torch.device("cpu")


def test_clip_matches_open_clip(tiny_models):
    clip, stock = load_clip(VIT_L, CPU), tiny_clip(768).eval()
    stock.load_state_dict(load_file(CLIP_FILES[VIT_L].fetch()))
    texts, images = ["night", "a long caption about a harbour at dusk"], torch.rand(2, 3, 70, 90)
    expected = stock.encode_text(open_clip.tokenize(texts))
    torch.testing.assert_close(clip.embed_texts(texts), expected, atol=1e-4, rtol=1e-4)
    agreement = torch.cosine_similarity(clip.embed_images(images), stock.encode_image(clip.prepare(images)))
    assert agreement.min() > 0.999  # some CPUs run bfloat16


def test_dino_matches_transformers(tiny_models):
    from transformers import Dinov2Config, Dinov2Model

    config = Dinov2Config(hidden_size=384, num_hidden_layers=1, num_attention_heads=6, image_size=518)
    stock = Dinov2Model.from_pretrained(DINO_FILE.fetch().parent, config=config).eval()
    dino, images = load_dino(CPU), torch.rand(1, 3, 518, 518)
    expected = stock((images - dino.mean) / dino.std).last_hidden_state
    summary, patches = dino(images)
    torch.testing.assert_close(summary, expected[:, 0], atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(patches.flatten(2).mT, expected[:, 1:], atol=1e-3, rtol=1e-3)


def test_a_broken_weights_file_is_named(tmp_path):
    (tmp_path / "clip.safetensors").write_bytes(b"not weights")
    with pytest.raises(TiclError, match="not a whole open_clip"):
        load_clip(str(tmp_path / "clip.safetensors"), CPU)


def test_a_failed_download_says_where_to_put_the_file(tiny_models, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    file = HubFile("example/absent", "model.safetensors")
    with pytest.raises(TiclError) as failure:
        file.fetch()
    assert str(file.manual_path) in str(failure.value)
