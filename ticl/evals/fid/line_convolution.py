"""A padded 1×k or k×1 convolution through the DFT, as three real matrix products.

Inception's 7-tap layers on 17 pixels then need 29 multiplications a line, not 119, and half the CPU time.
"""

import math

import torch
from torch import Tensor


class LineConvolution:
    """With bias and ReLU, for inputs of one `shape` [B, I, H, W] apart from B."""

    def __init__(self, weight: Tensor, bias: Tensor, shape: torch.Size) -> None:
        self._axis = 2 if weight.shape[2] > 1 else 3
        length, reach = shape[self._axis], weight.shape[self._axis] // 2
        period = length + reach  # the zeros at one end pad both
        # A complex product ab is 4/3 · Σ Re(aω)·Re(bω)·ω⁻² over the three cube roots ω of 1.
        terms = []
        for index in range(period // 2 + 1):
            is_real = 2 * index % period == 0
            for root in range(1 if is_real else 3):
                terms.append(
                    (math.tau * index / period, math.tau * root / 3, (1 if is_real else 8 / 3) / period)
                )
        frequency, phase, gain = torch.tensor(terms, dtype=torch.float64).T[:, :, None]
        positions, taps = torch.arange(length), torch.arange(-reach, reach + 1)
        self._forward = (phase - frequency * positions).cos().float()
        self._inverse = (gain * (frequency * positions - 2 * phase).cos()).T.float()
        spectrum = (phase + frequency * taps).cos().float()
        self._weight = torch.einsum("fk,oik->fio", spectrum, weight.flatten(2)).contiguous()
        self._bias = bias

    def __call__(self, x: Tensor) -> Tensor:
        lines = x.movedim((self._axis, 1), (0, 3))  # [length, B, other axis, I]
        spectrum = (self._forward @ lines.flatten(1)).unflatten(1, (-1, x.shape[1]))
        y = (self._inverse @ spectrum.bmm(self._weight).flatten(1)).view(*lines.shape[:3], -1)
        return y.add_(self._bias).relu_().movedim((0, 3), (self._axis, 1))
