"""A sentence of any length is read in overlapping windows."""

from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from typing import Any

from data import Found, Sentence
from support.models.tagger import in_batches

CORE, MARGIN = 160, 40  # a long sentence's windows: words each owns, and sees beyond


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
