"""Turns texts with mentions given as character offsets into tokens and spans."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from data import Span
from support.readers.lines import BadLine
from support.readers.records import Notes, finish, flatten
from support.readers.tags import Record
from support.text import tokeniser
from support.text.view import View

BETWEEN_SPACES = re.compile(r"[^ \t\r\n]+")
ATTACHED = re.compile(r"[^\W\d]{2}[,!?]+(\s|$)|[^\W\d]{3}\.\s*$")
DETACHED = re.compile(r"\s[,.!?](\s|$)")
UNSPACED = ("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")  # as are all wide scripts


class Marked(NamedTuple):
    number: int  # its line
    text: str
    marks: list[tuple[int, int, str | None]]  # start, end excluded, and text if given
    tokens: tokeniser.Offsets | None = None  # if the record has its own


def cuts_word(text: str, offset: int) -> bool:
    """Between two letters of one word, in a script that sets its words apart."""
    pair = text[max(offset - 1, 0) : offset + 1]
    if len(pair) < 2 or (pair[0].islower() and pair[1].isupper()):  # as in a hashtag
        return False
    return all(
        unicodedata.category(c)[0] in "LMN"
        and unicodedata.east_asian_width(c) not in "WF"
        and not unicodedata.name(c, "").startswith(UNSPACED)
        for c in pair
    )


def refuse_shifts(marked: Sequence[Marked]) -> None:
    """Shifted offsets cut words: often, or at both ends of one span."""
    cutting, count = [], 0
    for number, text, marks, _ in marked:
        count += len(marks)
        for start, end, quoted in marks:
            cuts = cuts_word(text, start), cuts_word(text, end)
            blank = text[start].isspace() or text[end - 1].isspace()
            shifted = all(cuts) or (any(cuts) and (blank or "\r\n" in text[:start]))
            if quoted is None and (
                any(cuts) or text[max(start - 1, 0) : start + 1] == "\r\n"
            ):
                cutting.append((not shifted, number, text[start:end]))
    if cutting and (3 * len(cutting) > count or not min(cutting)[0]):
        _, number, part = min(cutting)
        raise BadLine(
            number,
            f"{len(cutting)} spans cut words, such as {part[:40]!r}; do their offsets "
            "count this text's characters, a CRLF as two, with the end excluded?",
        )


def misfits(text: str, start: int, end: int, quoted: str | None) -> int:
    """0 for offsets that look right, 1 for odd ones, 2 for wrong ones."""
    if not 0 <= start < end <= len(text) or not (part := text[start:end]).strip():
        return 2
    if quoted is not None:
        return 0 if quoted.replace("\\n", "\n").split() == part.split() else 2
    return int(
        part != part.strip(" ") or cuts_word(text, start) or cuts_word(text, end)
    )


def in_code_points(record: Marked, notes: Notes) -> Marked:
    _, text, marks, _tokens = record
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
            return record._replace(marks=other)
    return record


def checked_spans(record: Marked, notes: Notes) -> list[Span]:
    """Flat spans, both ends included."""
    (number, text, marks, _), spans = record, []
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
    attached, detached = (
        sum(len(p.findall(t)) for t in texts) for p in (ATTACHED, DETACHED)
    )
    return attached > detached


def split_record(
    record: Marked, spans: list[Span], raw: bool, notes: Notes
) -> list[Record]:
    number, text, _, own = record
    if own:  # they are kept, and our sentence breaks where they fall between two
        opens = {sentence[0][0] for sentence in tokeniser.sentences(text)}
        firsts = [i for i, (start, _) in enumerate(own) if start in opens or not i]
        sentences = [own[a:b] for a, b in pairwise([*firsts, len(own)])]
    elif raw:
        view = View(text)
        text, sentences = view.text, list(tokeniser.split(view))
        spans = [
            (bisect_right(view.ends, first), bisect_right(view.starts, last) - 1)
            for first, last in spans
        ]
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
    marked = [in_code_points(record, notes) for record in marked]
    spans = [checked_spans(record, notes) for record in marked]
    refuse_shifts(marked)
    if raw := is_raw([record.text for record in marked], spans):
        notes["raw text, so we split it into sentences and tokens"] = 0
    pairs = zip(marked, spans, strict=True)
    return [r for record, row in pairs for r in split_record(record, row, raw, notes)]
