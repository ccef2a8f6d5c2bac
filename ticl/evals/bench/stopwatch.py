"""Timing work that a device runs after the host has moved on."""

import itertools
import statistics
import time
from typing import Any

import torch


def wait_for(device: torch.device) -> None:
    if device.type != "cpu":
        torch.accelerator.synchronize(device)


class Stopwatch:
    """On CUDA a lap is an event in the stream, so that timing does not stall what it times."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.laps: list[Any] = []
        wait_for(device)
        self.lap()

    def lap(self, *progress: int) -> None:
        if self.device.type == "cuda":
            self.laps.append(torch.cuda.Event(enable_timing=True))
            self.laps[-1].record(torch.cuda.current_stream(self.device))
        else:
            wait_for(self.device)
            self.laps.append(time.perf_counter())

    def milliseconds(self) -> list[float]:
        wait_for(self.device)
        pairs = itertools.pairwise(self.laps)
        return [a.elapsed_time(b) if self.device.type == "cuda" else 1000 * (b - a) for a, b in pairs]

    def median(self) -> float:
        """Of all laps but the first, which includes setting up."""
        return statistics.median(self.milliseconds()[1:])
