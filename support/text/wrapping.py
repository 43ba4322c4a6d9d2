"""Decides which line breaks merely wrap a paragraph, and which end a sentence.

A break after a heading, a list item or a table's cell ends a sentence. "Running text"
here means ordinary prose, as opposed to those.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from support.text.html import Edit

NEWLINE = r"\n\r\v\x85\u2028"
LINE = re.compile(  # the marks of quoted mail and comments, then the line's own text
    rf"((?:[ \t]+|>+(?=[\s>]|[^\W\d]|$)|(?:#+|//+)(?!\S))*)([^{NEWLINE}]*)(?:\r\n|.|$)",
    re.DOTALL,
)
# A comment in C, SQL, TeX or Lisp. Marks such as * and -- also serve as bullets and
# dashes, so we require at least two lines in a row.
COMMENT = re.compile(
    r"""(?mx) ^[ \t]* (?: /\* .* (?:\n[ \t]*\* .*)+
    | (--|%+|;+)(?!\S) .* (?:\n[ \t]*\1(?!\S) .*)+ )"""
)
COMMENT_MARK = re.compile(r"(?m)^[ \t]*[-%;/*]+(?!\S)")
# What separates two columns. In a table two spaces are enough (NARROW_GAP).
GAP = re.compile(r"[|│┃\t\f\u2029]|\s{3,}")
NARROW_GAP = re.compile(r"[|│┃\t\f\u2029]|\s{2,}")
JUSTIFIED = re.compile(r"[a-z,]  [a-z]")  # prose padded with spaces to fill the line
SMALL_WORDS = re.compile("a|an|and|at|de|del|der|for|in|la|of|on|the|to|van|von")
ITEM = re.compile(r"(?:[-*+]|\d{1,2}[.)]|\(?[a-z]\))\s|[•◦▪‣●]|[-=_*~]{3}")
SPEAKER = re.compile(
    r"(?:[\[(]?\d[\d:]+[\])]? )?[^\W\d][\w.'-]*(?: [A-Z\d][\w.'-]*){0,2}:(?!\S)"
)
HYPHENATED = re.compile(r"(?P<simple>(?<![\w-])[^\W\d]+)[-‐]$|\w[-‐]$")
# The second part of a compound that keeps its hyphen, as in Chile-based.
SECOND_PART = re.compile(r"(?:based|born|led|backed|owned|speaking|style|[a-z]+-\w+)\b")
NEAR = 3  # lines on each side of a break that are used to estimate the wrapping width
NARROW, WIDEST = 32, 132  # characters; the usual limits of a wrapped line
# A line is full at this fraction of the wrapping width. It is less than 1 because
# printed letters differ in width, so full lines differ in their number of characters.
FULL = 0.85


class Line(NamedTuple):
    start: int
    text: str  # without the marks before it and the spaces after it
    width: int  # in characters, including those marks
    marks: str | None  # such as ">" in quoted mail; None for a blank line
    running: bool  # does it end in running text?
    gaps: bool  # is it split into columns?


def comment_edits(text: str) -> Iterator[Edit]:
    """Replace the comment marks of C, SQL, TeX and Lisp with #, which LINE skips."""
    text = re.sub("[\r\v\x85\u2028]", "\n", text.replace("\r\n", " \n"))
    for block in COMMENT.finditer(text):
        for mark in COMMENT_MARK.finditer(text, *block.span()):
            yield *mark.span(), "#".rjust(len(mark[0]))


def is_running(text: str) -> bool:
    """Whether the text is prose: too long, or too much in lower case, for a heading."""
    words = text.split(None, 20)
    if len(text) > 55 and len(words) > 6:
        return True
    lower = list(filter(str.islower, words))
    small = all(map(SMALL_WORDS.fullmatch, lower))
    return len(words) > 2 and len(lower) > 1 and not small


def lines_of(text: str) -> Iterator[Line]:
    for match in LINE.finditer(text):
        prefix = match[1]
        own = match[2].rstrip()
        cells = GAP.split(own)
        running = is_running(cells[-1])
        if len(cells) > 1 and JUSTIFIED.search(own) and "     " not in own:
            cells = [own]
            running = True
        marks = "".join(prefix.split()) if own else None
        width = len(prefix) + len(own)
        yield Line(match.start(2), own, width, marks, running, len(cells) > 1)


def wraps(line: Line, following: Line, near: list[Line]) -> bool:
    """Whether the break after `line` merely wraps a sentence that continues.

    The main sign is that the next word would not have fitted on the line. We estimate
    the wrapping width from the lines `near` it.
    """
    if ITEM.match(following.text) or (line.gaps and not line.running):
        return False
    # A nearby line that starts in lower case or ends in a comma suggests a paragraph.
    # Then even lines that are all names, and so not `running`, help to find the width.
    running = [x for x in near if x.running]
    flows = len(running) > 1 and any(x.text[0].islower() for x in running)
    flows = flows or any(x.width >= NARROW and x.text[-1] in ",;" for x in near)
    shown = [x for x in near if " " in x.text] if flows else running
    widths = [x.width for x in shown if x.width <= WIDEST]
    if SPEAKER.match(following.text):
        labels = sum(bool(SPEAKER.match(x.text)) for x in near)
        if labels > 1 or len(widths) < 3:  # otherwise it is just a colon in prose
            return False
    width = max(widths, default=0)
    needed = line.width + 1 + len(following.text.split(None, 1)[0])
    full = needed > FULL * width and FULL * line.width <= width
    if width < NARROW:  # short lines of similar length may just be a list
        full = full and (flows or (line.running and len(widths) == 1))
    if full or not line.running:
        return full
    goes_on = following.text[0].islower() and not line.text.islower()
    last = line.text.rsplit(None, 1)[-1]
    return goes_on or last[-1] == "," or bool(SMALL_WORDS.fullmatch(last))


def line_end(line: Line, following: Line, near: list[Line]) -> Edit:
    """The edit for one line break: keep it, make it a space, or rejoin a split word."""
    end = line.start + len(line.text)
    start = following.start
    rest = following.text
    if line.text[-1] == "\xad":
        return end - 1, start, ""
    if line.text[-1] in "-‐" and (word := HYPHENATED.search(line.text[-30:])):
        broken = word["simple"] and rest[0].islower() and not SECOND_PART.match(rest)
        return end - bool(broken), start, "" if rest[0].isalnum() else "\n"
    return end, start, " " if wraps(line, following, near) else "\n"


def layout_edits(text: str) -> Iterator[Edit]:
    """Turn wrapping line breaks into spaces, and gaps between columns into breaks."""
    if text.isprintable() and not (text[:1] in " >#/" or GAP.search(text)):
        return  # one plain line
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
                yield line_end(line, block[i + 1], near)
        done = line.start + len(line.text)
    if done < len(text):
        yield done, len(text), "\n"
