"""From either pass's log p of the ends, (B, N, N+1), to spans: the likeliest, and
every probable one. A sentence of any length is read in overlapping windows.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise, repeat
from typing import Any, TypeVar

import numpy as np

from data import Floats, Found, Sentence, as_array, greedy
from support.models.identity import own_decode
from support.models.tagger import in_batches
from support.text.tokeniser import AfterHidden

CORE, MARGIN = 160, 40  # a long sentence's windows: words each owns, and sees beyond
Value = TypeVar("Value")
Rows = list[list[tuple[int, int, Value]]]  # each sentence's spans, as a rule with a p


def gaps(tokens: Sequence[str]) -> list[int]:
    """The words that follow something hidden, such as an emoji. No mention leaps it."""
    if AfterHidden not in map(type, tokens):  # as a rule, and far faster to see
        return []
    return [n for n, token in enumerate(tokens) if n and type(token) is AfterHidden]


def sentences_of(batch: Any) -> Sequence[Sentence]:
    """The numpy pass takes the sentences themselves as its batch."""
    text: Sequence[Sentence] = getattr(batch, "sentences", batch)
    return text


def point(model: Any, batch: Any) -> tuple[Floats, Sequence[Sentence]]:
    """Those log-probabilities for a batch of either pass, and its sentences.

    The probability of the ends beyond a gap goes to the word before it.
    """
    log_p = as_array(model(batch))
    text = sentences_of(batch)
    for ends, sentence in zip(log_p, text, strict=True):
        for n in gaps(sentence.tokens):
            ends[:n, n - 1] = np.logaddexp.reduce(ends[:n, n - 1 : -1], 1)
            ends[:n, n:-1] = -np.inf
    return log_p, text


def cut_at(places: list[int], found: list[Found]) -> list[Found]:
    return [
        (start, stop - 1, p)
        for i, j, p in found
        for start, stop in pairwise([i, *(n for n in places if i < n <= j), j + 1])
    ]


def decode(model: Any, batch: Any) -> list[list[Found]]:
    """The model's `decode`, with no mention across a gap."""
    places = [gaps(sentence.tokens) for sentence in sentences_of(batch)]
    if any(places) and not own_decode(model):
        return greedy(point(model, batch)[0])
    found: list[list[Found]] = model.decode(batch)  # its own may have no pointer
    return list(map(cut_at, places, found)) if any(places) else found


def span_probabilities(log_p: Floats) -> Floats:
    """(B, N, N). Decoding must reach a span's first word, then point to its last."""
    B, N, _ = log_p.shape
    p = np.exp(log_p)
    reached = np.zeros((B, N + 1), p.dtype)  # the chance of reading each word
    reached[:, 0] = 1
    for n in range(N):  # after an end, or the sentinel, the next word is read
        reached[:, 1:] += reached[:, n, None] * p[:, n, :N]
        reached[:, n + 1] += reached[:, n] * p[:, n, N]
    chance: Floats = np.minimum(reached[:, :N, None] * p[..., :N], 1)
    return chance


def probable_spans(
    found: list[list[Found]], chance: Floats, floor: float
) -> list[list[Found]]:
    """Candidates: the mentions found, and every other span at least that probable."""
    keep = (chance >= floor) & (chance > 0)
    spans = [{mention[:2]: mention for mention in row} for row in found]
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
    model: Any, rows: Iterable[Sequence[str]], read: Callable[[Any], Rows[Value]]
) -> Rows[Value]:
    """The spans that `read` gives in all the windows, as places in their sentences."""
    results: Rows[Value] = []
    pieces = []
    places = []  # each piece's list of results, its first word, and those it owns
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


def both_in_windows(
    model: Any,
    rows: Iterable[Sequence[str]],
    read: Callable[[Any], tuple[Rows[float], Rows[float]]],
) -> tuple[Rows[float], Rows[float]]:
    """in_windows, for a `read` that gives two kinds of span from one pass."""

    def marked(batch: Any) -> Rows[tuple[int, float]]:
        return [
            [(i, j, (kind, p)) for kind in (0, 1) for i, j, p in pair[kind]]
            for pair in zip(*read(batch), strict=True)
        ]

    found = in_windows(model, rows, marked)
    first, second = (
        [[(i, j, p) for i, j, (own, p) in row if own == kind] for row in found]
        for kind in (0, 1)
    )
    return first, second


def without_overlaps(spans: list[Found]) -> list[Found]:
    """Two windows may disagree. The earlier mention stands."""
    kept: list[Found] = []
    for found in spans:
        if not kept or found[0] > kept[-1][1]:
            kept.append(found)
    return kept
