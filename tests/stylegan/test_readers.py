import argparse
import collections
import os
import pickle
import sys
import types
import zipfile

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from ticl.errors import TiclError
from ticl.generators.stylegan.loading import load_stylegan
from ticl.vendor.inert_pickle import as_array, load_inert

ROSINALITY_LAYERS = {
    "b4.conv1": "conv1",
    "b4.torgb": "to_rgb1",
    "b8.conv0": "convs.0",
    "b8.conv1": "convs.1",
    "b8.torgb": "to_rgbs.0",
    "b16.conv0": "convs.2",
    "b16.conv1": "convs.3",
    "b16.torgb": "to_rgbs.1",
}


def load(path):
    return load_stylegan(str(path), torch.device("cpu"))


def draws_the_same(first, second, tolerance=1e-6):
    pictures = [network(network.latents([0, 1], 0.7)) for network in (first, second)]
    return torch.allclose(*pictures, atol=tolerance)


def rosinality(network):
    ada = network.state_dict()
    state = collections.OrderedDict({"input.input": ada["synthesis.b4.const"][None]})
    for i in range(2):
        for part in ("weight", "bias"):
            state[f"style.{i + 1}.{part}"] = ada[f"mapping.fc{i}.{part}"]
    convolutions = [layer for layer in ROSINALITY_LAYERS if "conv" in layer]
    for layer, name in ROSINALITY_LAYERS.items():
        own = {key.removeprefix(f"synthesis.{layer}."): tensor for key, tensor in ada.items()}
        state[f"{name}.conv.weight"] = own["weight"][None]
        state[f"{name}.conv.modulation.weight"] = own["affine.weight"]
        state[f"{name}.conv.modulation.bias"] = own["affine.bias"]
        if layer in convolutions:
            state[f"{name}.activate.bias"] = own["bias"]
            state[f"{name}.noise.weight"] = own["noise_strength"][None]
            state[f"noises.noise_{convolutions.index(layer)}"] = own["noise_const"][None, None]
        else:
            state[f"{name}.bias"] = own["bias"].view(1, 3, 1, 1)
    state["convs.0.conv.blur.kernel"] = state["to_rgbs.0.upsample.kernel"] = torch.ones(4, 4) / 4
    return state


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


class ForeignConfig(dict):
    pass


@pytest.mark.parametrize("zipped", [True, False])
def test_rosinality(network, tmp_path, zipped):
    contents = {"g_ema": rosinality(network), "latent_avg": network.mapping.w_avg, "g": {}}
    contents["args"] = argparse.Namespace(size=16)
    torch.save(contents, tmp_path / "g.pt", _use_new_zipfile_serialization=zipped)
    assert draws_the_same(load(tmp_path / "g.pt"), network)


def test_early_rosinality_files_get_the_same_noise_every_time(network, tmp_path):
    state = {name: tensor for name, tensor in rosinality(network).items() if "noises" not in name}
    torch.save({"g_ema": state}, tmp_path / "g.pt")
    first, second = load(tmp_path / "g.pt"), load(tmp_path / "g.pt")
    assert draws_the_same(first, second)
    assert 0.8 < first.synthesis.b16.conv1.noise_const.std() < 1.2


def test_blobgan_with_foreign_classes_that_never_run(network, tmp_path):
    state = {f"generator_ema.{name}": tensor for name, tensor in rosinality(network).items()}
    state |= {f"generator.{name}": tensor + 1 for name, tensor in rosinality(network).items()}
    metadata = [
        ForeignConfig(a=1),
        collections.deque([1]),
        {1},
        np.float32(2),
        MakesAFolder(tmp_path / "ran"),
    ]
    torch.save(
        {"state_dict": state, "hyper_parameters": metadata, "callbacks": {ForeignConfig: 1}}, tmp_path / "g"
    )
    loaded = load(tmp_path / "g")
    assert draws_the_same(loaded, network, 1e-4)
    assert loaded.architecture.z_epsilon == 1e-5
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "save", [pickle.dump, torch.save, lambda *both: torch.save(*both, _use_new_zipfile_serialization=False)]
)
def test_nothing_in_a_file_runs(tmp_path, save):
    with (tmp_path / "g.pkl").open("wb") as file:
        save({"G_ema": MakesAFolder(tmp_path / "ran")}, file)
    with pytest.raises(TiclError):
        load(tmp_path / "g.pkl")
    assert not (tmp_path / "ran").exists()


def test_torchscript_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "g.pt", "w") as archive:
        archive.writestr("archive/constants.pkl", b"")
    with pytest.raises(TiclError, match="TorchScript"):
        load(tmp_path / "g.pt")


@given(
    shape=st.lists(st.integers(1, 3), max_size=4),
    dtype=st.sampled_from(["<f4", ">f4", "<f2", "<i8", "?"]),
    order=st.sampled_from("CF"),
    protocol=st.integers(2, 5),
)
def test_arrays_read_as_numpy_wrote_them(tmp_path_factory, shape, dtype, order, protocol):
    array = np.asarray(np.random.default_rng(0).normal(0, 9, shape), order=order).astype(dtype)
    path = tmp_path_factory.getbasetemp() / "array.pkl"
    path.write_bytes(pickle.dumps([array, array.flat[0]], protocol))
    whole, scalar = map(as_array, load_inert(path))
    assert np.array_equal(whole, array) and scalar == array.flat[0]


def test_object_arrays_are_refused(tmp_path):
    (tmp_path / "a").write_bytes(pickle.dumps(np.array([{}])))
    with pytest.raises(pickle.UnpicklingError):
        as_array(load_inert(tmp_path / "a"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"synthesis.b8.conv0.affine.bias": None}, "lacks .* synthesis.b8.conv0.affine.bias"),
        ({"synthesis.b16.conv1.weight": None}, "lacks .* synthesis.b16.conv1.weight"),
        ({"synthesis.input.freqs": torch.zeros(1)}, "StyleGAN3"),
        ({"mapping.embed.weight": torch.zeros(1)}, "conditional"),
        ({"synthesis.b8.skip.weight": torch.zeros(1)}, "resnet"),
        ({"synthesis.b8.torgb.bias": torch.zeros(1)}, r"torgb.bias is \[1\], not \[3\]"),
        ({"synthesis.b8.torgb.bias": torch.full((3,), torch.nan)}, "not finite"),
        ({"synthesis.b32.conv0.bias": torch.zeros(1)}, "lacks .*b32"),
        ({"synthesis.b64.conv1.weight": torch.zeros(1)}, "lacks .*b32"),
        ({"mapping.fc3.weight": torch.zeros(1)}, "lacks .*fc2"),
    ],
)
def test_other_networks_are_named(generator_file, tmp_path, change, message):
    tensors = load_file(generator_file) | change
    save_file({name: tensor for name, tensor in tensors.items() if tensor is not None}, tmp_path / "g")
    with pytest.raises(TiclError, match=message):
        load(tmp_path / "g")


def test_a_missing_tensor_has_the_name_its_format_gives_it(network, tmp_path):
    state = rosinality(network)
    del state["convs.2.activate.bias"]
    torch.save({"g_ema": state}, tmp_path / "g.pt")
    with pytest.raises(TiclError, match=r"lacks the tensor convs\.2\.activate\.bias"):
        load(tmp_path / "g.pt")


def test_a_conditional_tensorflow_model_is_named(tmp_path, monkeypatch):
    module = types.ModuleType("dnnlib.tflib.network")
    module.Network = type("Network", (), {"__module__": module.__name__})
    for name in ("dnnlib", module.__name__):
        monkeypatch.setitem(sys.modules, name, module)
    network = module.Network()
    vars(network).update(static_kwargs={"label_size": np.int64(10)}, variables=[], components={})
    (tmp_path / "g.pkl").write_bytes(pickle.dumps((None, None, network)))
    with pytest.raises(TiclError, match="conditional"):
        load(tmp_path / "g.pkl")


def test_a_newer_file_is_refused(generator_file, tmp_path):
    save_file(load_file(generator_file), tmp_path / "g", {"format_version": "2"})
    with pytest.raises(TiclError, match="update ticl"):
        load(tmp_path / "g")


@pytest.fixture(params=["pickle", "torch.save", "safetensors"])
def source(request, network, generator_file, tmp_path):
    """A plain pickle holds its tensors as NVIDIA's files do."""
    if request.param == "safetensors":
        return generator_file
    with (tmp_path / "source.pkl").open("wb") as file:
        {"pickle": pickle.dump, "torch.save": torch.save}[request.param]({"g_ema": rosinality(network)}, file)
    return tmp_path / "source.pkl"


@pytest.mark.parametrize("kept", [0, 5, 10_000])
def test_a_cut_off_file_gets_one_line(source, tmp_path, kept):
    (tmp_path / "cut").write_bytes(source.read_bytes()[:kept])
    with pytest.raises(TiclError, match="damaged") as caught:
        load(tmp_path / "cut")
    assert "\n" not in str(caught.value)


def test_convert_keeps_the_generator_and_overwrites_nothing(cli, source, tmp_path):
    output = tmp_path / "g.safetensors"
    assert cli("models", "convert", source, output).code == 0
    assert load(output).architecture == load(source).architecture
    assert draws_the_same(load(output), load(source), 0)
    again = cli("models", "convert", output, output)
    assert again.code == 1 and "is an input" in again.err
    assert "exists" in cli("models", "convert", source, output).err
