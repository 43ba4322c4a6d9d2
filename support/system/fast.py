"""Faster ways to run the model's equations. Each takes the equation as it is written.

docs/speed.md has the gains.
"""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

MOST_VALUES = 1 << 26  # in one tensor of pairs: 270 MB


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    """F.dropout with the rate rounded to 1/256, so that one draw serves 8 values."""
    if not training or rate == 0 or not x.is_cpu:
        return F.dropout(x, rate, training)
    dropped = min(round(256 * rate), 255)
    draws = torch.empty(x.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
    octets = draws.view(torch.uint8)[: x.numel()].view(x.shape).to(x.dtype)
    return x * octets.ge_(dropped).mul_(256 / (256 - dropped))


def in_blocks(
    score: Callable[[Tensor, Tensor], Tensor],
    keys: Tensor,
    queries: Tensor,
    allowed: Tensor,
    longest: int,
    steps: int,
) -> Tensor:
    """score(keys, queries), which makes a vector for each of B x M x N pairs.

    Beyond `longest` keys or MOST_VALUES it takes `steps` queries at a time, and the
    backward pass scores them again in place of storing them. Keys that are not
    `allowed`, (B, M, N), may then go unscored.
    """
    if keys.size(1) <= longest and keys.numel() * queries.size(1) <= MOST_VALUES:
        return score(keys, queries)
    if torch.is_grad_enabled():
        score = partial(checkpoint, score, use_reentrant=False)
    u = keys.new_zeros(len(keys), queries.size(1), keys.size(1))
    for m in range(0, queries.size(1), steps):
        # So the blocks shrink, and each fits in the memory that the last one freed.
        needed = allowed.expand(u.shape)[:, m : m + steps].flatten(0, 1).any(0)
        n = int(needed.int().argmax()) if u.is_cpu else 0  # a GPU would have to wait
        u[:, m : m + steps, n:] = score(keys[:, n:], queries[:, m : m + steps])
    return u
