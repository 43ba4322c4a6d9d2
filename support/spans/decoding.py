"""Spans from either pass's log-probabilities of every word's ends, (B, N, N+1)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from support.readers.tags import Found

Floats = NDArray[np.float32]
HIGHEST_TOLL = 10  # an end that costs more has its odds divided by 22,000


def as_array(log_p: Any) -> Floats:
    """A tensor's values, wherever it is, or the array itself."""
    is_array = isinstance(log_p, np.ndarray)
    array: Floats = log_p if is_array else log_p.detach().cpu().float().numpy()
    return array


def greedy(log_p: Any) -> list[list[Found]]:
    """Take each word's likeliest end, and go on from the word after it."""
    log_p = as_array(log_p)
    found: list[list[Found]] = [[] for _ in range(len(log_p))]
    ends = log_p.argmax(-1)
    opens = np.nonzero(ends < log_p.shape[1])  # the other words point to the sentinel
    answers = *opens, ends[opens], np.exp(log_p[(*opens, ends[opens])])
    for b, start, end, p in zip(*(part.tolist() for part in answers), strict=True):
        if not found[b] or start > found[b][-1][1]:
            found[b].append((start, end, p))
    return found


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
