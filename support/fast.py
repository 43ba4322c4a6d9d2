"""Faster CPU forms of dropout and tanh, the costliest steps that are not products.

`make bench` measures each against the torch function that it replaces.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

SMALL = 12_000  # values; for fewer, the extra calls cost more than they save


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    """F.dropout with the rate rounded to 1/256, so that one draw serves 8 values."""
    if not training or rate == 0 or not x.is_cpu:
        return F.dropout(x, rate, training)
    dropped = min(round(256 * rate), 255)
    draws = torch.empty(x.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
    octets = draws.view(torch.uint8)[: x.numel()].view(x.shape).to(x.dtype)
    return x * octets.ge_(dropped).mul_(256 / (256 - dropped))


class Tanh(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.mark_dirty(x)
        ctx.save_for_backward(x.mul_(2).sigmoid_().mul_(2).sub_(1))
        return x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return torch.ops.aten.tanh_backward(gradient, *ctx.saved_tensors)


def tanh_(x: Tensor) -> Tensor:
    """tanh in place, as 2 sigmoid(2x) - 1: torch's own is slow on AMD processors."""
    if not x.is_cpu or x.numel() < SMALL:
        return x.tanh_()
    return Tanh.apply(x)  # type: ignore[no-untyped-call, no-any-return]
