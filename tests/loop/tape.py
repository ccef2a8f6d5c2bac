"""A GPU's ways on the CPU."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten


def _refusal(op, arguments):
    masks = op.overloadpacket in (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
    if masks:
        return (
            any(index is not None and index.dtype == torch.bool for index in arguments[1]) and "uses a mask"
        )
    if torch.Tag.data_dependent_output in op.tags or torch.Tag.dynamic_output_shape in op.tags:
        return "waits for the device"
    if op.overloadpacket in (aten._linalg_check_errors, aten.histc, aten.linalg_eigh, aten._linalg_svd):
        return "waits for the device"
    return op is aten.lift_fresh.default and arguments[0].ndim and "copies from the host"


class Tape(TorchDispatchMode):
    """A CUDA graph's rules: ops are replayed on the same memory, and no Python runs again."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, arguments=(), options=None):
        if reason := _refusal(op, arguments):
            raise RuntimeError(f"{op} {reason}")
        result = op(*arguments, **(options or {}))
        if not op.is_view and torch.Tag.inplace_view not in op.tags:
            self.calls.append((op, arguments, options or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        for op, arguments, options, result in self.calls:
            again = op(*arguments, **options)
            for old, new in zip(tree_leaves(result), tree_leaves(again), strict=True):
                if torch.is_tensor(old) and old is not new:
                    old.copy_(new)


def record_tape(step, device):
    step()
    with Tape() as tape:
        step()
    return tape.replay


class TensorCores(TorchDispatchMode):
    """Products of float16 are summed in float32 and then rounded. The CPU's own float16 is far slower."""

    def __torch_dispatch__(self, op, types, arguments=(), options=None):
        heavy = any(name in op.__name__ for name in ("mm.", "convolution", "flash_attention"))
        if not heavy or arguments[0].dtype != torch.float16:
            return op(*arguments, **(options or {}))
        result = op(*tree_map_only(torch.Tensor, torch.Tensor.float, arguments), **(options or {}))
        if op is aten._scaled_dot_product_flash_attention_for_cpu.default:
            return result[0].half(), result[1]  # the log of the softmax's sum stays float32
        return tree_map_only(torch.Tensor, torch.Tensor.half, result)
