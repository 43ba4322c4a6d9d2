"""Where every reader ends: tags or spans become checked, flat sentences."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from data import Span
from support.readers.lines import BadLine
from support.readers.tables import Table
from support.readers.tags import Record, parse_tag, standard_tags, tags_to_spans

LONGEST_SENTENCE = 2000  # tokens; the pointer's work grows with its square
Notes = Counter[str]  # what was repaired or dropped, and how often
Tagged = list[tuple[int, str, str]]  # a sentence: each token's line, text and tag
TOO_LONG = (
    f"a sentence of more than {LONGEST_SENTENCE:,} tokens starts here; are the "
    "sentence breaks (in a column file, blank lines) missing?"
)


class Reading(NamedTuple):
    """Why a file is read, what the user says of it, and what find_form decided."""

    use: str  # labels, nested (labels), predictions, target, documents or lines
    encoding: str | None = None
    columns: tuple[int, int] | None = None
    tag_names: Sequence[str] | None = None
    read_as: str | None = None
    text_column: str | None = None
    form: str = "text"  # of the file or, in a table, of its texts
    separator: str = ""  # of fields; in JSON, a line end if each line is a record
    table: Table | None = None

    @property
    def flat(self) -> bool:
        return self.use not in ("nested", "predictions")


def flatten(number: int, spans: Iterable[Span], notes: Notes) -> list[Span]:
    """The model is flat: of nested spans it keeps the outer. Crossing is an error."""
    kept: list[Span] = []
    around: list[Span] = []
    for span in sorted(spans, key=lambda span: (span[0], -span[1])):
        while around and around[-1][1] < span[0]:
            around.pop()
        if not around:
            kept.append(span)
        elif span[1] > kept[-1][1]:
            raise BadLine(number, "two spans cross, and neither holds the other")
        else:
            kind = "duplicate" if span == around[-1] else "nested"
            notes[f"{kind} spans dropped"] += 1
        around.append(span)
    return kept


def finish(at: int, tokens: list[str], spans: list[Span], notes: Notes) -> list[Record]:
    """The sentence without its blank tokens, or nothing if that leaves none."""
    if len(tokens) > LONGEST_SENTENCE:
        raise BadLine(at, TOO_LONG)
    if not all(visible := [bool(token.strip()) for token in tokens]):
        notes["blank tokens dropped"] += visible.count(False)
        before = [0, *accumulate(visible)]
        moved = [(before[first], before[last + 1] - 1) for first, last in spans]
        spans = [(first, last) for first, last in moved if first <= last]
        if len(spans) < len(moved):
            notes["mentions of only blank tokens dropped"] += len(moved) - len(spans)
        tokens = [token for token in tokens if token.strip()]
    if not tokens:
        notes["empty sentences dropped"] += 1
    return [(tokens, spans)] if tokens else []


def from_tags(sentences: list[Tagged], reading: Reading, notes: Notes) -> list[Record]:
    lines = defaultdict(list)
    for sentence in sentences:
        for number, _, tag in sentence:
            lines[tag].append(number)
    spelled = standard_tags(lines, reading.tag_names)
    words = [token for sentence in sentences for _, token, _ in sentence]
    code = re.match(r"[a-z]{2,3}(-[a-z-]+)?:(?=.)", words[0]) if words[1:] else None
    prefix = code[0] if code and all(w.startswith(code[0]) for w in words) else ""
    if prefix:  # WikiANN's
        notes[f"the language code {prefix} taken off every token"] = 0
    records = []
    opened: Counter[bool] = Counter()
    for sentence in sentences:
        tags = [spelled[tag] for _, _, tag in sentence]
        spans = tags_to_spans(tags)
        opened.update(parse_tag(tags[first])[0] in "BS" for first, _ in spans)
        tokens = [token.removeprefix(prefix) for _, token, _ in sentence]
        records += finish(sentence[0][0] if sentence else 0, tokens, spans, notes)
    if 0 < opened[False] < opened[True]:  # in IOB1 it is the rule, not a repair
        notes["mentions opened by an inside tag"] += opened[False]
    return records
