"""Turns texts with mentions given as character offsets into tokens and spans."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from data import Span
from support.readers.lines import BadLine
from support.readers.records import Notes, RawText, Reading, at_breaks, finish, flatten
from support.readers.tags import Record
from support.text import tokeniser
from support.text.view import View

BETWEEN_SPACES = re.compile(r"[^ \t\r\n]+")
# Punctuation as in raw text ("Hello, Ada.") and as in tokenised text ("Hello , Ada .").
ATTACHED = re.compile(r"[^\W\d]{2}[,!?]+(\s|$)|[^\W\d]{3}\.\s*$")
DETACHED = re.compile(r"\s[,.!?](\s|$)")
# Scripts with no spaces between words. Chinese and Japanese are recognised separately,
# by their wide characters.
UNSPACED = ("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
UNREAD = "spans in fenced code, markup or other text that is not read, dropped"


class Marked(NamedTuple):
    """A text and its marks, which are its mentions given as character offsets.

    A mark is (start, end, quoted), with the end excluded. `quoted` is the mention's
    text if the file gives it, and lets us check the offsets.
    """

    number: int  # the record's line number
    text: str
    marks: list[tuple[int, int, str | None]]
    tokens: tokeniser.Offsets | None = None  # if the record comes with its own tokens
    markup: str | None = None


def cuts_word(text: str, offset: int) -> bool:
    """Whether the offset falls inside a word, in a script that spaces its words."""
    pair = text[max(offset - 1, 0) : offset + 1]
    if len(pair) < 2 or (pair[0].islower() and pair[1].isupper()):  # as in #VisitOslo
        return False
    return all(
        unicodedata.category(c)[0] in "LMN"
        and unicodedata.east_asian_width(c) not in "WF"
        and not unicodedata.name(c, "").startswith(UNSPACED)
        for c in pair
    )


def refuse_shifts(marked: Sequence[Marked]) -> None:
    """Refuse a file whose offsets seem to be shifted, judging by the words they cut.

    One sign is that over a third of the spans cut a word. The other is a cut word after
    a CRLF line ending, which some tools count as one character. A span that comes with
    its text is checked against that text instead, in `checked_spans`.
    """
    cutting = []
    count = 0
    for number, text, marks, *_ in marked:
        count += len(marks)
        for start, end, quoted in marks:
            cuts = cuts_word(text, start) or cuts_word(text, end)
            in_crlf = text[max(start - 1, 0) : start + 1] == "\r\n"
            if quoted is None and (cuts or in_crlf):
                shifted = cuts and "\r\n" in text[:start]
                cutting.append((not shifted, number, text[start:end]))
    if cutting and (3 * len(cutting) > count or not min(cutting)[0]):
        _, number, part = min(cutting)
        raise BadLine(
            number,
            f"{len(cutting)} spans cut words, such as {part[:40]!r}; offsets must "
            "count this text's characters (a CRLF is two) and exclude the span's end",
        )


def misfits(text: str, start: int, end: int, quoted: str | None) -> int:
    """Rate a span's offsets: 0 if they look right, 1 if suspicious, 2 if wrong."""
    if not 0 <= start < end <= len(text) or not (part := text[start:end]).strip():
        return 2
    if quoted is not None:
        return 0 if quoted.replace("\\n", "\n").split() == part.split() else 2
    return int(
        part != part.strip(" ") or cuts_word(text, start) or cuts_word(text, end)
    )


def in_code_points(record: Marked, notes: Notes) -> Marked:
    """Convert the offsets from UTF-16 units to characters, if they then fit better.

    Tools written in JavaScript count any character above U+FFFF, like an emoji, as two.
    """
    text = record.text
    marks = record.marks
    if text and max(text) > "\uffff":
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


def has_slipped(text: str, start: int, end: int, quoted: str | None) -> bool:
    """Whether the span is off at both ends, as after a careless mouse selection.

    An example is "da Lovelac". If the file quotes the span's text and that text has no
    space, we assume that the annotator meant a part of one word.
    """
    cuts = cuts_word(text, start), cuts_word(text, end)
    blank = text[start].isspace() or text[end - 1].isspace()
    meant = quoted is not None and " " not in quoted
    return (all(cuts) or (any(cuts) and blank)) and not meant


def checked_spans(record: Marked, notes: Notes) -> list[Span]:
    """Check and repair the marks, and return them as flat spans.

    These spans count characters, and include both ends.
    """
    number, text, marks, *_ = record
    spans = []
    for start, end, quoted in marks:
        if not 0 <= start < end <= len(text):
            raise BadLine(
                number, f"the offsets {start}-{end} are empty or outside the text"
            )
        part = text[start:end]
        if part.isspace() and not (quoted or "").strip():
            notes["spans of only white space dropped"] += 1
            continue
        if misfits(text, start, end, quoted) == 2:
            cause = (
                f"the span's text is {quoted!r}, but its offsets select {part[:80]!r}"
            )
            raise BadLine(number, cause)
        slipped = has_slipped(text, start, end, quoted)
        trimmed = part.strip(" \t\r\n")
        start += part.index(trimmed)
        end = start + len(trimmed)
        if slipped:
            notes["misaligned spans moved to fit the words that they touch"] += 1
            while cuts_word(text, start):
                start -= 1
            while cuts_word(text, end):
                end += 1
        elif trimmed != part:
            notes["spans trimmed of white space"] += 1
        spans.append((start, end - 1))
    return flatten(number, spans, notes)


def is_raw(texts: Sequence[str], spans: Sequence[list[Span]]) -> bool:
    """Whether the texts still need tokenising, or already have spaces between tokens.

    They are raw if a mention touches the character next to it, or if punctuation is
    more often attached to a word than not.
    """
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


def in_view(view: View, spans: list[Span], notes: Notes) -> list[Span]:
    """Convert spans from the original's characters to the view's, both ends included.

    A span is dropped if the view leaves out all of its text.
    """
    moved = [
        (bisect_right(view.ends, first), bisect_right(view.starts, last) - 1)
        for first, last in spans
    ]
    kept = [(a, b) for a, b in moved if view.text[a : b + 1].strip()]
    notes.update([UNREAD] * (len(spans) - len(kept)))
    return kept


def cut_tokens(
    sentences: list[tokeniser.Offsets], edges: list[int]
) -> tuple[tokeniser.Offsets, list[int]]:
    """Split any token that has a mention's start or end (one of `edges`) inside it.

    Returns all the tokens, and for each sentence the number of tokens up to its end.
    """
    tokens: tokeniser.Offsets = []
    breaks = []
    for sentence in sentences:
        for start, end in sentence:
            cuts = edges[bisect_right(edges, start) : bisect_left(edges, end)]
            tokens += pairwise([start, *cuts, end])
        breaks.append(len(tokens))
    return tokens, breaks


def split_record(
    record: Marked, spans: list[Span], raw: bool, notes: Notes
) -> list[Record]:
    """Split one text into sentences of tokens, and turn its spans into token spans."""
    number, text, _, own, markup = record
    view = View(text, markup) if raw and not own else None
    if own:  # keep the record's tokens, and end sentences only between two of them
        opens = {sentence[0][0] for sentence in tokeniser.sentences(text)}
        firsts = [i for i, (start, _) in enumerate(own) if start in opens or not i]
        sentences = [own[a:b] for a, b in pairwise([*firsts, len(own)])]
    elif view:
        text = view.text
        sentences = list(tokeniser.split(view))
        spans = in_view(view, spans, notes)
    else:
        sentences = [[match.span() for match in BETWEEN_SPACES.finditer(text)]]
    edges = sorted({edge for first, last in spans for edge in (first, last + 1)})
    notes.update("words cut at a span's edge" for e in edges if cuts_word(text, e))
    tokens, breaks = cut_tokens(sentences, edges)
    starts = [start for start, _ in tokens]
    found = [(bisect_left(starts, a), bisect_right(starts, b) - 1) for a, b in spans]
    notes.update(UNREAD for first, last in found if first > last)
    found = [(first, last) for first, last in found if first <= last]
    parts = at_breaks([text[start:end] for start, end in tokens], found, breaks)
    if view:
        cuts = set(starts) - {start for sentence in sentences for start, _ in sentence}
        cutting = [text[a : b + 1] for a, b in spans if a in cuts or b + 1 in cuts]
        firsts = list(accumulate((len(words) for words, _ in parts), initial=0))
        places = [view.places(tokens[a:b]) for a, b in pairwise(firsts)]
        notes.raw.append(RawText(number, record.text, markup, places, cutting))
    return [whole for part in parts for whole in finish(number, *part, notes)]


def from_offsets(marked: Sequence[Marked], notes: Notes) -> list[Record]:
    """Turn all of a file's marked texts into sentences with flat spans."""
    marked = [in_code_points(record, notes) for record in marked]
    spans = [checked_spans(record, notes) for record in marked]
    refuse_shifts(marked)
    marked_up = any(record.markup for record in marked)
    if raw := marked_up or is_raw([record.text for record in marked], spans):
        notes["raw text, so we split it into sentences and tokens"] = 0
    pairs = zip(marked, spans, strict=True)
    return [r for record, row in pairs for r in split_record(record, row, raw, notes)]


def cut_at_marks(record: Marked, markup: str | None, notes: Notes) -> Record:
    """Cut the text at the edges of its spans, and return the pieces as its tokens.

    This is for scoring, where spans may overlap, or start and end anywhere in a word.
    """
    number, text, marks, *_ = record
    for start, end, quoted in marks:
        part = text[start:end]
        other = quoted and quoted.removeprefix("##").split() != part.split()
        if other or not 0 <= start <= end <= len(text):
            cause = f"the offsets {start}-{end} select {part[:80]!r}, not the span"
            raise BadLine(number, cause)
    spans = [(start, end - 1) for start, end, _ in marks]
    if markup:
        view = View(text, markup)
        text = view.text
        spans = in_view(view, spans, notes)
    edges = sorted({0, len(text), *(edge for a, b in spans for edge in (a, b + 1))})
    place = {edge: i for i, edge in enumerate(edges)}
    pieces = [text[a:b] for a, b in pairwise(edges)]
    return pieces, [(place[first], place[last + 1] - 1) for first, last in spans]


def from_marks(marked: list[Marked], reading: Reading, notes: Notes) -> list[Record]:
    if reading.flat:
        return from_offsets(marked, notes)
    return [
        cut_at_marks(
            in_code_points(r, notes), r.markup if reading.markup else None, notes
        )
        for r in marked
    ]
