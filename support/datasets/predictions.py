"""A system's predictions file, read and checked against the gold tokens."""

import argparse
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from data import Sentence, Span, read_corpus
from support.datasets.splits import load_test
from support.system.command import Parser, add_layout_flags, column_pair, layout_of

Spans = list[list[Span]]


def check_alignment(
    gold: Sequence[Sentence], found: Sequence[Sentence], path: Path
) -> None:
    for number, (ours, theirs) in enumerate(zip(gold, found, strict=False), 1):
        for i, pair in enumerate(zip_longest(ours.tokens, theirs.tokens)):
            if pair[0] != pair[1] and str(pair[0]).replace(" ", "\xa0") != pair[1]:
                want, got = (repr(t) if t else "the sentence's end" for t in pair)
                start = " ".join(ours.tokens[:6])
                raise ValueError(
                    f"{path}, sentence {number} ({start} ...), token {i + 1}: "
                    f"found {got} where the gold file has {want}"
                )
    if len(gold) != len(found):
        raise ValueError(
            f"{path} has {len(found)} sentences and the gold file {len(gold)}; "
            f"they agree up to sentence {min(len(gold), len(found))}"
        )


def parse_flags(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = Parser(
        description="Score any system's mentions by exact match, without types."
    )
    add = parser.add_argument
    add("gold", help="a labelled file, or a corpus name or folder for its test set")
    add("predicted", type=Path, help="the same tokens with the system's labels")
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
        found = read_corpus(path, **layout)
        check_alignment(gold, found, path)
        systems.append([sentence.spans for sentence in found])
    return gold, systems
