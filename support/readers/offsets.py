"""Turns texts with mentions given as character offsets into tokens and spans."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from support.readers import tokeniser
from support.readers.lines import BadLine
from support.readers.records import Notes, finish, flatten
from support.readers.tags import Record, Span

BETWEEN_SPACES = re.compile(r"[^ \t\r\n]+")
INSIDE_WORD = re.compile("[A-Za-z][a-z]")


class Marked(NamedTuple):
    number: int  # its line
    text: str
    marks: list[tuple[int, int, str | None]]  # start, end excluded, and text if given


def cuts_word(text: str, offset: int) -> bool:
    return 0 < offset < len(text) and text[offset - 1 : offset + 1].isalnum()


def misfits(text: str, start: int, end: int, quoted: str | None) -> int:
    """0 for offsets that look right, 1 for odd ones, 2 for wrong ones."""
    if not 0 <= start < end <= len(text) or not (part := text[start:end]).strip():
        return 2
    if quoted is not None:
        return 0 if quoted.strip().replace("\\n", "\n") == part.strip() else 2
    return int(
        part != part.strip(" ") or cuts_word(text, start) or cuts_word(text, end)
    )


def checked_spans(record: Marked, notes: Notes) -> list[Span]:
    """Flat spans of code points, both ends included."""
    number, text, marks = record
    if text and max(text) > "\uffff":  # JavaScript tools count such a character twice
        units = accumulate((1 + (c > "\uffff") for c in text), initial=0)
        points = {unit: point for point, unit in enumerate(units)}
        other = [
            (points.get(a, -1), points.get(b, -1), quoted) for a, b, quoted in marks
        ]
        if sum(misfits(text, *m) for m in other) < sum(
            misfits(text, *m) for m in marks
        ):
            notes["records whose offsets were read as UTF-16 units"] += 1
            marks = other
    spans = []
    for start, end, quoted in marks:
        part = text[max(start, 0) : max(end, 0)]
        if misfits(text, start, end, None) == 2:
            raise BadLine(
                number, f"the offsets {start}-{end} are empty or outside the text"
            )
        if misfits(text, start, end, quoted) == 2:
            cause = (
                f"the span's text is {quoted!r}, but its offsets select {part[:80]!r}"
            )
            raise BadLine(number, cause)
        if (trimmed := part.strip(" \t\r\n")) != part:
            notes["spans trimmed of white space"] += 1
            start += part.index(trimmed)
        spans.append((start, start + len(trimmed) - 1))
    return flatten(number, spans, notes)


def is_raw(texts: Sequence[str], spans: Sequence[list[Span]]) -> bool:
    """Is punctuation still attached to words? If not, spaces mark the tokens."""
    for text, row in zip(texts, spans, strict=True):
        if any(
            (text[max(a - 1, 0) : a] + text[b + 1 : b + 2]).strip(" \t\r\n")
            for a, b in row
        ):
            return True
    attached = sum(bool(re.search(r"[a-z]{3}[.!?]\s*$", text[-20:])) for text in texts)
    return 2 * attached > len(texts)


def split_record(
    record: Marked, spans: list[Span], raw: bool, notes: Notes
) -> list[Record]:
    number, text, _ = record
    if raw:
        sentences = list(tokeniser.sentences(text))
    else:
        sentences = [[match.span() for match in BETWEEN_SPACES.finditer(text)]]
    edges = sorted({edge for first, last in spans for edge in (first, last + 1)})
    notes.update("words cut at a span's edge" for e in edges if cuts_word(text, e))
    tokens: tokeniser.Offsets = []
    breaks = [0]
    for sentence in sentences:
        for start, end in sentence:
            cuts = edges[bisect_right(edges, start) : bisect_left(edges, end)]
            tokens += pairwise([start, *cuts, end])
        breaks.append(len(tokens))
    starts = [start for start, _ in tokens]
    found = [(bisect_left(starts, a), bisect_right(starts, b) - 1) for a, b in spans]
    if any(first > last for first, last in found):
        raise BadLine(number, "a span holds only invisible characters")
    inside = {i for first, last in found for i in range(first + 1, last + 1)}
    records = []
    for begin, stop in pairwise(i for i in breaks if i not in inside):
        own = found[bisect_left(found, (begin,)) : bisect_left(found, (stop,))]
        words = [text[start:end] for start, end in tokens[begin:stop]]
        records += finish(
            number, words, [(a - begin, b - begin) for a, b in own], notes
        )
    return records


def from_offsets(marked: Sequence[Marked], notes: Notes) -> list[Record]:
    spans = [checked_spans(record, notes) for record in marked]
    cutting = [
        record.number
        for record, row in zip(marked, spans, strict=True)
        for first, last in row
        if any(e and INSIDE_WORD.match(record.text, e - 1) for e in (first, last + 1))
    ]
    if len(cutting) > max(2, sum(map(len, spans)) // 3):
        cause = (
            f"{len(cutting)} spans cut words, the first here; do their offsets count "
        )
        raise BadLine(cutting[0], cause + "characters of this text, the end excluded?")
    if raw := is_raw([record.text for record in marked], spans):
        notes["raw text, so we split it into sentences and tokens"] = 0
    pairs = zip(marked, spans, strict=True)
    return [r for record, row in pairs for r in split_record(record, row, raw, notes)]
