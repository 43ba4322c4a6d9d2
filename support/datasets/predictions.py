"""Reads a system's predictions for metrics.py, and lines them up with the gold labels.

The system may have split the text into other tokens and sentences than the gold file
has. So we compare spans by their positions among the letters and digits of the whole
text. Here a "sign" is any other visible character, such as punctuation or an emoji.
"""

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
# Where a span lies: the start and stop of its letters in the whole text, and its number
# of leading and of trailing signs.
Place = tuple[int, int, int, int]
ESCAPE = re.compile(r"&(amp;)?#?\w+;")
# These only change how an emoji is drawn, though Unicode classes them with the accents.
SELECTOR = re.compile("[\ufe00-\ufe0f\u20e3]")


class Gold(NamedTuple):
    sentences: list[Sentence]
    nested: set[Place]  # gold spans inside other spans, dropped from `sentences`


@cache
def plain(character: str) -> str:
    """A character in the form in which we compare texts.

    A letter or digit is decomposed (NFKD), any sign becomes ".", and a space or an
    invisible character becomes "".
    """
    kind = unicodedata.category(character)[0]
    if kind in "CZ" or SELECTOR.match(character):
        return ""
    letter = kind in "LMN" and character != "ʼ"
    return unicodedata.normalize("NFKD", character) if letter else "."


def locate(records: list[Sentence]) -> tuple[str, list[int], list[dict[Span, Place]]]:
    """Find the Place of every span, which does not depend on how the text is split.

    There are three results: all the text's letters and digits as one string, the number
    of them before each token, and for each sentence a dict from its spans to their
    places.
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
    """The predicted spans, as spans of the gold file's sentences.

    A wrong prediction may not fit the gold's tokens, so it becomes a dummy span (-1,
    k), which matches nothing. A prediction that matches a nested gold span is dropped,
    and counts as neither right nor wrong.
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
    """The predicted spans, except those that match a nested gold span.

    Unlike in `align`, the predictions must have the same tokens as the gold.
    """
    rows = locate(found)[2]
    return [[span for span in row if row[span] not in gold.nested] for row in rows]


def gold_of(files: Files) -> Gold:
    """The gold sentences, with the places of the nested spans that reading dropped."""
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
        # The gold file may have the same markup as plain text, so try leaving it in.
        with suppress(UserError):
            if path.is_file():
                found = read_labelled(path, reading._replace(markup=False)).sentences
                return align(gold, found, path)
        raise


def parse_flags(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = Parser(
        description="Score any system's mentions by exact match, ignoring their types."
    )
    add = parser.add_argument
    add("gold", help="a labelled file, or a built-in corpus or folder with a test set")
    add("predicted", type=Path, help="the same text with the system's labels")
    add(
        "--against",
        type=Path,
        metavar="FILE",
        help="a second system's labels, to test whether the gap in F1 is significant",
    )
    add(
        "--json",
        action="store_true",
        help="print one JSON object, with scores from 0 to 1",
    )
    add(
        "--predicted-columns",
        type=column_pair,
        metavar="TOKEN,TAG",
        help="like --columns, but only for the predictions: 1,3 if their lines are "
        "`token gold predicted`",
    )
    add(
        "--predicted-as",
        metavar="FORMAT",
        help="like --read-as, but only for the predictions",
    )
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
