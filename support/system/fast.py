"""Faster forms of three steps of the model, with the same values and gradients.

docs/speed.md has the gains.
"""

from collections.abc import Callable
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


class CollectGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, Ux: Tensor, R: Tensor, inputs: list[Tensor]) -> Tensor:
        ctx.inputs = inputs  # still empty; the recurrence fills it
        return Ux.view_as(Ux)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        h = torch.stack(ctx.inputs, 2).flatten(1, 2)  # (D, B * N, H)
        return gradient, h.mT @ gradient.flatten(1, 2), None


def recurrent(Ux: Tensor, R: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """Ux (D, B, N, width) and h -> h @ R, to be summed once for each word, in order.

    Autograd would find R's gradient by a small product at each word. But both terms of
    a sum get the same gradient, so one large product with Ux's gives it all at once.
    """
    inputs: list[Tensor] = []
    constant = R.detach()

    def times_R(h: Tensor) -> Tensor:
        inputs.append(h.detach())
        return torch.bmm(h, constant)

    if not torch.is_grad_enabled():
        return Ux, lambda h: torch.bmm(h, R)
    return CollectGradient.apply(Ux, R, inputs), times_R  # type: ignore[no-untyped-call]
