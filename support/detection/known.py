"""Known names: a list from the user (--known) that helps the model find mentions.

A match raises a span's probability, but does not always make it a mention. So with
"York" on the list, the model's "New York" is still one mention.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike

from data import TYPOGRAPHY, Floats, Found, Span
from support import UserError
from support.text.tokeniser import gaps, read

ODDS = 20  # the odds p / (1 - p) of a span are multiplied by this if it is a known name
# Tokens are cut into parts, and names are matched part by part. So the name "Chile" is
# found in "Chile-based", and "Inc" in "Inc.". "C#" stays one part.
PART = re.compile(r"[^-‐‑/&_@#]+(?=\.$)|[^-‐‑/&_@#]+(?:#$)?|.")
ENDINGS = (".", "'s", "’s", "'S", "’S")  # see with_endings
LONGEST_NAME = 1000  # characters; memory grows with the square of a name's length
TOO_LONG = f"a known name may have at most {LONGEST_NAME:,} characters"
Place = tuple[int, int]  # a token's position, and a character's position in that token


def parts(tokens: Iterable[str]) -> list[tuple[str, Place, Place]]:
    """Cut the tokens into parts, and give each part's text, start and end.

    A part's text begins with a space, so that parts can be joined into a key. A full
    stop gets no space, so ["Inc."] and ["Inc", "."] give the same key.
    """
    return [
        (" " * (match[0] != ".") + match[0], (i, match.start()), (i, match.end()))
        for i, token in enumerate(tokens)
        for match in PART.finditer(token.translate(TYPOGRAPHY))
    ]


class KnownNames:
    """An index of names. The time to search a text hardly grows with their number."""

    def __init__(self, names: Iterable[str]) -> None:
        if isinstance(names, str | PathLike):
            raise TypeError("known takes a list of names, not a single str or a path")
        # Maps every prefix of a name to whether it is a whole name. For example, the
        # name "New York" adds {" New": False, " New York": True}.
        self.whole: dict[str, bool] = {}
        # Each punctuation mark inside a name, joined with the parts on either side.
        self.stops: set[str] = set()
        for name in names:
            if not isinstance(name, str):
                raise TypeError(f"a known name is a str, not {name!r}")
            if len(name) > LONGEST_NAME:
                raise UserError(
                    f"{TOO_LONG}, but one that begins {name[:40]!r} has more"
                )
            key = ""
            row = [p for p, *_ in parts(t for w in read(name) for t in w.tokens)]
            for i, part in enumerate(row):
                key += part
                self.whole.setdefault(key, False)
                if not part[-1].isalnum() and 0 < i < len(row) - 1:
                    self.stops.add("".join(row[i - 1 : i + 2]))
            if key:
                self.whole[key] = True

    def __contains__(self, tokens: Sequence[str]) -> bool:
        return self.whole.get("".join(part for part, *_ in parts(tokens)), False)

    def matches(self, tokens: Sequence[str]) -> Iterator[tuple[Place, Place]]:
        """Yield the start and end of each known name, even if it is inside a token."""
        row = parts(tokens)
        after_gap = {(n, 0) for n in gaps(tokens)}
        for i, (_, start, _) in enumerate(row):
            key = ""
            for k in range(i, len(row)):
                key += row[k][0]
                whole = self.whole.get(key)
                if whole is None or (k > i and row[k][1] in after_gap):
                    break
                if whole:
                    yield start, row[k][2]

    def spans(self, tokens: Sequence[str]) -> list[Span]:
        """The spans of the known names that consist of whole tokens, longest first."""
        matches = self.matches(tokens)
        spans = [(i, j) for (i, a), (j, b) in matches if (a, b) == (0, len(tokens[j]))]
        return sorted(spans, key=lambda span: span[0] - span[1])

    def spans_break(self, before: list[str], after: list[str]) -> bool:
        """Whether a known name may run across the break between two sentences.

        For example, the name "Panic! At the Disco" looks like a sentence that ends in
        "Panic!", followed by one that begins with "At".
        """
        around = parts(before[-2:])[-2:] + parts(after[:1])[:1]
        return "".join(part for part, *_ in around) in self.stops


def with_names(
    found: list[Found], chance: Floats, known: list[Span], words: list[str]
) -> list[Found]:
    """Revise a sentence's mentions, `found`, given the spans of its known names.

    `chance[first, last]` is the model's probability of a span.
    """
    for first, last in known:
        found = with_known(found, first, last, float(chance[first, last]))
    return with_endings(found, known, words)


def with_known(found: list[Found], first: int, last: int, p: float) -> list[Found]:
    """Revise the mentions for one known name, to which the model gives probability p.

    The name becomes a mention if its probability is over 0.5 once its odds are
    multiplied by ODDS. It also does if one mention begins at its first word and one
    ends at its last, as in "[Bank] of [England]". It then replaces the mentions inside
    it.
    """
    inside = [m for m in found if m[0] <= last and first <= m[1]]
    if inside and (inside[0][0] < first or last < inside[-1][1]):
        return found  # a mention reaches beyond the name, and is kept
    score = ODDS * p / (ODDS * p + 1 - p)
    if inside and (inside[0][0], inside[-1][1]) == (first, last):
        score = max(score, min(m[2] for m in inside))
    elif score <= 0.5:
        return found
    return sorted([*(m for m in found if m not in inside), (first, last, score)])


def with_endings(
    found: list[Found], known: list[Span], words: list[str]
) -> list[Found]:
    """Add or drop a mention's final "." or "'s", if that makes it a known name.

    For example, if "Macy's" is known, "[Macy] 's" becomes "[Macy 's]".
    """
    firsts = {mention[0] for mention in found}
    result = []
    for i, j, p in found:
        ends = [k for k in (j + 1, j - 1) if (i, k) in known and k not in firsts - {i}]
        ends = [k for k in ends if words[max(j, k)] in ENDINGS and (i, j) not in known]
        result.append((i, ends[0] if ends else j, p))
    return result
