"""Repairs words that were broken by copying text from a PDF.

Each kind of damage resembles something that people type on purpose, so each rule
applies only where there is further evidence.
"""

import json
import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from support.text.html import Edit
from support.text.wrapping import SECOND_PART

# The accents that can stand alone, and each one's combining form.
LOOSE = dict(
    zip(
        "´¨ˆ˜ˇ˘˚˝¸",
        "\u0301\u0308\u0302\u0303\u030c\u0306\u030a\u030b\u0327",
        strict=True,
    )
)
ACCENT = re.compile(rf"[{''.join(LOOSE)}](?<=[^\W\d_].)(?=[^\W\d_])")
# ´ is also typed for an apostrophe, as in O´Brien, it´s and d´accord. So we take it for
# an accent only between a consonant and a lower-case vowel, and not after an elided
# word such as d´ or l´.
ACUTE = re.compile(r"(?<=(?i:[b-df-hj-np-tv-xz]))(?<!\b(?i:[cdjlmnst]))´[aeiouı]")
LAST_LATIN = "\u017f"  # later letters, such as ẗ, are too rare to be intended
LINE_END = re.compile(r"- (?<=[a-z]- )([a-z]{2,20})\b")
FIRST_PART = re.compile(r"\b[A-Za-z]{2,20}$")


def accent_edits(text: str) -> Iterator[Edit]:
    """Join a loose accent to the next letter, or else to the previous one: M¨uller."""
    done = 0
    for match in ACCENT.finditer(text):
        at = match.start()
        acute = match[0] == "´"
        if acute and not ACUTE.match(text, at):
            continue
        for beside in (at + 1, at - 1):
            letter = text[beside].replace("ı", "i")  # TeX accents a dotless i
            joined = unicodedata.normalize("NFC", letter + LOOSE[match[0]])
            if len(joined) == 1 and joined <= LAST_LATIN and beside >= done:
                done = max(at, beside) + 1
                yield done - 2, done, joined
                break


@cache
def common_words() -> frozenset[str]:
    """The bundled model's word pieces, among which are 20,000 whole words."""
    path = Path(__file__).parents[1] / "bundled/model.json"
    return frozenset(json.loads(path.read_bytes())["vocabulary"]["words"])


def broken_word_edits(text: str) -> Iterator[Edit]:
    """Rejoin a word that was split at a line's end, such as "Man- chester".

    The result must be a common word, so "pre- and" and "Chelsea- what" are left alone.
    """
    for match in LINE_END.finditer(text):
        at = match.start()
        first = FIRST_PART.search(text, max(at - 20, 0), at)
        if first and (first[0] + match[1]).lower() in common_words():
            yield at, at + 2, ""


def hyphen_edits(text: str) -> Iterator[Edit]:
    """Replace U+FFFE, which the PDFium library writes for a hyphen at a line's end.

    In a compound such as Rolls-Royce it becomes a real hyphen. Elsewhere it becomes a
    soft hyphen, which a later step removes.
    """
    for match in re.finditer("\ufffe", text):
        start, end = match.span()
        before, after = text[start - 1 : start], text[end : end + 1]
        compound = after.isupper() or SECOND_PART.match(text, end)
        yield start, end, "-" if before.islower() and compound else "\xad"
