"""Tells the breaks of wrapped lines from those after headings, list items and cells."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from support.readers.markup import Edit

NEWLINE = r"\n\r\v\x85\u2028"
LINE = re.compile(  # the marks of quoted mail and comments, then the line's own text
    rf"((?:[ \t]|>+(?=[\s>]|[^\W\d]|$)|(?:#+|//+)(?!\S))*)([^{NEWLINE}]*)(?:\r\n|.|$)",
    re.DOTALL,
)
GAP = re.compile(r"[|│┃\t\f\u2029]|\s{3,}")
NARROW_GAP = re.compile(r"[|│┃\t\f\u2029]|\s{2,}")
JUSTIFIED = re.compile(r"[a-z,]  [a-z]")
SMALL_WORDS = "a|an|and|at|de|del|der|for|in|la|of|on|the|to|van|von"
RUNNING = re.compile(rf"(?<!\S)(?!(?:{SMALL_WORDS})\b)[^\W\dA-Z_]")
UNFINISHED = re.compile(rf"(?:,|\b(?:{SMALL_WORDS}))$")
ITEM = re.compile(r"(?:[-*+–]|\d{1,2}[.)]|\(?[a-z]\))\s|[•◦▪‣●]|[-=_*~]{3}")
SPEAKER = re.compile(
    r"(?:[\[(]?\d[\d:]+[\])]? )?\w[\w.'-]*(?: [A-Z\d][\w.'-]*){0,2}:\s"
)
HYPHENATED = re.compile(r"\w[-‐]$")
SECOND_PART = re.compile(r"(?:based|born|led|backed|owned|speaking|style|[a-z]+-\w+)\b")
NEAR = 3  # lines on each side that show the width
NARROW, WIDEST = 32, 132  # characters; the usual limits of a wrapped line
FULL = 0.85  # of the width, since the letters of a printed page differ in size


class Line(NamedTuple):
    start: int
    text: str  # without the marks before it and the spaces after it
    width: int  # with those marks
    marks: str | None  # None for a blank line
    running: bool  # does it end in running text, unlike a heading or a name?
    gaps: bool


def is_running(text: str) -> bool:
    if len(text) > 55 and text.count(" ") > 5:
        return True
    words = [word for word in text.split() if word.islower()]
    return len(words) > 1 and any(map(RUNNING.match, words))


def lines_of(text: str) -> Iterator[Line]:
    for match in LINE.finditer(text):
        prefix, own = match[1], match[2].rstrip()
        cells = GAP.split(own)
        running = is_running(cells[-1])
        if len(cells) > 1 and JUSTIFIED.search(own) and "     " not in own:
            cells, running = [own], True
        marks = "".join(prefix.split()) if own else None
        width = len(prefix) + len(own)
        yield Line(match.start(2), own, width, marks, running, len(cells) > 1)


def wraps(line: Line, following: Line, near: list[Line], reflow: bool) -> bool:
    """Would the next word not have fitted on the line?"""
    widths = [other.width for other in near if other.running and other.width <= WIDEST]
    if ITEM.match(following.text) or (line.gaps and not line.running):
        return False
    if SPEAKER.match(following.text):  # unless it is a lone colon in a paragraph
        if len(widths) < 3 or sum(bool(SPEAKER.match(x.text)) for x in near) > 1:
            return False
    if reflow and any(other.running for other in near):
        return True
    width = max(widths, default=0)
    needed = line.width + 1 + len(following.text.split(None, 1)[0])
    full = needed > FULL * width and FULL * line.width <= width
    if not line.running:
        return full and (width >= NARROW or len(widths) > 2)
    goes_on = following.text[0].islower() and not line.text.islower()
    return full or goes_on or bool(UNFINISHED.search(line.text[-5:]))


def line_end(line: Line, following: Line, near: list[Line], reflow: bool) -> Edit:
    end, start = line.start + len(line.text), following.start
    if line.text[-1] == "\xad":
        return end - 1, start, ""
    if HYPHENATED.match(line.text[-2:]) and following.text[0].isalnum():
        compound = SECOND_PART.match(following.text) or not following.text[0].islower()
        compound = (
            compound
            or not line.text.rsplit(None, 1)[-1][-12:-1].lstrip("\"'“‘([").isalpha()
        )
        return end - (not compound), start, ""
    return end, start, " " if wraps(line, following, near, reflow) else "\n"


def layout_edits(text: str, reflow: bool) -> Iterator[Edit]:
    """Wraps become spaces and gaps line breaks. With `reflow`, no width is fixed."""
    done = 0
    for marks, group in groupby(lines_of(text), lambda line: line.marks):
        if marks is None:
            continue
        block = list(group)
        if block[0].start > done:
            yield done, block[0].start, "\n"
        for i, line in enumerate(block):
            near = block[max(i - NEAR, 0) : i + NEAR + 1]
            table = not line.running and any(other.gaps for other in near)
            if table or line.gaps:
                for gap in (NARROW_GAP if table else GAP).finditer(line.text):
                    yield line.start + gap.start(), line.start + gap.end(), "\n"
            if i + 1 < len(block):
                yield line_end(line, block[i + 1], near, reflow)
        done = line.start + len(line.text)
    if done < len(text):
        yield done, len(text), "\n"
