"""CLIP's image tower on open_clip's weights, with fewer passes over memory than its own forward."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.ops.precision import with_scaled_gradient

_QUICK_GELU = 1.702


def set_precision(visual: Any, dtype: torch.dtype) -> None:
    """The patch embedding stays in float32: rounding a smooth sky's pixels is enough to turn the gradient."""
    if dtype != torch.float32:
        # x·sigmoid(1.702x) is silu(1.702x)/1.702. With the constants in the weights, 3 kernels become 1.
        for block in visual.transformer.resblocks:
            mlp, gain = block.mlp, _QUICK_GELU
            for parameter, factor in (
                (mlp.c_fc.weight, gain),
                (mlp.c_fc.bias, gain),
                (mlp.c_proj.weight, 1 / gain),
            ):
                parameter.data = (parameter.data.float() * factor).to(dtype)
            mlp.gelu = torch.nn.SiLU()
    for name, parameter in visual.named_parameters():
        late = name.startswith(("transformer", "ln_post", "proj"))
        parameter.data = parameter.data.to(dtype if late else torch.float32)


def embed(visual: Any, images: Tensor) -> Tensor:
    """What `visual(images)` means, from float32 to float32."""
    (rows, columns), patch = visual.grid_size, visual.patch_size[0]
    # A matrix product, because cuDNN would round the pixels of a convolution to TF32.
    patches = (
        images.float().unflatten(3, (columns, patch)).unflatten(2, (rows, patch)).permute(0, 2, 4, 1, 3, 5)
    )
    x = F.linear(patches.flatten(3).flatten(1, 2), visual.conv1.weight.flatten(1))
    x = torch.cat([visual.class_embedding.expand(len(x), 1, -1), x], dim=1) + visual.positional_embedding
    x = visual.ln_pre(x)
    if visual.proj.dtype == torch.float16 and x.requires_grad:
        return with_scaled_gradient(lambda tokens: _transformer(visual, tokens), x)
    return _transformer(visual, x)


def _transformer(visual: Any, tokens: Tensor) -> Tensor:
    x, blocks = tokens.to(visual.proj.dtype), visual.transformer.resblocks
    for index, block in enumerate(blocks):
        attention = block.attn
        mixed = F.linear(block.ln_1(x), attention.in_proj_weight, attention.in_proj_bias)
        parts = mixed.unflatten(2, (3, attention.num_heads, -1)).unbind(2)
        query, key, value = (part.transpose(1, 2) for part in parts)
        if index == len(blocks) - 1:  # only the class token is read
            x, query = x[:, :1], query[:, :, :1]
        attended = F.scaled_dot_product_attention(query, key, value)
        x = x + attention.out_proj(attended.transpose(1, 2).flatten(2))
        x = x + block.mlp(block.ln_2(x))
    return (visual.ln_post(x[:, 0]) @ visual.proj).float()
