"""CoNLL files, sentences, the vocabulary and batches: from text to tensors.

A mention is one occurrence of a name, and its span is the pair of its first and last
word. Here and in the other files, the shapes of tensors are written with these letters:

    B  sentences in a batch           W  distinct words in a batch
    N  words in the longest sentence  C  characters in the longest word
    M  steps of the decoder           K  size of a word's input vector
    H  size of a GRU's state

A comment that begins with "Paper:" says what the paper does or leaves open, and then
what this code does. torch is imported only inside the functions that make tensors, so
that scoring and detection can use this file without torch.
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
    # The positions of words to leave out of the loss. This is empty except in our
    # self-training (train.py --adapt), where a model labels text for itself.
    masked = frozenset[int]()


# A tag such as B-PER has a role (B) and a type (PER). The roles say that a word Begins
# a mention, is Inside one, Ends one, or is a Single-word mention. O is Outside any.
# Some corpora write M (middle) for I, L (last) for E, and U (unit) for S.
ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}


@lru_cache(maxsize=4096)
def parse_tag(tag: str) -> tuple[str, str]:
    """A tag's role and type: "B-PER" gives ("B", "PER"), and "PER" ("", "PER")."""
    letter = tag[:1].upper()
    if tag in ("O", "o"):
        return "O", ""
    if letter in ROLES and (len(tag) == 1 or tag[1] in "-_:."):
        return ROLES[letter], tag[2:].upper()
    return "", tag.upper()


def tags_to_spans(tags: Iterable[str]) -> list[Span]:
    """The spans of the mentions that a sentence's tags mark, from left to right.

    `parse_tag` gives each tag's role and type. The rules are these:

    - O is in no mention. A bare type such as "PER" has the role "", which acts like I.
    - B and S always begin a mention. E and S always finish one.
    - I and E continue the previous word's mention if that is unfinished and has the
      same type. Otherwise they begin a new mention.

    So I-MISC I-ORG is two mentions, as in CoNLL's own scoring script. Both papers
    merge such a pair into one mention, but we do not.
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
    """Read a file in the CoNLL format.

    Each line has a word in its first column and the word's tag in its last column. A
    blank line ends a sentence.
    """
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
                    f"B-PER, not {line[:80]!r}; read_corpus reads other formats"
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
    """Read a labelled file in any format of docs/data.md, dropping the entity types.

    `columns` gives the numbers of the token's column and the tag's, counted from 1.
    `tag_names` says what integer tags stand for. `read_as` names the file's format,
    and `text_column` the column that holds the text. Mentions whose type is in
    `skip_types` are left out. Bad input raises a ValueError with file, line and cause.
    """
    from support.readers.formats import read_labelled
    from support.readers.records import Reading

    options = encoding, columns, tag_names, read_as, text_column, skip_types
    return read_labelled(Path(path), Reading("labels", *options)).sentences


def teacher_steps(sentence: Sentence) -> list[tuple[int, int | None]]:
    """The decoder's steps in training, each as (start, end) (sections 3.3 and 3.5).

    `start` is the position of the word that the decoder reads, and `end` is the
    position that it should point to. None stands for the sentinel, which means that no
    mention starts here. The steps are in reading order, though the spans need not be.
    Feeding the decoder these true starts is called teacher forcing.
    """
    ends = dict(sentence.spans)
    inside = {i for first, last in ends.items() for i in range(first + 1, last + 1)}
    starts = [i for i in range(len(sentence.tokens)) if i not in inside]
    return [(start, ends.get(start)) for start in starts]


def check_spans(sentence: Sentence) -> None:
    """Refuse spans that the pointer cannot learn, before they spoil a model."""
    free = 0  # the first word after the mentions that have been checked
    for span in sorted(set(map(tuple, sentence.spans))):
        if len(span) != 2 or not free <= span[0] <= span[1] < len(sentence.tokens):
            raise ValueError(
                f"cannot learn the span {span} of {sentence}: a span is (first, last) "
                "with no type. Both must be positions in the sentence, the last word "
                "is included, and spans must not overlap"
            )
        free = span[1] + 1


@dataclass(frozen=True)
class Batch:
    """Sentences as padded tensors.

    To save work, each distinct word is described once, in `rows` and `chars`. A word
    has several rows only if the vocabulary splits words into pieces.
    """

    sentences: Sequence[Sentence]
    rows: Tensor  # (W, 1 or more) each distinct word's rows in the table of vectors
    chars: Tensor  # (W, C) its characters
    words: Tensor  # (B, N) which distinct word stands at each position
    lengths: Tensor  # (B,)

    @property
    def positions(self) -> Tensor:
        """The numbers 0 to N - 1, as a tensor."""
        import torch

        return torch.arange(self.words.size(1), device=self.words.device)

    @property
    def mask(self) -> Tensor:
        """(B, N), True at words and False at padding."""
        return self.positions < self.lengths[:, None]

    def ends(self, starts: Tensor) -> Tensor:
        """Which words the pointer may choose as the end, for each of the starts.

        `starts` (B, M) holds word positions. The result (B, M, N) is True at the
        allowed words, and has no column for the sentinel.

        We allow any word of the sentence that does not precede the start.

        Paper: eq. (8) writes this range as (m, ..., M), with the numbers of decoder
        steps where it means the positions of words.
        """
        return (self.positions >= starts[..., None]) & self.mask[:, None]


def to_tensor(array: NDArray[Any], device: torch.device) -> Tensor:
    """The array as a tensor on the device."""
    import torch

    # Copying in the background saves time on CUDA, but corrupts data on Apple's GPUs.
    return torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")


def pad(rows: Sequence[Sequence[int]], device: torch.device, fill: int = 0) -> Tensor:
    """Lists of unequal length as one tensor, filled on the right."""
    lengths = np.array([len(row) for row in rows])
    table = np.full((len(rows), lengths.max()), fill, dtype=np.int64)
    table[np.arange(table.shape[1]) < lengths[:, None]] = [i for r in rows for i in r]
    return to_tensor(table, device)


def teacher_tensors(batch: Batch) -> tuple[Tensor, Tensor]:
    """The starts and the ends of `teacher_steps` for a batch, each (B, M).

    An end of N is the sentinel. An end of -1 marks a step that must be left out of the
    loss, such as the padding after a short sentence's last step.
    """
    N = batch.words.size(1)
    starts, ends = [], []
    for sentence in batch.sentences:
        check_spans(sentence)
        steps = [(i, N if end is None else end) for i, end in teacher_steps(sentence)]
        starts.append([i for i, _ in steps])
        ends.append([-1 if i in sentence.masked else end for i, end in steps])
    return pad(starts, batch.words.device, N - 1), pad(ends, batch.words.device, -1)


def common_characters(sentences: Iterable[Sentence]) -> list[str]:
    """The characters that occur at least twice.

    Rarer ones are read as UNKNOWN, which gives that embedding examples to learn from.
    """
    counts = Counter(c for sentence in sentences for c in "".join(sentence.tokens))
    return sorted(c for c, count in counts.items() if count > 1)


def plain(text: str) -> str:
    """The text without accents or curly quotes, which training text often lacks."""
    if text.isascii():
        return text
    letters = unicodedata.normalize("NFKD", text.translate(TYPOGRAPHY))
    return "".join(c for c in letters if not unicodedata.combining(c))


def spellings(word: str) -> tuple[str, str, str]:
    """The forms under which a word's vector is looked for, in order."""
    return word, word.lower(), plain(word).lower()


class Vocabulary:
    """Gives each word its row in the table of word vectors, and each character an id.

    Row 0 is a zero vector, for any unknown word. Training adjusts the vectors of the
    first `tuned` words. With `pieces`, the entries are parts of words (such as "play"
    and "##ing"), and a word's vector is the mean of its parts' vectors.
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
    """Group the sentences' indices by length, so that little of a batch is padding.

    A group has at most `size` sentences. It also has at most `words` words, padding
    included, unless a single sentence is longer. With `rng`, the groups are shuffled.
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
    """A numpy array, from either a tensor on any device or an array."""
    is_array = isinstance(log_p, np.ndarray)
    array: Floats = log_p if is_array else log_p.detach().cpu().float().numpy()
    return array


def greedy(log_p: Any) -> list[list[Found]]:
    """Each sentence's mentions, chosen as BdryBot.walk would choose them.

    `log_p` (B, N, N+1) has the log-probability of each end, from every word as a start.
    """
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
    """The ids of a word's pieces, or [0] if it has no known piece.

    As in BERT, the longest match is taken first, and "##" marks a piece inside a word.
    """
    if word in ids:
        return [ids[word]]
    pieces = []
    for part in PARTS.findall(word[:40]):  # 40 characters are enough, even for a URL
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
