"""The diffusion step at true size with random weights: memory, counted without running, and CPU time."""

import time
import weakref
from unittest.mock import patch

import open_clip
import torch
from diffusers import AutoencoderKL, EulerDiscreteScheduler, UNet2DConditionModel
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from ticl.catalogue.hub import VIT_L
from ticl.generators.diffusion import networks
from ticl.generators.diffusion.step import bind
from ticl.generators.diffusion.untrained import SCHEDULER, UNET, VAE, random_networks

CPU = torch.device("cpu")
HALF, FULL = torch.float16, torch.float32


class LiveBytes(TorchDispatchMode):
    """The most that tensors made under it hold at one time."""

    def __init__(self, known):
        super().__init__()
        self.seen = weakref.WeakSet(tensor.untyped_storage() for tensor in known)
        self.now = self.peak = sum(storage.nbytes() for storage in self.seen)

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **kwargs or {})
        for tensor in result if isinstance(result, tuple | list) else [result]:
            if isinstance(tensor, torch.Tensor) and (storage := tensor.untyped_storage()) not in self.seen:
                self.seen.add(storage)
                self._add(storage.nbytes())
                weakref.finalize(storage, self._add, -storage.nbytes())
        return result

    def _add(self, count):
        self.now += count
        self.peak = max(self.peak, self.now)


def counted_gigabytes(dtype):
    """Weights and peak of CycleGAN-Turbo, the larger back end, with CLIP, at batch 1 and 512 px."""
    with patch.object(networks, "precisions", lambda _: (dtype, dtype)):
        with torch.device("meta"):
            clip = open_clip.CLIP(**open_clip.get_model_config(VIT_L)).requires_grad_(False)
        clip.visual.to(dtype)
        model = torch.nn.ModuleList([random_networks(torch.device("meta"), translates=True), clip])
    with FakeTensorMode():
        for module in model.modules():
            for store in (module._parameters, module._buffers):
                for name, value in store.items():
                    if value is not None:
                        store[name] = torch.empty_strided(value.shape, value.stride(), dtype=value.dtype)
        with LiveBytes([*model.parameters(), *model.buffers()]) as live:
            weights = live.now
            step = bind(model[0], torch.empty(1, 3, 512, 512), torch.empty(1, 77, 1024), 0.5, seed=0)
            images = step.render(step.start.requires_grad_())
            clip.visual(torch.nn.functional.interpolate(images, 224).to(dtype)).sum().backward()
    return weights / 1e9, live.peak / 1e9


def seconds(render):
    times = []
    for _ in range(2):
        start = time.perf_counter()
        render(torch.randn(1, 77, 1024, requires_grad=True)).sum().backward()
        times.append(time.perf_counter() - start)
    return min(times)


def step_times(side):
    unet, vae = (part.requires_grad_(False) for part in (UNet2DConditionModel(**UNET), AutoencoderKL(**VAE)))
    latents = torch.randn(1, 4, side // 8, side // 8)
    stock = seconds(lambda text: vae.decode(latents - unet(latents, 499, text).sample).sample)
    ours = networks.Networks(unet, vae, EulerDiscreteScheduler(**SCHEDULER).alphas_cumprod, CPU)
    return stock, seconds(bind(ours, torch.rand(1, 3, side, side), torch.empty(1), 0.5, seed=0).render)


if __name__ == "__main__":
    print("| Counted for | Weights, GB | Peak, GB |\n|---|---|---|")
    for name, dtype in (("a GPU, in float16", HALF), ("a CPU, in float32", FULL)):
        print("| {} | {:.1f} | {:.1f} |".format(name, *counted_gigabytes(dtype)), flush=True)
    print("\n| UNet and decoder, forward and backward | Stock diffusers, s | ticl, s |\n|---|---|---|")
    print("| 128 px, {} threads | {:.1f} | {:.1f} |".format(torch.get_num_threads(), *step_times(128)))
