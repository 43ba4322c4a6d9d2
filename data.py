"""Sentences, spans, the vocabulary and batches: text on its way to tensors.

Shapes, here and in the other files: B sentences, N words, M decoder steps,
W distinct words, C characters, K input width, H GRU width.
"""

import random
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from support.readers.formats import read_labelled
from support.readers.wordpiece import split_word

Span = tuple[int, int]  # a mention's first and last word, from 0, both included
Found = tuple[int, int, float]  # a predicted span and its probability

PAD, UNKNOWN, WORD_START, WORD_END = range(4)  # the reserved character ids
LONGEST_WORD = 20  # the character CNN reads only the two ends of a longer word
TYPOGRAPHY = str.maketrans("‘’“”„«»–—", '\'\'"""""--')


@dataclass(frozen=True)
class Sentence:
    """Words and their mentions, which are in order and never overlap."""

    tokens: list[str]
    spans: list[Span] = field(default_factory=list)


def read_corpus(
    path: str | Path,
    *,
    encoding: str | None = None,
    columns: tuple[int, int] | None = None,
    tag_names: Sequence[str] | None = None,
) -> list[Sentence]:
    """Read a labelled file in any form of docs/data.md, dropping the entity types.

    `columns` gives the token's and the tag's column, from 1, and `tag_names` the
    meaning of integer tags. Bad input raises a ValueError with file, line and cause.
    """
    records = read_labelled(Path(path), encoding, columns, tag_names)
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


def pad(rows: Sequence[Sequence[int]], device: torch.device, fill: int = 0) -> Tensor:
    """Lists of unequal length as one tensor, filled on the right."""
    lengths = np.array([len(row) for row in rows])
    table = np.full((len(rows), lengths.max()), fill, dtype=np.int64)
    table[np.arange(table.shape[1]) < lengths[:, None]] = [i for r in rows for i in r]
    return torch.from_numpy(table).to(device, non_blocking=True)


def plain(text: str) -> str:
    """Without accents or curly quotes, which training text often lacks."""
    if text.isascii():
        return text
    letters = unicodedata.normalize("NFKD", text.translate(TYPOGRAPHY))
    return "".join(c for c in letters if not unicodedata.combining(c))


def common_characters(sentences: Iterable[Sentence]) -> list[str]:
    """Characters seen twice or more. The rest teach the model what UNKNOWN means."""
    counts = Counter(c for sentence in sentences for c in "".join(sentence.tokens))
    return sorted(c for c, count in counts.items() if count > 1)


class Vocabulary:
    """Numbers for words and characters. Row 0, a zero vector, is any unknown word.

    The first `tuned` words have vectors that training adjusts. With `pieces` the
    entries are parts of words, and a word's vector is the mean of its parts'.
    """

    def __init__(
        self, words: list[str], chars: list[str], tuned: int, pieces: bool = False
    ) -> None:
        self.words, self.chars, self.tuned, self.pieces = words, chars, tuned, pieces
        self.word_ids = {word: i for i, word in enumerate(words, 1)}
        self.char_ids = {char: i for i, char in enumerate(chars, WORD_END + 1)}

    def rows(self, word: str) -> list[int]:
        ids = self.word_ids
        if self.pieces:
            return split_word(plain(word).lower(), ids)
        return [
            ids.get(word) or ids.get(word.lower()) or ids.get(plain(word).lower(), 0)
        ]

    def spell(self, word: str) -> list[int]:
        if len(word) > LONGEST_WORD:
            word = word[: LONGEST_WORD // 2] + word[-LONGEST_WORD // 2 :]
        ids = self.char_ids
        letters = [ids.get(c) or ids.get(plain(c)[:1], UNKNOWN) for c in word]
        return [WORD_START, *letters, WORD_END]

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
            lengths=torch.tensor([len(row) for row in words], device=device),
        )


def group_by_length(
    lengths: Sequence[int], size: int, words: int, rng: random.Random | None = None
) -> list[list[int]]:
    """Indices in groups of similar length, so that little of a batch is padding.

    A group has at most `size` sentences and, unless one sentence is longer, at most
    `words` positions. With `rng` the groups differ each time and come in any order.
    """
    order = list(range(len(lengths)))
    if rng:
        rng.shuffle(order)
    groups: list[list[int]] = []
    for i in sorted(order, key=lengths.__getitem__):
        if not groups or len(groups[-1]) >= min(size, words // max(lengths[i], 1)):
            groups.append([])
        groups[-1].append(i)
    if rng:
        rng.shuffle(groups)
    return groups
