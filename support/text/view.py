"""Cleans a text into what a person would read, keeping each character's offset.

First the markup is removed. Then entities (&amp;), accents and ligatures become
ordinary letters. Last, wrapped lines are joined. In the result, which is called the
view, a line break always ends a sentence.
"""

import html
import re
import unicodedata
from array import array
from collections.abc import Iterator
from html.entities import html5
from itertools import chain

import numpy as np

from support import UserError
from support.text.html import NUMBERED, Edit, html_edits
from support.text.markdown import markdown_edits
from support.text.pdf import accent_edits, broken_word_edits, hyphen_edits
from support.text.wrapping import NEWLINE, comment_edits, layout_edits

MARKUPS = {"html": html_edits, "markdown": markdown_edits}
ENTITY = re.compile(rf"&(?:{NUMBERED}|([A-Za-z]\w{{1,31}}));|&nbsp")
# Characters that combine with the one before: accents, and parts of Korean syllables.
ACCENT = "\u0300-\u036f\u1161-\u11c2\u3099\u309a"
ENCODED = re.compile(
    rf"""(?P<hidden>[\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]+
        | \xad(?![ ]*[{NEWLINE}]))
    | (?P<apostrophe>[´ʼ] | ‘(?<=\w.))
    | \w[{ACCENT}]{{1,8}} | (?P<ligature>[ﬀ-ﬆ])""",
    re.VERBOSE,
)


def entity_edits(text: str) -> Iterator[Edit]:
    for match in ENTITY.finditer(text):
        if not match[1] or match[1] + ";" in html5:
            yield *match.span(), html.unescape(match[0])


def letter_edits(text: str) -> Iterator[Edit]:
    """Drop invisible characters, and normalise apostrophes, ligatures and accents."""
    for match in ENCODED.finditer(text):
        if match["hidden"] or match["apostrophe"]:
            yield *match.span(), "'" if match["apostrophe"] else ""
        elif match["ligature"]:
            yield *match.span(), unicodedata.normalize("NFKC", match[0])
        else:
            yield *match.span(), unicodedata.normalize("NFC", match[0])


def check_markup(markup: str | None) -> None:
    if markup not in (None, *MARKUPS):
        raise UserError(f'markup is "html", "markdown" or None, not {markup!r}')


class View:
    """A cleaned text. Its character i comes from original[starts[i]:ends[i]]."""

    def __init__(self, text: str, markup: str | None = None) -> None:
        check_markup(markup)
        self.text = text
        self.starts: range | array[int] = range(len(text))
        self.ends: range | array[int] = range(1, len(text) + 1)
        if markup:
            self.rewrite(MARKUPS[markup](text))
        if markup != "html":  # html_edits has already decoded the entities
            self.rewrite(entity_edits(self.text))
        if not self.text.isascii():
            self.rewrite(hyphen_edits(self.text))
            self.rewrite(accent_edits(self.text))
            self.rewrite(letter_edits(self.text))
        if "- " in self.text:
            self.rewrite(broken_word_edits(self.text))
        self.rewrite(comment_edits(self.text))
        self.rewrite(layout_edits(self.text))

    def rewrite(self, edits: Iterator[Edit]) -> None:
        """Apply the edits, which must be in order and must not overlap."""
        if not (first := next(edits, None)):
            return
        old_starts, old_ends = as_array(self.starts), as_array(self.ends)
        pieces = []
        starts = array("I")
        ends = array("I")
        done = 0
        for start, end, new in chain([first], edits):
            pieces += [self.text[done:start], new]
            starts += old_starts[done:start]
            ends += old_ends[done:start]
            for i in range(start, start + len(new)):
                starts.append(old_starts[min(i, end - 1)])
                ends.append(old_ends[min(i, end - 1)])
            if new:
                ends[-1] = old_ends[end - 1]
            done = end
        self.text = "".join(pieces) + self.text[done:]
        starts += old_starts[done:]
        ends += old_ends[done:]
        self.starts, self.ends = starts, ends

    def places(self, offsets: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """Convert offsets in the view to offsets in the original."""
        starts, ends = self.starts, self.ends
        if isinstance(starts, range):
            return offsets
        return [(starts[start], ends[end - 1]) for start, end in offsets]


def as_array(places: "range | array[int]") -> "array[int]":
    if isinstance(places, array):
        return places
    return array("I", np.arange(places.start, places.stop, dtype=np.uintc).tobytes())
