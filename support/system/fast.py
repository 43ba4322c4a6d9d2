"""Faster ways to run the model's equations. Each takes the equation as it is written.

docs/speed.md has the gains.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

PAIRS = 2048  # that a CPU scores together; about what its cache holds


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    """F.dropout with the rate rounded to 1/256, so that one draw serves 8 values."""
    if not training or rate == 0 or not x.is_cpu:
        return F.dropout(x, rate, training)
    dropped = min(round(256 * rate), 255)
    draws = torch.empty(x.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
    octets = draws.view(torch.uint8)[: x.numel()].view(x.shape).to(x.dtype)
    return x * octets.ge_(dropped).mul_(256 / (256 - dropped))


def by_length(function: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
    """function(rows) for rows padded with 0, in groups that have little padding."""
    if not rows.is_cpu or len(rows) < 128:
        return function(rows)
    lengths, order = rows.count_nonzero(1).sort(stable=True)
    groups = zip(order.chunk(4), lengths.chunk(4), strict=True)
    results = [function(rows[group, : int(sizes[-1])]) for group, sizes in groups]
    return torch.cat(results).index_select(0, order.argsort())


def each_pair(
    score: Callable[[Tensor, Tensor], Tensor],
    keys: Tensor,
    queries: Tensor,
    allowed: Tensor,
    steps: int,
    recompute: bool,
) -> Tensor:
    """score(keys[b, n], queries[b, m]) where allowed[b, m, n], and -inf elsewhere.

    All pairs at once would take B x M x N vectors. A CPU goes through a list of the
    allowed ones. A GPU would have to wait for that list, so it takes a few `steps` of m
    at a time. With `recompute` the backward pass scores them again, to save memory.
    """
    B, M, N = allowed.shape

    def listed(rows: Tensor, columns: Tensor) -> Tensor:
        key = keys.flatten(0, 1).index_select(0, columns)
        return score(key, queries.flatten(0, 1).index_select(0, rows))

    def run(function: Callable[[Tensor, Tensor], Tensor], *parts: Tensor) -> Tensor:
        if recompute and torch.is_grad_enabled():
            result: Tensor = checkpoint(function, *parts, use_reentrant=False)
            return result
        return function(*parts)

    if not keys.is_cpu:
        blocks = queries[:, :, None].split(steps, 1)
        u = torch.cat([run(score, keys[:, None], block) for block in blocks], 1)
        return u.masked_fill(~allowed, -torch.inf)
    rows, n = allowed.flatten(0, 1).nonzero().unbind(1)
    cuts = list(range(PAIRS, len(rows), PAIRS))
    if recompute:  # ever smaller parts, so each fits in the memory that the last freed
        cuts = [2 * cut - cut * cut // len(rows) for cut in cuts]
    columns = rows // M * N + n
    parts = zip(rows.tensor_split(cuts), columns.tensor_split(cuts), strict=True)
    u = torch.cat([run(listed, *part) for part in parts])
    return u.new_full((B * M, N), -torch.inf).index_put_((rows, n), u).view(B, M, N)
