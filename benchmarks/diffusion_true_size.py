"""The whole diffusion command with one step, on files of true size with random weights. Takes minutes."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch
from random_turbo import PeftTranslator, write_sd_turbo

import ticl
from ticl.generators.diffusion.untrained import UNET, VAE

TEXT = {"hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 23, "num_attention_heads": 16}


def write_files(folder):
    base = write_sd_turbo(folder / "sd-turbo", UNET, VAE, TEXT)
    PeftTranslator(base, rank_unet=128, rank_vae=4, spread=0.005).save(folder / "day2night.pkl")


def measure(folder):
    options = "--method diffusion --generator day2night.pkl --base sd-turbo --steps 1 --target 22:00"
    command = [sys.executable, "-m", "ticl", "edit", *options.split(), "--device", "cpu", "-o", "night.jpg"]
    start = time.perf_counter()
    process = subprocess.Popen([*command, ticl.demo_photo()], cwd=folder, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"the edit ended with code {os.waitstatus_to_exitcode(status)}")
    seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print("| Threads | Wall time, s | CPU time, s | Peak memory, GB |\n|---|---|---|---|")
    print(f"| {torch.get_num_threads()} | {seconds:.0f} | {cpu:.0f} | {usage.ru_maxrss * 1024 / 1e9:.1f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="ticl-diffusion-") as name:
        # In a process of its own, so that its memory is free again for the edit.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_files, Path(name)).result()
        measure(Path(name))
