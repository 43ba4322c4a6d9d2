"""Names that the user already has. They help the model, and do not overrule it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike

from data import TYPOGRAPHY, Floats, Found, Span
from support import UserError
from support.text.tokeniser import gaps, read

ODDS = 20  # how many times likelier a span is for being a known name
# Names are matched on these parts of tokens, so "Chile-based" holds "Chile", and
# "Inc." holds "Inc". "C#" is one part.
PART = re.compile(r"[^-‐‑/&_@#]+(?=\.$)|[^-‐‑/&_@#]+(?:#$)?|.")
ENDINGS = (".", "'s", "’s", "'S", "’S")  # a known name decides whether they belong
LONGEST_NAME = 1000  # characters; memory grows with the square of a name's length
TOO_LONG = f"a known name may have {LONGEST_NAME:,} characters; give one a line"
Place = tuple[int, int]  # a token, and a character in it


def parts(tokens: Iterable[str]) -> list[tuple[str, Place, Place]]:
    """Each with the space before it. A stop has none, however it was split."""
    return [
        (" " * (match[0] != ".") + match[0], (i, match.start()), (i, match.end()))
        for i, token in enumerate(tokens)
        for match in PART.finditer(token.translate(TYPOGRAPHY))
    ]


class KnownNames:
    """A look-up for each word of the text, however many names there are."""

    def __init__(self, names: Iterable[str]) -> None:
        if isinstance(names, str | PathLike):
            raise TypeError("known takes the names themselves, as a list of str")
        self.whole: dict[str, bool] = {}  # each name's beginnings, and which are names
        self.stops: set[str] = set()  # each sign inside a name, with its two neighbours
        for name in names:
            if not isinstance(name, str):
                raise TypeError(f"a known name is a str, not {name!r}")
            if len(name) > LONGEST_NAME:
                raise UserError(f"{TOO_LONG}, unlike {name[:40]!r}")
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
        """Where each known name begins and ends, also inside tokens."""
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
        """Those made of whole tokens, the longest first."""
        matches = self.matches(tokens)
        spans = [(i, j) for (i, a), (j, b) in matches if (a, b) == (0, len(tokens[j]))]
        return sorted(spans, key=lambda span: span[0] - span[1])

    def goes_on(self, before: list[str], after: list[str]) -> bool:
        """Whether one sentence ends, and the next begins, as the inside of a name."""
        around = parts(before[-2:])[-2:] + parts(after[:1])[:1]
        return "".join(part for part, *_ in around) in self.stops


def with_names(
    found: list[Found], chance: Floats, known: list[Span], words: list[str]
) -> list[Found]:
    for first, last in known:
        found = with_known(found, first, last, float(chance[first, last]))
    return with_endings(found, known, words)


def with_known(found: list[Found], first: int, last: int, p: float) -> list[Found]:
    """A known name of probability p replaces the mentions inside it, or is left out.

    It needs better than even odds, or mentions at both of its ends, which it joins.
    """
    inside = [m for m in found if m[0] <= last and first <= m[1]]
    if inside and (inside[0][0] < first or last < inside[-1][1]):
        return found  # it is a part of a longer name
    score = ODDS * p / (ODDS * p + 1 - p)
    if inside and (inside[0][0], inside[-1][1]) == (first, last):
        score = max(score, min(m[2] for m in inside))
    elif score <= 0.5:
        return found
    return sorted([*(m for m in found if m not in inside), (first, last, score)])


def with_endings(
    found: list[Found], known: list[Span], words: list[str]
) -> list[Found]:
    """A known name takes the place of a mention that differs by a final stop or 's."""
    firsts = {mention[0] for mention in found}
    result = []
    for i, j, p in found:
        ends = [k for k in (j + 1, j - 1) if (i, k) in known and k not in firsts - {i}]
        ends = [k for k in ends if words[max(j, k)] in ENDINGS and (i, j) not in known]
        result.append((i, ends[0] if ends else j, p))
    return result
