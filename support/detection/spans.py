"""Runs a model on sentences of tokens, and returns their mentions and candidates.

The model, on torch or on numpy, gives the log-probability of each end from each start,
(B, N, N+1). Mentions are the spans that greedy decoding chooses. Candidates also
include every span whose probability is at least a given `floor`. A long sentence is
read in overlapping windows.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise, repeat
from typing import Any

import numpy as np

from data import Floats, Found, Sentence, as_array, greedy
from support.detection.known import KnownNames, with_names
from support.models.identity import own_decode
from support.models.tagger import in_batches
from support.text.tokeniser import gaps

# A window finds the mentions that start in its CORE words. For context, it also reads
# MARGIN words on each side.
CORE, MARGIN = 160, 40
Tokens = Iterable[Sequence[str]]  # sentences that are already split into tokens
Rows = list[list[Found]]  # each sentence's spans


def sentences_of(batch: Any) -> Sequence[Sentence]:
    """The sentences of a batch. For the numpy model, a batch is just their list."""
    text: Sequence[Sentence] = getattr(batch, "sentences", batch)
    return text


def point(model: Any, batch: Any) -> Floats:
    """Run the model, and return the log-probability of each end, (B, N, N+1).

    No mention may cross a gap, where a token such as an emoji was hidden from the
    model. So the probability of any end after a gap is added to the word before the
    gap.
    """
    log_p = as_array(model(batch))
    for ends, sentence in zip(log_p, sentences_of(batch), strict=True):
        for n in gaps(sentence.tokens):
            ends[:n, n - 1] = np.logaddexp.reduce(ends[:n, n - 1 : -1], 1)
            ends[:n, n:-1] = -np.inf
    return log_p


def cut_at(places: list[int], found: list[Found]) -> list[Found]:
    """Cut any span that crosses a gap. `places` are the words that follow the gaps."""
    return [
        (start, stop - 1, p)
        for i, j, p in found
        for start, stop in pairwise([i, *(n for n in places if i < n <= j), j + 1])
    ]


def span_probabilities(log_p: Floats) -> Floats:
    """The probability that each span (first, last) is a mention, (B, N, N).

    It is the probability that decoding reaches the first word, and does not skip it as
    part of an earlier mention, times the probability of pointing to the last word.
    """
    B, N, _ = log_p.shape
    p = np.exp(log_p)
    reached = np.zeros((B, N + 1), p.dtype)  # the chance of reading each word
    reached[:, 0] = 1
    for n in range(N):  # after an end, or the sentinel, the next word is read
        reached[:, 1:] += reached[:, n, None] * p[:, n, :N]
        reached[:, n + 1] += reached[:, n] * p[:, n, N]
    chance: Floats = np.minimum(reached[:, :N, None] * p[..., :N], 1)
    return chance


def read_batch(
    model: Any, known: KnownNames | None, floor: float | None, batch: Any
) -> list[Rows]:
    """For each sentence, its mentions and, given a floor, its candidates."""
    text = sentences_of(batch)
    places = [gaps(sentence.tokens) for sentence in text]
    weighing = known or floor is not None  # then every span's probability is needed
    own = own_decode(model)  # a model with its own decode may have no pointer
    log_p = point(model, batch) if weighing or (any(places) and not own) else None
    found = model.decode(batch) if own or log_p is None else greedy(log_p)
    if any(places):
        found = list(map(cut_at, places, found))
    if log_p is None or not weighing:
        return [[row, []] for row in found]
    results = []
    for sentence, row, p in zip(text, found, span_probabilities(log_p), strict=True):
        names = known.spans(sentence.tokens) if known else []
        mentions = with_names(row, p, names, sentence.tokens) if names else row
        others = []
        if floor is not None:
            firsts, lasts = np.nonzero((p >= floor) & (p > 0))
            probable = zip(firsts.tolist(), lasts.tolist(), strict=True)
            others = [(i, j, p.item(i, j)) for i, j in [*names, *probable]]
            # Of duplicate spans the last is kept, so a mention keeps its own score.
            others += row + mentions
        results.append([mentions, sorted({span[:2]: span for span in others}.values())])
    return results


def windows(length: int) -> list[tuple[range, range]]:
    """Cut a sentence into windows, each given as two ranges of word positions.

    The first range is what the model reads. The second is where the window's mentions
    may start, and does not overlap with that of any other window.
    """
    if length <= CORE + 2 * MARGIN:
        return [(range(length), range(length))]
    return [
        (range(max(i - MARGIN, 0), min(i + CORE + MARGIN, length)), range(i, i + CORE))
        for i in range(0, length, CORE)
    ]


def find_spans(
    model: Any, sentences: Tokens, known: KnownNames | None, floor: float | None
) -> tuple[Rows, Rows]:
    """Each sentence's mentions and, given a floor, its candidates."""
    mentions: Rows = []
    candidates: Rows = []
    pieces = []
    # For each window: its sentence's index, its offset, and where mentions may start.
    places = []
    for s, tokens in enumerate(sentences):
        if isinstance(tokens, str) or not all(map(isinstance, tokens, repeat(str))):
            raise TypeError("give a list of sentences, each a list of str tokens")
        mentions.append([])
        candidates.append([])
        for reads, owns in windows(len(tokens)):
            pieces.append(Sentence(list(tokens[reads.start : reads.stop])))
            places.append((s, reads.start, owns))
    results = in_batches(model, pieces, partial(read_batch, model, known, floor))
    for (s, at, owns), both in zip(places, results, strict=True):
        for rows, found in zip((mentions, candidates), both, strict=False):
            if found:
                rows[s] += [(i + at, j + at, p) for i, j, p in found if i + at in owns]
    return list(map(without_overlaps, mentions)), candidates


def without_overlaps(spans: list[Found]) -> list[Found]:
    """Drop each span that overlaps an earlier one, as when two windows disagree."""
    kept: list[Found] = []
    for found in spans:
        if not kept or found[0] > kept[-1][1]:
            kept.append(found)
    return kept
