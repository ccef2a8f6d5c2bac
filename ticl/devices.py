"""Choosing a device."""

import os
import warnings

import torch

from ticl.errors import TiclError, note_once

_FIRST_PROCESS = os.getpid()


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or else CUDA, MPS or the CPU, whichever is first to work."""
    # OpenMP's threads do not survive a fork, and PyTorch would wait for them.
    if os.getpid() != _FIRST_PROCESS:
        torch.set_num_threads(1)
    found = name or torch.accelerator.current_accelerator(check_available=True) or "cpu"
    try:
        # A card that is too old for this build of PyTorch can allocate, and fails only in a kernel.
        with warnings.catch_warnings(action="ignore"):
            probe = torch.ones(1, device=found) + 1
            probe.item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).strip().partition("\n")[0][:120]
        if name:
            raise TiclError(
                f"device '{name}' is not available here ({cause}); try cpu, cuda or mps"
            ) from error
        note_once(f"using the CPU, since {found} does not work here ({cause})")
        return torch.device("cpu")
    return probe.device
