import warnings

import pytest
import torch

from benchmarks.random_turbo import PeftTranslator, write_sd_turbo


@pytest.fixture(autouse=True)
def full_precision(monkeypatch):
    """Some CPUs would run the VAE in bfloat16, too coarse for the comparisons here."""
    monkeypatch.setattr("ticl.generators.diffusion.networks.half_dtype", lambda device: torch.float32)


@pytest.fixture(scope="session")
def turbo_folder(tmp_path_factory):
    return write_sd_turbo(tmp_path_factory.mktemp("sd-turbo"))


@pytest.fixture(scope="session")
def peft_translator(turbo_folder):
    with warnings.catch_warnings(action="ignore"):  # peft remarks on the second adapter
        return PeftTranslator(turbo_folder)


@pytest.fixture(scope="session")
def translator_file(peft_translator, tmp_path_factory):
    return peft_translator.save(tmp_path_factory.mktemp("cyclegan") / "model_501.pkl")
