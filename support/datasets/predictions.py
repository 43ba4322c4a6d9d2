"""A system's predictions file, read and checked against the gold tokens."""

import argparse
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from os.path import commonprefix
from pathlib import Path

from data import Sentence, Span
from support.datasets.splits import layout_of, load_test
from support.readers.formats import read_labelled
from support.readers.tags import Record
from support.system.command import Parser, add_layout_flags, column_pair

Spans = list[list[Span]]


def letters(token: str) -> str:
    return "".join(token.split())


def align(gold: Sequence[Sentence], found: Sequence[Record], path: Path) -> Spans:
    """The predictions in the gold file's sentences and tokens, matched by character.

    A system may split the text in its own way. Its mention that begins or ends inside
    a gold token, or crosses sentences, gets a span that nothing equals.
    """
    places = [(s, i) for s, one in enumerate(gold) for i in range(len(one.tokens))]
    ours = [letters(token) for sentence in gold for token in sentence.tokens]
    starts = [0, *accumulate(map(len, ours))]
    theirs = "".join(letters(token) for tokens, _ in found for token in tokens)
    if (text := "".join(ours)) != theirs:
        at = len(commonprefix([text, theirs]))
        k = min(bisect_right(starts, at), len(places)) - 1
        (s, i), got = places[k], theirs[starts[k] : at + 20]
        raise ValueError(
            f"{path}, sentence {s + 1} ({' '.join(gold[s].tokens[:6])} ...), token "
            f"{i + 1}: found {repr(got) if got else 'the end of the file'} where the "
            f"gold file has {text[starts[k] : at + 20]!r}"
        )
    aligned: Spans = [[] for _ in gold]
    edges = [0]
    for tokens, spans in found:
        edges = list(accumulate((len(letters(t)) for t in tokens), initial=edges[-1]))
        for start, end in ((edges[a], edges[b + 1]) for a, b in spans):
            a, b = bisect_right(starts, start) - 1, bisect_left(starts, end) - 1
            (s, first), (other, last) = places[a], places[b]
            fits = (starts[a], starts[b + 1], s) == (start, end, other)
            aligned[s].append((first, last) if fits else (-1, start))
    return aligned


def parse_flags(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = Parser(
        description="Score any system's mentions by exact match, without types."
    )
    add = parser.add_argument
    add("gold", help="a labelled file, or a corpus name or folder for its test set")
    add("predicted", type=Path, help="the same text with the system's labels")
    add(
        "--against",
        type=Path,
        metavar="FILE",
        help="a second system, for a paired test",
    )
    add("--json", action="store_true", help="print one JSON object, with fractions")
    add(
        "--predicted-columns",
        type=column_pair,
        metavar="TOKEN,TAG",
        help="in place of --columns for the predictions, as for `token gold predicted`",
    )
    add_layout_flags(parser)
    return parser.parse_args(argv)


def read_systems(flags: argparse.Namespace) -> tuple[list[Sentence], list[Spans]]:
    """The gold sentences, and the spans of the one or two systems."""
    layout = layout_of(flags)
    gold, systems = load_test(flags.gold, **layout), []
    layout["columns"] = flags.predicted_columns or flags.columns
    for path in filter(None, (flags.predicted, flags.against)):
        found = read_labelled(path, **layout, predicted=True)
        systems.append(align(gold, found, path))
    return gold, systems
