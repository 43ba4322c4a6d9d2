"""From either pass's log p of the ends, (B, N, N+1), to spans: the likeliest, and
every probable one. A sentence of any length is read in overlapping windows.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from data import Floats, Found, Sentence, as_array, greedy
from support.models.tagger import in_batches
from support.text.tokeniser import AfterHidden

CORE, MARGIN = 160, 40  # a long sentence's windows: words each owns, and sees beyond


def leaps(sentence: Sentence, found: list[Found]) -> bool:
    inner = (token for i, j, _ in found for token in sentence.tokens[i + 1 : j + 1])
    return any(isinstance(token, AfterHidden) for token in inner)


def point(model: Any, batch: Any) -> tuple[Floats, Sequence[Sentence]]:
    """Those log-probabilities for a batch of either pass, and its sentences.

    Where a mention would leap an emoji, the ends beyond count for the word before it.
    """
    log_p = as_array(model.point_freely(batch))
    text = getattr(batch, "sentences", batch)
    for ends, sentence, found in zip(log_p, text, greedy(log_p), strict=True):
        for n, token in enumerate(sentence.tokens if leaps(sentence, found) else []):
            if n and isinstance(token, AfterHidden):
                ends[:n, n - 1] = np.logaddexp.reduce(ends[:n, n - 1 : -1], 1)
                ends[:n, n:-1] = -np.inf
    return log_p, text


def decode(model: Any, batch: Any) -> list[list[Found]]:
    """The model's own `decode`, but `point`'s mentions where it leaps an emoji."""
    found: list[list[Found]] = model.decode(batch)
    again = list(map(leaps, getattr(batch, "sentences", batch), found))
    if any(again) and hasattr(model, "point_freely"):
        rows = zip(again, greedy(point(model, batch)[0]), found, strict=True)
        return [new if leapt else old for leapt, new, old in rows]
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


def windows(length: int) -> list[tuple[range, range]]:
    """For each window, the words it reads and those at which its mentions may start."""
    if length <= CORE + 2 * MARGIN:
        return [(range(length), range(length))]
    return [
        (range(max(i - MARGIN, 0), min(i + CORE + MARGIN, length)), range(i, i + CORE))
        for i in range(0, length, CORE)
    ]


def in_windows(
    model: Any, rows: Iterable[Sequence[str]], read: Callable[[Any], list[list[Found]]]
) -> list[list[Found]]:
    """The spans that `read` gives in all the windows, as places in their sentences."""
    results: list[list[Found]] = []
    pieces, places = [], []
    for tokens in rows:
        if isinstance(tokens, str) or not all(map(isinstance, tokens, repeat(str))):
            raise TypeError("give a list of sentences, each a list of str tokens")
        results.append([])
        for reads, owns in windows(len(tokens)):
            pieces.append(Sentence(list(tokens[reads.start : reads.stop])))
            places.append((results[-1], reads.start, owns))
    spans = in_batches(model, pieces, read)
    for (kept, at, owns), found in zip(places, spans, strict=True):
        kept += [(i + at, j + at, p) for i, j, p in found if i + at in owns]
    return results


def without_overlaps(spans: list[Found]) -> list[Found]:
    """Two windows may disagree. The earlier mention stands."""
    kept: list[Found] = []
    for found in spans:
        if not kept or found[0] > kept[-1][1]:
            kept.append(found)
    return kept
