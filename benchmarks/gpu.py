"""Every GPU check and timing, within ten minutes. Without a GPU it times the ops' definitions alone."""

import subprocess
import sys
import time
from pathlib import Path

import torch

LIMIT = 570  # seconds
TICL = ("-m", "ticl")
KERNELS = (*TICL, "bench", "--kernels")
STAGES = (
    (*TICL, "doctor"),
    ("-m", "pytest", "-q", "-rsP", "-m", "gpu and not weights", "tests/ops", "tests/loop"),
    KERNELS,
    (*TICL, "bench"),
)


def main() -> int:
    deadline, failed = time.monotonic() + LIMIT, []
    if not torch.cuda.is_available():
        print("No CUDA GPU: kernels, graphs and the H100 targets are not checked.")
    for stage in STAGES if torch.cuda.is_available() else [KERNELS]:
        print(f"\n`{' '.join(stage[1:])}`\n", flush=True)
        try:
            left = max(1, deadline - time.monotonic())
            subprocess.run([sys.executable, *stage], cwd=Path(__file__).parents[1], timeout=left, check=True)
        except subprocess.SubprocessError as error:
            failed.append(str(error))
    print(*failed, sep="\n", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
