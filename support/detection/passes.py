"""Runs either forward pass. torch is imported only for a model that needs it."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from support.bundled.forward import NumpyBdryBot
from support.detection.heat_map import HeatMap
from support.readers.tags import Found
from support.spans.decoding import as_array, greedy, probable_spans
from support.spans.known import KnownNames
from support.spans.mentions import Tokens
from support.spans.windows import CORE, MARGIN, across_windows
from support.system.groups import in_groups

if TYPE_CHECKING:
    from bdry import BdryBot

Item = TypeVar("Item")
BATCH = 192, 2048  # sentences and words that numpy takes together, at most


def in_torch(source: str | Path | NumpyBdryBot, device: str = "cpu") -> "BdryBot":
    """A saved model, or one with the same weights as a numpy pass."""
    from bdry import BdryBot
    from support.inference.saved import as_tensors, load_model, rebuild
    from support.system.machine import choose_device

    if isinstance(source, NumpyBdryBot):
        return rebuild(source.description, as_tensors(source.arrays), BdryBot)
    return load_model(source, BdryBot).to(choose_device(device))


def in_batches(
    model: Any, rows: list[list[str]], read: Callable[[Any], list[list[Item]]]
) -> list[list[Item]]:
    """What `read` gives for each row. It gets batches in the form the model takes."""
    if isinstance(model, NumpyBdryBot):
        lengths = list(map(len, rows))
        return in_groups(lengths, lambda group: read([rows[i] for i in group]), *BATCH)
    from data import Sentence
    from support.inference import tagger

    return tagger.in_batches(model, [Sentence(row) for row in rows], read)


def in_windows(
    model: Any, rows: Tokens, read: Callable[[Any], list[list[Found]]]
) -> list[list[Found]]:
    """The spans that `read` gives for sentences of any length."""
    return across_windows(rows, lambda pieces: in_batches(model, pieces, read))


def tokens_of(batch: Any) -> list[list[str]]:
    return batch if isinstance(batch, list) else [s.tokens for s in batch.sentences]


def mentions(model: Any, rows: Tokens, known: KnownNames | None) -> list[list[Found]]:
    if not known:
        return in_windows(model, rows, model.decode)

    def read(batch: Any) -> list[list[Found]]:
        return known.decode(model.point_freely(batch), tokens_of(batch))

    return in_windows(model, rows, read)


def candidates(
    model: Any, rows: Tokens, known: KnownNames | None, floor: float
) -> list[list[Found]]:
    def read(batch: Any) -> list[list[Found]]:
        log_p = model.point_freely(batch)
        if known:
            return known.candidates(log_p, tokens_of(batch), floor)
        return probable_spans(log_p, floor)

    return in_windows(model, rows, read)


def heat_map(model: Any, tokens: list[str]) -> HeatMap:
    """A row for each word that decoding stops at, in the sentence's first window."""
    shown = tokens[: CORE + 2 * MARGIN]

    def read(batch: Any) -> list[list[tuple[int, list[float]]]]:
        log_p = as_array(model.point_freely(batch))
        inside = {n for i, j, _ in greedy(log_p)[0] for n in range(i + 1, j + 1)}
        rows = enumerate(np.exp(log_p[0]).tolist())
        return [[(n, row) for n, row in rows if n not in inside]]

    rows = dict(in_batches(model, [shown], read)[0])
    return HeatMap(shown, list(rows), list(rows.values()), len(tokens) > len(shown))
