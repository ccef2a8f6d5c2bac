"""Compiles every kernel for the given NVIDIA architectures without a GPU, and prints each as a JSON line.

The real launchers run on CPU tensors, so Triton specialises exactly as it would before a launch.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import triton
from triton.backends.compiler import GPUTarget

from ticl.ops.dispatch import placed, seeded_draw, values_and_gradients
from ticl.ops.fir import BLUR
from ticl.ops.group_norm import GROUP_NORM_SILU
from ticl.ops.resize import RESIZE
from ticl.ops.styled_activation import STYLED_ACTIVATION

CASES = [
    (STYLED_ACTIVATION, (32, False, True), torch.float16),
    (STYLED_ACTIVATION, (512, True, True), torch.float16),
    (STYLED_ACTIVATION, (64, True, False), torch.float32),
    (BLUR, (32,), torch.float16),
    (RESIZE, ("bicubic",), torch.float32),
    (GROUP_NORM_SILU, (320, 32), torch.float16),
]


class AbsentGpu:
    def __init__(self, architecture):
        self.architecture = architecture

    def get_current_target(self):
        return GPUTarget("cuda", self.architecture, 32)

    def get_current_device(self):
        return self.architecture  # Triton keeps one cache per device

    def get_current_stream(self, device):
        return 0


def describe(kernel):
    with tempfile.TemporaryDirectory() as folder:
        cubin = Path(folder, "kernel.cubin")
        cubin.write_bytes(kernel.asm["cubin"])
        usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", cubin], text=True)
    registers, stack = re.search(r"REG:(\d+) STACK:(\d+)", usage).groups()
    return {
        "kernel": f"{kernel.src.fn.__module__.rpartition('.')[2]}.{kernel.name}",
        "architecture": kernel.metadata.target.arch,
        "registers": int(registers),
        "spilled": int(stack),
        "wide_loads": bool(re.search(r"ld\.global[.\w:]*\.v4\.b32", kernel.asm["ptx"])),
    }


def main():
    compiled = {}
    run = triton.JITFunction.run

    def compile_only(self, *arguments, warmup, **options):
        kernel = run(self, *arguments, warmup=True, **options)
        compiled[kernel.hash] = kernel

    triton.JITFunction.run = compile_only
    for architecture in sys.argv[1:]:
        triton.runtime.driver.set_active(AbsentGpu(int(architecture)))
        for op, case, dtype in CASES:
            values_and_gradients(op.load_kernel(), placed(op.example(seeded_draw(0), *case), "cpu", dtype))
    for kernel in compiled.values():
        print(json.dumps(describe(kernel)))


if __name__ == "__main__":
    main()
