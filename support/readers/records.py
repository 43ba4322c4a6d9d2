"""The last steps of every reader: check the sentences and turn tags into spans.

A record is one item of a file, such as a JSON object or a sentence of a CoNLL file.
Spans are called flat if none of them overlaps another, as the model requires.
"""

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

LONGEST_SENTENCE = 2000  # tokens; the pointer's work is quadratic in the length
LONG = 100  # tokens; a longer record may be a whole document, and is split
NUMERIC = ("DATE", "TIME", "PERCENT", "MONEY", "QUANTITY", "ORDINAL", "CARDINAL")
Tagged = list[tuple[int, str, str]]  # a sentence: (line number, token, tag) triples
TOO_LONG = (
    f"a sentence of more than {LONGEST_SENTENCE:,} tokens starts here; are the "
    "sentence breaks (in a column file, blank lines) missing?"
)


class Reading(NamedTuple):
    """How to read a file: its purpose, the user's flags, and the format that we found.

    `use` is "labels" for labelled sentences, "nested" for the same with their nested
    spans kept, "predictions" for a system's output, and "target" for text to adapt to.
    Detection uses "documents", or "lines" if each line is a document.
    """

    use: str
    encoding: str | None = None
    columns: tuple[int, int] | None = None
    tag_names: Sequence[str] | None = None
    read_as: str | None = None
    text_column: str | None = None
    skip_types: Sequence[str] | None = None
    split_long: bool = True  # split records of more than LONG tokens into sentences
    strict: bool = True  # refuse input that can be parsed but is surely a mistake
    markup: bool = True  # obey the "markup" field in a file of predictions
    marked_up: bool = False  # the user has said what markup the text has
    # formats.find_form fills in the remaining fields.
    form: str = "text"  # the format of the file or, for a table, of the texts in it
    separator: str = ""  # between fields; for JSON, "\n" if each line is a record
    table: Table | None = None

    @property
    def flat(self) -> bool:
        """Whether a span that lies inside another should be dropped."""
        return self.use not in ("nested", "predictions")


class RawText(NamedTuple):
    """A record that came as untokenised text, and the tokens that we split it into."""

    number: int  # the record's line number
    text: str
    markup: str | None
    sentences: list[tokeniser.Offsets]
    cutting: list[str]  # mentions that start or end inside one of our tokens


class Notes(Counter[str]):
    """Counts what a reader repaired or dropped. Each key is a message for the user.

    A count of 0 marks a choice that the reader made, such as which columns to read.
    `raw` collects the texts that we had to tokenise.
    """

    def __init__(self) -> None:
        super().__init__()
        self.raw: list[RawText] = []
        # If a JSON span's type looks like a tag (B-PER), its role (B) is counted here.
        self.roles: Counter[str] = Counter()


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
    """Split a record before each token position in `breaks`, but never in a mention."""
    inside = {i for first, last in spans for i in range(first + 1, last + 1)}
    edges = sorted({0, *breaks, len(tokens)} - inside)
    spans = sorted(spans)
    records = []
    for begin, stop in pairwise(edges):
        own = spans[bisect_left(spans, (begin,)) : bisect_left(spans, (stop,))]
        records.append((tokens[begin:stop], [(a - begin, b - begin) for a, b in own]))
    return records


def in_sentences(tokens: list[str], spans: list[Span]) -> list[Record]:
    """Split a record of more than LONG tokens where the tokeniser ends sentences."""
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
    """Sort the spans, dropping duplicates and any span that lies inside another.

    The model cannot learn nested mentions. Spans that overlap only in part, such as (0,
    2) and (1, 3), are an error.
    """
    kept: list[Span] = []
    around: list[Span] = []
    for span in sorted(spans, key=lambda span: (span[0], -span[1])):
        while around and around[-1][1] < span[0]:
            around.pop()
        if not around:
            kept.append(span)
        elif span[1] > kept[-1][1]:
            raise BadLine(number, "two spans cross: they overlap only in part")
        else:
            kind = "duplicate" if span == around[-1] else "nested"
            notes[f"{kind} spans dropped"] += 1
        around.append(span)
    return kept


def finish(at: int, tokens: list[str], spans: list[Span], notes: Notes) -> list[Record]:
    """Check the length of the sentence at line `at`, and drop its blank tokens.

    Returns a list with that one sentence, or an empty list if no token is left.
    """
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
    """Turn all of a file's tagged sentences into tokens and spans."""
    lines = defaultdict(list)
    for sentence in sentences:
        for number, _, tag in sentence:
            lines[tag].append(number)
    spelled = standard_tags(lines, reading.tag_names)
    words = [token for sentence in sentences for _, token, _ in sentence]
    code = re.match(r"[a-z]{2,3}(-[a-z-]+)?:(?=.)", words[0]) if words[1:] else None
    prefix = code[0] if code and all(w.startswith(code[0]) for w in words) else ""
    if prefix:  # WikiANN writes its tokens as en:Ada, en:wrote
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
    # In the IOB1 scheme most mentions begin with I, so that is no fault. Report such
    # mentions only if most of the file's mentions begin with B or S.
    if 0 < opened[False] < opened[True]:
        notes["mentions opened by an inside tag"] += opened[False]
    return records
