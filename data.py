"""CoNLL files, sentences, the vocabulary and batches: text to tensors and back.

Shapes, here and in the other files: B sentences, N words, M decoder steps,
W distinct words, C characters, K input width, H GRU width. torch is imported only
where a tensor is made, so the scorer and the numpy pass use this file without it.
"""

from __future__ import annotations

import random
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch
    from torch import Tensor

Span = tuple[int, int]  # a mention's first and last word, from 0, both included
Found = tuple[int, int, float]  # a predicted span and its probability
Floats = NDArray[np.float32]
PAD, UNKNOWN, WORD_START, WORD_END = range(4)  # the reserved character ids
LONGEST_WORD = 20  # the character CNN reads only the two ends of a longer word
TYPOGRAPHY = str.maketrans("‘’“”„«»–—", '\'\'"""""--')


@dataclass(frozen=True)
class Sentence:
    """Words and their mentions. To be learned from, the mentions must not overlap."""

    tokens: list[str]
    spans: list[Span] = field(default_factory=list)
    # Ours: the words whose steps are not learned. Only self-training's labels have any.
    masked = frozenset[int]()


# A tag's first letter. BILOU's and BMES's are read as BIOES spells them.
ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}


@lru_cache(maxsize=4096)
def parse_tag(tag: str) -> tuple[str, str]:
    """A tag's role (B, I, O, E or S) and type. A bare type has the role ""."""
    letter = tag[:1].upper()
    if tag in ("O", "o"):
        return "O", ""
    if letter in ROLES and (len(tag) == 1 or tag[1] in "-_:."):
        return ROLES[letter], tag[2:].upper()
    return "", tag.upper()


def tags_to_spans(tags: Iterable[str]) -> list[Span]:
    """Types only tell neighbours apart: I-MISC I-ORG is two mentions.

    Paper: joins those, as its count of CoNLL-2003's mentions shows.
    As in conlleval, an I with nothing to continue opens a mention.
    """
    spans: list[Span] = []
    open_type = None
    for i, tag in enumerate(tags):
        role, kind = parse_tag(tag)
        if role in ("I", "E", "") and kind == open_type:
            spans[-1] = (spans[-1][0], i)
        elif role != "O":
            spans.append((i, i))
        open_type = None if role in ("O", "E", "S") else kind
    return spans


def read_conll(path: str | Path) -> list[Sentence]:
    """A word a line, with its tag in the last column. A blank line ends a sentence."""
    sentences = []
    tokens: list[str] = []
    tags: list[str] = []
    lines = Path(path).read_text("utf-8-sig").split("\n")
    for number, line in enumerate([*lines, ""], 1):
        fields = re.findall(r"[^ \t]+", line)
        if fields and fields[0] != "-DOCSTART-":
            if len(fields) < 2 or not parse_tag(fields[-1])[0]:
                raise ValueError(
                    f"{path}, line {number}: expected a word and a tag such as O or "
                    f"B-PER, not {line[:80]!r}; read_corpus reads other forms"
                )
            tokens.append(fields[0])
            tags.append(fields[-1])
        elif tokens:
            sentences.append(Sentence(tokens, tags_to_spans(tags)))
            tokens, tags = [], []
    return sentences


def read_corpus(
    path: str | Path,
    *,
    encoding: str | None = None,
    columns: tuple[int, int] | None = None,
    tag_names: Sequence[str] | None = None,
    read_as: str | None = None,
    text_column: str | None = None,
    skip_types: Sequence[str] | None = None,
) -> list[Sentence]:
    """Read a labelled file in any form of docs/data.md, dropping the entity types.

    `columns` gives the token's and the tag's column, from 1, and `tag_names` the
    meaning of integer tags. `read_as` names the form, and `text_column` a table's text.
    Mentions of the `skip_types` are left out.
    Bad input raises a ValueError with file, line and cause.
    """
    from support.readers.formats import read_labelled
    from support.readers.records import Reading

    options = encoding, columns, tag_names, read_as, text_column, skip_types
    return read_labelled(Path(path), Reading("labels", *options)).sentences


def teacher_steps(sentence: Sentence) -> list[tuple[int, int | None]]:
    """What the decoder reads at each step, and where it should point (section 3.5).

    A mention's first word points to its last, and the words after the first are
    skipped. Any other word points to the sentinel, written None.
    """
    free = 0  # the first word that no mention has taken
    for span in sorted(set(map(tuple, sentence.spans))):
        if len(span) != 2 or not free <= span[0] <= span[1] < len(sentence.tokens):
            raise ValueError(
                f"cannot learn the span {span} of {sentence}: a span is (first, last) "
                "with no type, both in the sentence and included, and overlaps no other"
            )
        free = span[1] + 1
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
    def positions(self) -> Tensor:
        import torch

        return torch.arange(self.words.size(1), device=self.words.device)

    @property
    def mask(self) -> Tensor:
        """(B, N), True at words and False at padding."""
        return self.positions < self.lengths[:, None]

    def ends(self, starts: Tensor) -> Tensor:
        """(B, M, N), True where a mention from each of the starts (B, M) may end.

        Paper: eq. (8) has j in (m..M), which mixes steps with positions. We read
        "direction-aware" as: an end lies between the start and the last word.
        """
        return (self.positions >= starts[..., None]) & self.mask[:, None]


def to_tensor(array: NDArray[Any], device: torch.device) -> Tensor:
    """CUDA may copy in the background. On Apple's mps that corrupts a temporary."""
    import torch

    return torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")


def pad(rows: Sequence[Sequence[int]], device: torch.device, fill: int = 0) -> Tensor:
    """Lists of unequal length as one tensor, filled on the right."""
    lengths = np.array([len(row) for row in rows])
    table = np.full((len(rows), lengths.max()), fill, dtype=np.int64)
    table[np.arange(table.shape[1]) < lengths[:, None]] = [i for r in rows for i in r]
    return to_tensor(table, device)


def teacher_tensors(batch: Batch) -> tuple[Tensor, Tensor]:
    """The steps' starts and ends, each (B, M). N is the sentinel, and -1 is masked."""
    N = batch.words.size(1)
    starts, ends = [], []
    for sentence in batch.sentences:
        steps = [(i, N if end is None else end) for i, end in teacher_steps(sentence)]
        starts.append([i for i, _ in steps])
        ends.append([-1 if i in sentence.masked else end for i, end in steps])
    return pad(starts, batch.words.device, N - 1), pad(ends, batch.words.device, -1)


def common_characters(sentences: Iterable[Sentence]) -> list[str]:
    """Characters seen twice or more. The rest teach the model what UNKNOWN means."""
    counts = Counter(c for sentence in sentences for c in "".join(sentence.tokens))
    return sorted(c for c, count in counts.items() if count > 1)


def plain(text: str) -> str:
    """Without accents or curly quotes, which training text often lacks."""
    if text.isascii():
        return text
    letters = unicodedata.normalize("NFKD", text.translate(TYPOGRAPHY))
    return "".join(c for c in letters if not unicodedata.combining(c))


def spellings(word: str) -> tuple[str, str, str]:
    """The forms under which a word's vector is looked for, in order."""
    return word, word.lower(), plain(word).lower()


class Vocabulary:
    """Numbers for words and characters. Row 0, a zero vector, is any unknown word.

    The first `tuned` words have vectors that training adjusts. With `pieces` the
    entries are parts of words, and a word's vector is the mean of its parts'.
    """

    def __init__(
        self, words: list[str], chars: list[str], tuned: int, pieces: bool = False
    ) -> None:
        self.words = words
        self.chars = chars
        self.tuned = tuned
        self.pieces = pieces
        self.word_ids = {word: i for i, word in enumerate(words, 1)}
        self.char_ids = {char: i for i, char in enumerate(chars, WORD_END + 1)}

    def rows(self, word: str) -> list[int]:
        ids = self.word_ids
        if self.pieces:
            return split_word(plain(word).lower(), ids)
        return [next((ids[form] for form in spellings(word) if form in ids), 0)]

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
            lengths=to_tensor(np.array(list(map(len, words)), np.int64), device),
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


# ------------------------------------------------------------------ Ours, from here on


def as_array(log_p: Any) -> Floats:
    """A tensor's values, wherever it is, or the array itself."""
    is_array = isinstance(log_p, np.ndarray)
    array: Floats = log_p if is_array else log_p.detach().cpu().float().numpy()
    return array


def greedy(log_p: Any) -> list[list[Found]]:
    """Read the mentions off a batch's log p, (B, N, N+1), as BdryBot.walk would."""
    log_p = as_array(log_p)
    B, N, _ = log_p.shape
    best = log_p.argmax(-1)  # each word's likeliest end, (B, N)
    # Most words point to the sentinel, N. List the others, in reading order.
    sentences, starts = np.nonzero(best < N)
    ends = best[sentences, starts]
    chances = np.exp(log_p[sentences, starts, ends])
    found: list[list[Found]] = [[] for _ in range(B)]
    answers = sentences.tolist(), starts.tolist(), ends.tolist(), chances.tolist()
    for b, start, end, p in zip(*answers, strict=True):
        inside_the_last = found[b] and start <= found[b][-1][1]
        if not inside_the_last:  # decoding goes on only after a mention's end
            found[b].append((start, end, p))
    return found


PARTS = re.compile(r"[^\W_]+|\S")  # BERT makes each punctuation mark a word of its own


def split_word(word: str, ids: Mapping[str, int]) -> list[int]:
    """BERT's pieces, longest match first, or [0]. "##" marks one inside a word."""
    if word in ids:
        return [ids[word]]
    pieces = []
    for part in PARTS.findall(word[:40]):  # of a link, the start says enough
        start = 0
        while start < len(part):
            prefix = "##" if start else ""
            end = len(part)
            while end > start and prefix + part[start:end] not in ids:
                end -= 1
            if end > start:
                pieces.append(ids[prefix + part[start:end]])
            start = max(end, start + 1)
    return pieces or [0]
