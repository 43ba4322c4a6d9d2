"""Every span's probability, from either pass's log p of the ends, (B, N, N+1)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from data import Floats, Found, Sentence, as_array, greedy


def point(model: Any, batch: Any) -> tuple[Floats, Sequence[Sentence]]:
    """Those log-probabilities for a batch of either pass, and its sentences."""
    return as_array(model.point_freely(batch)), getattr(batch, "sentences", batch)


def span_probabilities(log_p: Floats) -> Floats:
    """(B, N, N). Decoding must reach a span's first word, then point to its last."""
    p, (B, N, _) = np.exp(log_p), log_p.shape
    reached = np.zeros((B, N + 1), p.dtype)  # the chance of reading each word
    reached[:, 0] = 1
    for n in range(N):  # after an end, or the sentinel, the next word is read
        reached[:, 1:] += reached[:, n, None] * p[:, n, :N]
        reached[:, n + 1] += reached[:, n] * p[:, n, N]
    chance: Floats = np.minimum(reached[:, :N, None] * p[..., :N], 1)
    return chance


def probable_spans(log_p: Any, floor: float) -> list[list[Found]]:
    """Candidates: greedy's mentions, and every other span at least that probable."""
    chance = span_probabilities(log_p := as_array(log_p))
    keep = (chance >= floor) & (chance > 0)
    spans = [{found[:2]: found for found in row} for row in greedy(log_p)]
    places = np.argwhere(keep).tolist()
    for (b, i, j), p in zip(places, chance[keep].tolist(), strict=True):
        spans[b].setdefault((i, j), (i, j, p))
    return [sorted(row.values()) for row in spans]
