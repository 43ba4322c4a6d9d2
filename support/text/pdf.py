"""Mends the words that copying from a PDF breaks.

Each fault looks like something that people also type, so each rule asks for evidence.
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
# ´ is also typed for an apostrophe, as in O´Brien, it´s and d´accord.
ACUTE = re.compile(r"(?<=(?i:[b-df-hj-np-tv-xz]))(?<!\b(?i:[cdjlmnst]))´[aeiouı]")
LAST_LATIN = "\u017f"  # beyond it are letters such as ẗ, which no one means
LINE_END = re.compile(r"- (?<=[a-z]- )([a-z]{2,20})\b")
FIRST_PART = re.compile(r"\b[A-Za-z]{2,20}$")


def accent_edits(text: str) -> Iterator[Edit]:
    """An accent inside a word goes on the next letter, or else on the one before."""
    done = 0
    for match in ACCENT.finditer(text):
        at = match.start()
        acute = match[0] == "´"
        if acute and not ACUTE.match(text, at):
            continue
        for beside in (at + 1, at - 1):
            letter = text[beside].replace("ı", "i")  # TeX takes the dot off first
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
    """ "Man- chester" is one word. "pre- and" and "Chelsea- what" would make none."""
    for match in LINE_END.finditer(text):
        at = match.start()
        first = FIRST_PART.search(text, max(at - 20, 0), at)
        if first and (first[0] + match[1]).lower() in common_words():
            yield at, at + 2, ""


def hyphen_edits(text: str) -> Iterator[Edit]:
    """U+FFFE is PDFium's soft hyphen, or a compound's own at the end of a line."""
    for match in re.finditer("\ufffe", text):
        start, end = match.span()
        before, after = text[start - 1 : start], text[end : end + 1]
        compound = after.isupper() or SECOND_PART.match(text, end)
        yield start, end, "-" if before.islower() and compound else "\xad"
