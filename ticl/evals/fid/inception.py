"""FID's Inception v3, read from pytorch-fid's weights file and rearranged for inference.

The rearrangements are exact. Batch norm is folded into the convolutions; the 1×1 convolutions that open a
block's branches run as one; average pooling follows its 1×1 convolution, where there are fewer channels.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.evals.fid.line_convolution import LineConvolution

SIZE = 299


@dataclass(frozen=True)
class _Conv:
    weight: Tensor
    bias: Tensor
    padding: list[int]
    stride: list[int]
    relu: bool

    def __call__(self, x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        if self.weight.is_mkldnn:
            return torch.ops.mkldnn._convolution_pointwise(
                x, self.weight, self.bias, self.padding, self.stride, [1, 1], 1,
                "relu" if self.relu else "none", [], "",
            )  # fmt: skip
        x = F.conv2d(x, self.weight, self.bias, self.stride, self.padding)
        return x.relu_() if self.relu else x


class Inception:
    """[B, 3, 299, 299] in -1..1 to pool3 features [B, 2048]."""

    def __init__(self, state: Mapping[str, Tensor], device: torch.device) -> None:
        self._device = device
        self._folded = {
            key.removesuffix(".conv.weight"): _fold(state, key.removesuffix(".conv.weight"))
            for key in state
            if key.endswith(".conv.weight")
        }
        self._convs: dict[tuple[str, ...], _Conv | LineConvolution] = {}

    @torch.no_grad()
    def __call__(self, images: Tensor) -> Tensor:
        x = images.to(self._device, memory_format=torch.channels_last)
        x = self._conv(x, "Conv2d_1a_3x3", stride=2)
        x = self._conv(self._conv(x, "Conv2d_2a_3x3", pad=False), "Conv2d_2b_3x3")
        x = self._conv(F.max_pool2d(x, 3, 2), "Conv2d_3b_1x1")
        x = F.max_pool2d(self._conv(x, "Conv2d_4a_3x3", pad=False), 3, 2)
        for block in ("5b", "5c", "5d"):
            x = self._mix(x, f"Mixed_{block}", {"5x5": 2, "3x3dbl": 3})
        x = self._halve(x, "Mixed_6a", ["3x3"], ["3x3dbl_1", "3x3dbl_2", "3x3dbl_3"])
        for block in ("6b", "6c", "6d", "6e"):
            x = self._mix(x, f"Mixed_{block}", {"7x7": 3, "7x7dbl": 5})
        x = self._halve(x, "Mixed_7a", ["3x3_1", "3x3_2"], ["7x7x3_1", "7x7x3_2", "7x7x3_3", "7x7x3_4"])
        x = self._mix(x, "Mixed_7b", {"3x3": 2, "3x3dbl": 3})
        # The 2015 graph max-pools here, unlike the Inception paper, and every published FID includes that.
        return self._mix(x, "Mixed_7c", {"3x3": 2, "3x3dbl": 3}, max_pool=True).mean(dim=(2, 3))

    def _mix(self, x: Tensor, block: str, depths: Mapping[str, int], max_pool: bool = False) -> Tensor:
        """A 1×1 branch, branches of the given depths, and a pooled branch, side by side."""
        pool = f"{block}.branch_pool"
        openers = [f"{block}.branch1x1", *(f"{block}.branch{branch}_1" for branch in depths)]
        openers += [] if max_pool else [pool]
        widths = [len(self._folded[name][1]) for name in openers]
        opened = self._conv(x, *openers, relu=False).split(widths, dim=1)
        outputs = [opened[0].relu()]
        for start, (branch, depth) in zip(opened[1:], depths.items(), strict=False):
            y = start.relu()
            *chain, last = (f"{block}.branch{branch}_{index}" for index in range(2, depth + 1))
            for name in chain:
                y = self._conv(y, name)
            ends = [last] if last in self._folded else [f"{last}a", f"{last}b"]
            outputs += [self._conv(y, name) for name in ends]
        if max_pool:
            outputs.append(self._conv(F.max_pool2d(x, 3, 1, 1), pool))
        else:
            outputs.append(F.avg_pool2d(opened[-1], 3, 1, 1, count_include_pad=False).relu_())
        return torch.cat([y.contiguous(memory_format=torch.channels_last) for y in outputs], dim=1)

    def _halve(self, x: Tensor, block: str, *branches: list[str]) -> Tensor:
        outputs = []
        for *chain, last in branches:
            y = x
            for name in chain:
                y = self._conv(y, f"{block}.branch{name}")
            outputs.append(self._conv(y, f"{block}.branch{last}", stride=2))
        return torch.cat([*outputs, F.max_pool2d(x, 3, 2)], dim=1)

    def _conv(self, x: Tensor, *names: str, stride: int = 1, pad: bool = True, relu: bool = True) -> Tensor:
        """The named layers as one. Built on first use, because oneDNN packs weights for an input shape."""
        if names not in self._convs:
            weight, bias = (torch.cat([self._folded[name][part] for name in names]) for part in (0, 1))
            padding = [side // 2 if pad and stride == 1 else 0 for side in weight.shape[2:]]
            if self._device.type == "cpu" and 7 in weight.shape[2:]:
                self._convs[names] = LineConvolution(weight, bias, x.shape)
            else:
                weight = weight.to(self._device, memory_format=torch.channels_last)
                if self._device.type == "cpu" and torch.backends.mkldnn.is_available():
                    pack: Any = torch.ops.mkldnn._reorder_convolution_weight
                    weight = pack(weight, padding, [stride] * 2, [1, 1], 1, list(x.shape))
                self._convs[names] = _Conv(weight, bias.to(self._device), padding, [stride] * 2, relu)
        return self._convs[names](x)


def _fold(state: Mapping[str, Tensor], layer: str) -> tuple[Tensor, Tensor]:
    gain, shift, mean, variance = (
        state[f"{layer}.bn.{part}"].float() for part in ("weight", "bias", "running_mean", "running_var")
    )
    scale = gain / (variance + 1e-3).sqrt()
    return state[f"{layer}.conv.weight"].float() * scale[:, None, None, None], shift - mean * scale
