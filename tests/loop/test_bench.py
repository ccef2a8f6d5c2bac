import json

import pytest
import torch

from benchmarks.random_turbo import TINY_UNET, TINY_VAE
from ticl.evals.bench import cases, kernels, run, weights
from ticl.evals.bench.cases import Case
from ticl.evals.bench.measure import measure
from ticl.generators.stylegan.network import Architecture
from ticl.ops import dispatch
from ticl.ops.fir import BLUR
from ticl.ops.switches import without


def test_a_case_runs_from_the_command_to_json(cli, tiny_models, monkeypatch):
    def write_tiny(home, chosen):
        (home / "models").symlink_to(tiny_models / "models")
        weights.write_weights(home, chosen)

    monkeypatch.setattr(run, "write_weights", write_tiny)
    monkeypatch.setattr(Architecture, "published", lambda side: Architecture((8, 8, 4), (16, 16)))
    done = cli("bench", "stylegan-256", "--device", "cpu", "--batch-size", 2, "--json")
    [row] = json.loads(done.out)
    assert (done.code, row["case"], row["batch"]) == (0, "stylegan-256-batch", 2)
    assert min(row["ms_per_image_step"], row["baseline_ms_per_image_step"], row["peak_gb"]) > 0


@pytest.mark.parametrize("method", ["relight", "diffusion"])
def test_the_other_editors_can_be_timed(method, tiny_models, monkeypatch):
    monkeypatch.setattr("ticl.generators.diffusion.untrained.UNET", TINY_UNET)
    monkeypatch.setattr("ticl.generators.diffusion.untrained.VAE", TINY_VAE)
    with without("half"):
        row = measure(Case("tiny", method, 1, (64, 64)), torch.device("cpu"), steps=2)
    assert row["ms_per_image_step"] > 0 and row["first_step_seconds"] > 0
    assert ("photos_per_second" in row) == (method == "relight")


def test_a_failed_case_keeps_the_table_and_fails_the_command(cli, monkeypatch):
    monkeypatch.setattr(run, "write_weights", lambda home, chosen: None)
    monkeypatch.setattr(run, "_in_process", lambda *_, **__: [{"error": "not enough memory"}])
    done = cli("bench", "relight", "--no-baseline")
    assert done.code == 1 and "relight-batch" in done.out and "relight-batch: not enough memory" in done.err


def test_cases_are_chosen_by_their_beginning(cli):
    assert len(cases.find_cases(["ALL"])) == 6
    assert [case.batch for case in cases.find_cases(["diffusion"])] == [1, 8]
    done = cli("bench", "stylgan")
    assert done.code == 1 and "unknown case 'stylgan'" in done.err


def test_kernels_are_timed_beside_their_definitions(cli, monkeypatch):
    monkeypatch.setattr(
        kernels, "_CASES", [(op, variant, 5, half) for op, variant, _, half in kernels._CASES]
    )
    rows = json.loads(cli("bench", "--kernels", "--device", "cpu", "--json").out)
    assert len({row["op"] for row in rows}) == 5
    assert all(row["definition_ms"] > 0 and row["kernel_ms"] is None for row in rows)


def test_doctor_says_which_weights_are_here(cli, tiny_models):
    found = json.loads(cli("doctor", "--device", "cpu", "--json").out)
    assert found["models"]["clip-vit-l-14"] and not found["models"]["church"]
    assert set(found["kernels"].values()) == {"PyTorch: kernels need CUDA"}


def test_doctor_shows_a_kernel_that_fell_back(cli, device, monkeypatch):
    monkeypatch.setattr(dispatch, "KERNEL_DEVICES", {device.type})
    monkeypatch.setattr(BLUR, "load_kernel", lambda: lambda x: BLUR.definition(x).flip(2))
    monkeypatch.setattr(BLUR, "failure", None)
    monkeypatch.setattr(BLUR, "_matched", {})
    with without("resize", "upsample", "styled_activation", "group_norm_silu"):
        lines = [" ".join(line.split()) for line in cli("doctor", "--device", device).out.splitlines()]
    assert {"CUDA graphs active", "resize off: TICL_DISABLE"} <= set(lines)
    assert any(line.startswith("blur fell back to PyTorch: differs") for line in lines)


@pytest.mark.gpu
def test_every_kernel_is_active_on_a_gpu(cli):
    assert set(json.loads(cli("doctor", "--json").out)["kernels"].values()) == {"active"}
