"""A system's predictions file, read and checked against the gold tokens."""

import argparse
import html
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import accumulate, pairwise
from os.path import commonprefix
from pathlib import Path
from typing import NamedTuple

from data import Sentence, Span
from support import UserError
from support.datasets.splits import Files, read_test, reading_options
from support.readers.formats import read_labelled
from support.readers.records import Reading
from support.system.command import Parser, add_reading_flags, column_pair

Spans = list[list[Span]]
Place = tuple[int, int, int, int]
ESCAPE = re.compile(r"&(amp;)?#?\w+;")
SELECTOR = re.compile("[\ufe00-\ufe0f\u20e3]")  # invisible, though they count as marks


class Gold(NamedTuple):
    sentences: list[Sentence]
    nested: set[Place]  # the spans inside others, which the sentences lack


@cache
def plain(character: str) -> str:
    """A letter decomposed, a full stop for any sign, and nothing if invisible."""
    kind = unicodedata.category(character)[0]
    if kind in "CZ" or SELECTOR.match(character):
        return ""
    letter = kind in "LMN" and character != "ʼ"
    return unicodedata.normalize("NFKD", character) if letter else "."


def locate(records: list[Sentence]) -> tuple[str, list[int], list[dict[Span, Place]]]:
    """The letters and digits, how many precede each token, and each span's place.

    A place is the span's range of letters and its number of signs at either end. So
    it is the same however the text was split, and whatever signs lie elsewhere.
    """
    tokens = ["".join(token.split()) for record in records for token in record.tokens]
    text = ESCAPE.sub(
        lambda m: html.unescape(html.unescape(m[0])).ljust(len(m[0])), "".join(tokens)
    )
    edges = accumulate(map(len, tokens), initial=0)
    tokens = ["".join(map(plain, text[a:b])) for a, b in pairwise(edges)]
    starts = [0, *accumulate(len(token) - token.count(".") for token in tokens)]

    def place(first: int, stop: int) -> Place:
        part = "".join(tokens[first:stop])
        before, after = len(part.lstrip(".")), len(part.rstrip("."))
        return starts[first], starts[stop], len(part) - before, len(part) - after

    firsts = accumulate((len(record.tokens) for record in records), initial=0)
    places = [
        {(a, b): place(at + a, at + b + 1) for a, b in record.spans}
        for at, record in zip(firsts, records, strict=False)
    ]
    return "".join(tokens).replace(".", ""), starts, places


def align(gold: Gold, found: list[Sentence], name: Path | str) -> Spans:
    """The predictions in the gold file's sentences. A wrong one's span is negative.

    One at the place of a `nested` span, which the gold has dropped, is dropped too.
    """
    text = gold.sentences
    ours, starts, right = locate(text)
    theirs, _, predicted = locate(found)
    tokens = [(s, i) for s, one in enumerate(text) for i in range(len(one.tokens))]

    def token_at(letter: int) -> int:
        return min(bisect_right(starts, letter), len(tokens)) - 1

    if ours != theirs:
        at = len(commonprefix([ours, theirs]))
        k = token_at(at)
        s, i = tokens[k]
        got = theirs[starts[k] : at + 20]
        raise UserError(
            f"{name}, sentence {s + 1} ({' '.join(text[s].tokens[:6])} ...), token "
            f"{i + 1}: found {repr(got) if got else 'the end of the file'} where the "
            f"gold file has {ours[starts[k] : at + 20]!r}"
        )
    known = {p: (s, span) for s, row in enumerate(right) for span, p in row.items()}
    aligned: Spans = [[] for _ in text]
    for k, place in enumerate({p: 0 for row in predicted for p in row.values()}):
        s, span = known.get(place, (tokens[token_at(place[0])][0], (-1, k)))
        if place not in gold.nested:
            aligned[s].append(span)
    return aligned


def without_nested(gold: Gold, found: list[Sentence]) -> Spans:
    """The spans that count, for predictions on the gold's own tokens."""
    rows = locate(found)[2]
    return [[span for span in row if row[span] not in gold.nested] for row in rows]


def gold_of(files: Files) -> Gold:
    sentences = files.sentences
    nested: set[Place] = set()
    if files.had_nested_spans and all(map(Path.is_file, files.paths)):
        reading = files.reading._replace(use="nested")
        contents = (read_labelled(path, reading) for path in files.paths)
        whole = [sentence for content in contents for sentence in content.sentences]
        nested = {place for row in locate(whole)[2] for place in row.values()}
        nested -= {place for row in locate(sentences)[2] for place in row.values()}
    return Gold(sentences, nested)


def read_predictions(gold: Gold, path: Path, reading: Reading) -> Spans:
    found = read_labelled(path, reading).sentences
    try:
        return align(gold, found, path)
    except UserError:
        with suppress(UserError):  # the gold may hold the same markup, and not say so
            if path.is_file():
                found = read_labelled(path, reading._replace(markup=False)).sentences
                return align(gold, found, path)
        raise


def parse_flags(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = Parser(description="Score any system's mentions by exact match, untyped.")
    add = parser.add_argument
    add("gold", help="a labelled file, or a corpus name or folder for its test set")
    add("predicted", type=Path, help="the same text with the system's labels")
    add("--against", type=Path, metavar="FILE", help="a second system, to test the gap")
    add("--json", action="store_true", help="print one JSON object, with fractions")
    add(
        "--predicted-columns",
        type=column_pair,
        metavar="TOKEN,TAG",
        help="in place of --columns for the predictions, as for `token gold predicted`",
    )
    add("--predicted-as", metavar="FORM", help="in place of --read-as for them")
    add_reading_flags(parser)
    return parser.parse_args(argv)


def read_systems(flags: argparse.Namespace) -> tuple[list[Sentence], list[Spans]]:
    """The gold sentences, and the spans of the one or two systems."""
    options = reading_options(vars(flags))
    gold = gold_of(read_test(flags.gold, **options))
    options["columns"] = flags.predicted_columns or flags.columns
    options["read_as"] = flags.predicted_as or flags.read_as
    reading = Reading("predictions", **options)
    paths = filter(None, (flags.predicted, flags.against))
    return gold.sentences, [read_predictions(gold, path, reading) for path in paths]
