"""StyleGAN2 as Karras et al. (2020) write it, one picture at a time in float64, sharing no code with ticl.

It stands in for NVIDIA's generator, and is checked against that wherever its reference files are at hand.
"""

import math

import numpy as np
import torch
import torch.nn.functional as F

TAPS = torch.tensor([1.0, 3, 3, 1], dtype=torch.float64)
FILTER = torch.outer(TAPS, TAPS) / 16  # sums to 4, which makes up for the zeros that upsampling inserts


def activate(x):
    return F.leaky_relu(x, 0.2) * math.sqrt(2)


def dense(weights, name, x, rate=1.0):
    matrix = weights[f"{name}.weight"].double()
    return rate * (x @ matrix.T / math.sqrt(matrix.shape[1]) + weights[f"{name}.bias"])


def latents(weights, seeds, truncation, rows):
    width = weights["mapping.fc0.weight"].shape[1]
    x = torch.from_numpy(np.stack([np.random.RandomState(seed).randn(width) for seed in seeds]))
    x = x / (x.square().mean(dim=1, keepdim=True) + 1e-8).sqrt()
    for layer in range(sum(name.startswith("mapping.fc") for name in weights) // 2):
        x = activate(dense(weights, f"mapping.fc{layer}", x, rate=0.01))
    mean = weights["mapping.w_avg"]
    return (mean + truncation * (x - mean))[:, None].repeat(1, rows, 1)


def upsample(x, margin):
    """Zeros between the pixels, then the filter. `margin` pixels are left for a convolution to use up."""
    spread = torch.kron(x, x.new_tensor([[1, 0], [0, 0]]))
    return F.conv2d(F.pad(spread, (2 + margin, 1 + margin) * 2)[:, None], FILTER[None, None])[:, 0]


def synthesise(weights, ws, clamp):
    def limit(x):
        return x if clamp is None else x.clamp(-clamp, clamp)

    def modulated(name, w):  # equation 1
        return weights[f"{name}.weight"] * dense(weights, f"{name}.affine", w)[:, None, None]

    def convolve(name, x, w):
        kernel = modulated(name, w)
        kernel = kernel / (kernel.square().sum(dim=(1, 2, 3), keepdim=True) + 1e-8).sqrt()  # equation 3
        if name.endswith("conv0"):
            x = F.conv2d(upsample(x, margin=1), kernel.flip(2, 3))
        else:
            x = F.conv2d(x, kernel, padding=1)
        noise = weights[f"{name}.noise_strength"] * weights[f"{name}.noise_const"]
        return limit(activate(x + noise + weights[f"{name}.bias"][:, None, None]))

    def to_rgb(name, x, w):
        return limit(F.conv2d(x, modulated(name, w) / math.sqrt(len(x)), weights[f"{name}.bias"].double()))

    def draw(rows):
        x = convolve("synthesis.b4.conv1", weights["synthesis.b4.const"].double(), rows[0])
        image = to_rgb("synthesis.b4.torgb", x, rows[1])
        for row in range(1, len(rows) - 1, 2):
            block = f"synthesis.b{2 * x.shape[1]}"
            x = convolve(f"{block}.conv1", convolve(f"{block}.conv0", x, rows[row]), rows[row + 1])
            image = upsample(image, margin=0) + to_rgb(f"{block}.torgb", x, rows[row + 2])
        return image

    return torch.stack([draw(rows) for rows in ws])
