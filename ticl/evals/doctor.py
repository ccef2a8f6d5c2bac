"""What this computer gives ticl: device, precision, kernels, graphs and model files."""

import os
import platform
import warnings
from dataclasses import dataclass
from importlib import metadata

import torch
from torch import Tensor

from ticl.catalogue.models import MODELS
from ticl.devices import pick_device
from ticl.editing.optimise.loop import Schedule, optimise
from ticl.editing.optimise.replay import RECORDERS, STEPS_TO_RECORD, NotRecorded
from ticl.files import cache_dir
from ticl.ops import dispatch
from ticl.ops.fir import BLUR, UPSAMPLE
from ticl.ops.group_norm import GROUP_NORM_SILU
from ticl.ops.precision import half_dtype
from ticl.ops.resize import RESIZE
from ticl.ops.styled_activation import STYLED_ACTIVATION
from ticl.ops.switches import disabled

_PACKAGES = ("ticl", "torch", "triton", "open_clip_torch", "diffusers", "lpips", "pytorch-fid", "av")
_SWITCHED_OFF = "off: TICL_DISABLE"


@dataclass(frozen=True)
class Diagnosis:
    device: str
    precision: str
    graphs: str
    kernels: dict[str, str]
    packages: dict[str, str]
    cache: str
    models: dict[str, bool]  # whether each is on this computer


def diagnose(device: str | None = None) -> Diagnosis:
    """Runs each kernel and a recorded step, so `active` means that they have just given the right answer."""
    chosen = pick_device(device)
    return Diagnosis(
        device=describe_device(chosen),
        precision=str(half_dtype(chosen)).removeprefix("torch."),
        graphs=_graphs(chosen),
        kernels=_kernels(torch.empty(0, device=chosen).device),
        packages={"python": platform.python_version()} | {name: _version(name) for name in _PACKAGES},
        cache=str(cache_dir()),
        models={name: model.is_cached() for name, model in MODELS.items()},
    )


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        return f"{device}: {card.name}, {card.total_memory / 2**30:.0f} GiB, sm_{card.major}{card.minor}"
    if device.type == "cpu":
        return f"cpu: {platform.machine()}, {torch.get_num_threads()} of {os.cpu_count()} threads"
    return str(device)


def _kernels(device: torch.device) -> dict[str, str]:
    half, states = half_dtype(device), {}
    for op, dtype, variant in (
        (RESIZE, torch.float32, ("bicubic",)),
        (STYLED_ACTIVATION, half, (512, True, True)),
        (BLUR, half, (512,)),
        (UPSAMPLE, torch.float32, ()),
        (GROUP_NORM_SILU, half, (128, 32)),
    ):
        with warnings.catch_warnings(action="ignore"):
            active = op.active(device, dtype, variant)
        if active:
            states[op.name] = "active"
        elif device.type not in dispatch.KERNEL_DEVICES:
            states[op.name] = "PyTorch: kernels need CUDA"
        else:
            states[op.name] = f"fell back to PyTorch: {op.failure}" if op.failure else _SWITCHED_OFF
    return states


@dataclass(frozen=True)
class _Bowl:
    centre: Tensor

    def __call__(self, parameters: Tensor) -> Tensor:
        return (parameters - self.centre).square().sum(dim=1)


def _graphs(device: torch.device) -> str:
    if device.type not in RECORDERS:
        return "eager: graphs need CUDA"
    if "graphs" in disabled:
        return _SWITCHED_OFF
    start = torch.zeros(1, 2, device=device)
    with warnings.catch_warnings(record=True, action="always", category=NotRecorded) as caught:
        optimise(_Bowl(start + 1), start, Schedule(STEPS_TO_RECORD, 0.1))
    return next((str(found.message) for found in caught if found.category is NotRecorded), "active")


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"
