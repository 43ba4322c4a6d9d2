"""Where every reader ends: tags or spans become checked, flat sentences."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from data import Span, parse_tag, tags_to_spans
from support.readers.lines import BadLine
from support.readers.tables import Table
from support.readers.tags import Record, standard_tags
from support.text import tokeniser

LONGEST_SENTENCE = 2000  # tokens; the pointer's work grows with its square
LONG = 100  # tokens; a longer record may be a whole document, and is split
NUMERIC = ("DATE", "TIME", "PERCENT", "MONEY", "QUANTITY", "ORDINAL", "CARDINAL")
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
    skip_types: Sequence[str] | None = None
    split_long: bool = True  # records of more than LONG tokens, into sentences
    strict: bool = True  # refuse labels that are plainly not what was meant
    markup: bool = True  # honour the "markup" of a system's records
    marked_up: bool = False  # the user has said what markup the text has
    form: str = "text"  # of the file or, in a table, of its texts
    separator: str = ""  # of fields; in JSON, a line end if each line is a record
    table: Table | None = None

    @property
    def flat(self) -> bool:
        return self.use not in ("nested", "predictions")


class RawText(NamedTuple):
    """A record that had no tokens, and where the ones that we gave it stand."""

    number: int  # its line
    text: str
    markup: str | None
    sentences: list[tokeniser.Offsets]
    cutting: list[str]  # the spans that begin or end inside one of detection's tokens


class Notes(Counter[str]):
    """What was repaired or dropped, and how often; and the texts that we split."""

    def __init__(self) -> None:
        super().__init__()
        self.raw: list[RawText] = []
        self.roles: Counter[str] = Counter()  # of the spans' types, read as tags


def is_skipped(kind: str, reading: Reading, notes: Notes) -> bool:
    """Whether the mentions of this type are left out."""
    if (skipped := reading.skip_types) is None:
        if kind.upper() in NUMERIC and reading.flat:
            flag = f"--skip-types {','.join(NUMERIC)}"
            notes[f"dates and amounts that count as names ({flag} drops them)"] += 1
        return False
    names = skipped.split(",") if isinstance(skipped, str) else skipped
    if found := any(kind.upper() == name.strip().upper() != "" for name in names):
        notes["mentions of the skipped types dropped"] += 1
    return found


def at_breaks(tokens: list[str], spans: list[Span], breaks: list[int]) -> list[Record]:
    """Cut before each of these tokens, unless that would cut a mention."""
    inside = {i for first, last in spans for i in range(first + 1, last + 1)}
    edges = sorted({0, *breaks, len(tokens)} - inside)
    spans = sorted(spans)
    records = []
    for begin, stop in pairwise(edges):
        own = spans[bisect_left(spans, (begin,)) : bisect_left(spans, (stop,))]
        records.append((tokens[begin:stop], [(a - begin, b - begin) for a, b in own]))
    return records


def in_sentences(tokens: list[str], spans: list[Span]) -> list[Record]:
    """A long record, split where the same words as raw text would be."""
    if len(tokens) <= LONG:
        return [(tokens, spans)]
    opens = {sentence[0][0] for sentence in tokeniser.sentences(" ".join(tokens))}
    starts = accumulate((len(token) + 1 for token in tokens), initial=0)
    return at_breaks(tokens, spans, [i for i, at in enumerate(starts) if at in opens])


def check_length(number: int, tokens: list[str], spans: list[Span]) -> None:
    if len(tokens) > LONGEST_SENTENCE and any(
        len(part) > LONGEST_SENTENCE for part, _ in in_sentences(tokens, spans)
    ):
        raise BadLine(number, TOO_LONG)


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
    check_length(at, tokens, spans)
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
        spans = [
            span
            for span in spans
            if not is_skipped(parse_tag(tags[span[0]])[1], reading, notes)
        ]
        tokens = [token.removeprefix(prefix) for _, token, _ in sentence]
        records += finish(sentence[0][0] if sentence else 0, tokens, spans, notes)
    if 0 < opened[False] < opened[True]:  # in IOB1 it is the rule, not a repair
        notes["mentions opened by an inside tag"] += opened[False]
    return records
