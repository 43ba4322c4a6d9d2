"""Sentences, spans, the vocabulary and batches: text on its way to tensors.

Shapes, here and in the other files: B sentences, N words, M decoder steps,
W distinct words, C characters, K input width, H GRU width.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from support.readers.formats import read_labelled
from support.readers.tags import Found, Span
from support.readers.vocabulary import (
    LONGEST_WORD,
    PAD,
    TYPOGRAPHY,
    UNKNOWN,
    WORD_END,
    WORD_START,
    WordIds,
    plain,
    spellings,
)
from support.system.groups import group_by_length
from support.system.machine import to_device


@dataclass(frozen=True)
class Sentence:
    """Words and their mentions, which are in order and never overlap.

    A Span is a mention's first and last word, counted from 0 and both included.
    """

    tokens: list[str]
    spans: list[Span] = field(default_factory=list)

    def teaches(self, start: int) -> bool:
        """The loss mask: whether the step at this word counts in the loss."""
        return True


def read_corpus(
    path: str | Path,
    *,
    encoding: str | None = None,
    columns: tuple[int, int] | None = None,
    tag_names: Sequence[str] | None = None,
    read_as: str | None = None,
    text_column: str | None = None,
) -> list[Sentence]:
    """Read a labelled file in any form of docs/data.md, dropping the entity types.

    `columns` gives the token's and the tag's column, from 1, and `tag_names` the
    meaning of integer tags. `read_as` names the form, and `text_column` a table's text.
    Bad input raises a ValueError with file, line and cause.
    """
    records = read_labelled(
        Path(path),
        encoding,
        columns,
        tag_names,
        read_as=read_as,
        text_column=text_column,
    )
    return [Sentence(tokens, spans) for tokens, spans in records]


def teacher_steps(sentence: Sentence) -> list[tuple[int, int | None]]:
    """What the decoder reads at each step, and where it should point (section 3.5).

    A mention's first word points to its last, and the words after the first are
    skipped. Any other word points to the sentinel, written None.
    """
    ends = dict(sentence.spans)
    steps: list[tuple[int, int | None]] = []
    word = 0
    while word < len(sentence.tokens):
        steps.append((word, ends.get(word)))
        word = ends.get(word, word) + 1
    return steps


@dataclass(frozen=True)
class Batch:
    """Sentences as padded tensors. A word that repeats is spelled out only once."""

    sentences: Sequence[Sentence]
    rows: Tensor  # (W, 1 or more) each distinct word's rows in the table of vectors
    chars: Tensor  # (W, C) its characters
    words: Tensor  # (B, N) which distinct word stands at each position
    lengths: Tensor  # (B,)

    @property
    def mask(self) -> Tensor:
        """(B, N), True at words and False at padding."""
        positions = torch.arange(self.words.size(1), device=self.words.device)
        return positions < self.lengths[:, None]

    def ends(self, starts: Tensor) -> Tensor:
        """(B, M, N), True where a mention from each of the starts (B, M) may end.

        Paper: eq. (8) has j in (m..M), which mixes steps with positions. We read
        "direction-aware" as: an end lies between the start and the last word.
        """
        positions = torch.arange(self.words.size(1), device=self.words.device)
        return (positions >= starts[..., None]) & self.mask[:, None]


def pad(rows: Sequence[Sequence[int]], device: torch.device, fill: int = 0) -> Tensor:
    """Lists of unequal length as one tensor, filled on the right."""
    lengths = np.array([len(row) for row in rows])
    table = np.full((len(rows), lengths.max()), fill, dtype=np.int64)
    table[np.arange(table.shape[1]) < lengths[:, None]] = [i for r in rows for i in r]
    return to_device(torch.from_numpy(table), device)


def teacher_tensors(batch: Batch) -> tuple[Tensor, Tensor]:
    """The steps' starts and ends, each (B, M). N is the sentinel, and -1 is masked."""
    N, starts, ends = batch.words.size(1), [], []
    for sentence in batch.sentences:
        steps = [(i, N if end is None else end) for i, end in teacher_steps(sentence)]
        starts.append([i for i, _ in steps])
        ends.append([end if sentence.teaches(i) else -1 for i, end in steps])
    return pad(starts, batch.words.device, N - 1), pad(ends, batch.words.device, -1)


def common_characters(sentences: Iterable[Sentence]) -> list[str]:
    """Characters seen twice or more. The rest teach the model what UNKNOWN means."""
    counts = Counter(c for sentence in sentences for c in "".join(sentence.tokens))
    return sorted(c for c, count in counts.items() if count > 1)


class Vocabulary(WordIds):
    """Made of (words, chars, tuned). `rows` and `spell` give a word's numbers."""

    def batch(self, sentences: Sequence[Sentence], device: torch.device) -> Batch:
        distinct: dict[str, int] = {}
        words = [
            [distinct.setdefault(token, len(distinct)) for token in sentence.tokens]
            for sentence in sentences
        ]
        return Batch(
            sentences,
            rows=pad([self.rows(word) for word in distinct], device),
            chars=pad([self.spell(word) for word in distinct], device, PAD),
            words=pad(words, device),
            lengths=to_device(torch.tensor([len(row) for row in words]), device),
        )
