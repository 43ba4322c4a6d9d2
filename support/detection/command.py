"""The command line of detect.py."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from support.detection.detecting import FLOOR, Detecting, probability
from support.detection.documents import detect_stream, markup_of, read_known
from support.detection.heat_map import sentence_of
from support.system.command import Parser, add_reading_flags, command


def make_parser() -> Parser:
    parser = Parser(description="Find the mentions of named entities in text.")
    add = parser.add_argument
    task = parser.add_mutually_exclusive_group().add_argument
    add("files", nargs="*", help="text, JSON or CSV files (default: standard input)")
    task("--text", help="find the mentions in this text")
    task(
        "--score",
        metavar="CORPUS",
        help="print precision, recall and F1 on a built-in corpus or a labelled file",
    )
    task("--serve", action="store_true", help="serve a demo page and a JSON API")
    add(
        "--model",
        metavar="DIR",
        help="the folder that train.py wrote (default: the bundled model)",
    )
    add("--lines", action="store_true", help="treat each line as a separate document")
    add(
        "--markup",
        choices=["html", "markdown", "none"],
        help="the text's markup, which is skipped (default: from the file's suffix)",
    )
    add(
        "--known",
        type=Path,
        action="append",
        metavar="FILE",
        help="a file of names that you already know, one per line, which the model "
        "then finds more readily; repeat the flag for more files",
    )
    add(
        "--format",
        choices=["json", "brackets", "conll"],
        help="the output's format (default: json, or a summary with --score)",
    )
    add(
        "--threshold",
        type=float,
        default=0.0,
        help="leave out mentions with a lower probability than this (default: 0)",
    )
    add(
        "--candidates",
        nargs="?",
        const=str(FLOOR),
        metavar="FLOOR",
        help="also list every span whose probability is at least FLOOR, for an "
        f"entity linker to choose from (FLOOR defaults to {FLOOR})",
    )
    add(
        "--to-label",
        type=int,
        metavar="N",
        help="print the N sentences on which the model is least confident, with its "
        "mentions in brackets, for you to correct and fine-tune on",
    )
    add("--errors", action="store_true", help="with --score: list the mistakes")
    add(
        "--svg",
        type=Path,
        metavar="FILE",
        help="with --text: draw the pointer's probabilities for the first sentence",
    )
    add(
        "--host",
        default="127.0.0.1",
        help="with --serve: the address to listen on (default: this machine only)",
    )
    add(
        "--port",
        type=int,
        default=8000,
        help="with --serve: the port to listen on; 0 picks a free one (default: 8000)",
    )
    add("--device", default="cpu", help="cpu or cuda")
    add_reading_flags(parser)
    return parser


def draw(detector: Detecting, flags: argparse.Namespace) -> None:
    words = sentence_of(flags.text, markup_of("", flags.markup), detector.known_names)
    heat_map = detector.heat_map_tokens(words.tokens)
    flags.svg.expanduser().write_text(heat_map.svg(), "utf-8")


def parse_flags(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = make_parser()
    flags = parser.parse_intermixed_args(argv)
    if flags.candidates is not None:
        try:
            flags.candidates = probability("floor", float(flags.candidates))
        except ValueError as error:
            if not Path(flags.candidates).exists():
                parser.error(f"--candidates: {error}")
            # In `--candidates notes.txt`, the value is an input file and not a floor.
            flags.files.insert(0, flags.candidates)
            flags.candidates = FLOOR
        if flags.serve or flags.format not in (None, "json"):
            parser.error("--candidates needs --format json, and cannot go with --serve")
    if flags.files and (flags.text is not None or flags.score or flags.serve):
        parser.error("input files cannot go with --text, --score or --serve")
    if flags.svg and not (flags.text or "").strip():
        parser.error("--svg needs --text, whose first sentence it draws")
    if flags.svg and flags.svg.suffix.lower() != ".svg":
        parser.error("--svg needs a file name that ends in .svg")
    if flags.errors and not flags.score:
        parser.error("--errors needs --score")
    if flags.markup and (flags.score or flags.serve):
        parser.error("--markup cannot go with --score or --serve")
    if flags.to_label is not None:
        if flags.to_label < 1:
            parser.error("--to-label takes a number of sentences, 1 or more")
        other_output = flags.format not in (None, "brackets") or flags.svg
        if other_output or flags.candidates is not None or flags.score or flags.serve:
            parser.error(
                "--to-label writes brackets, so it cannot go with another --format, "
                "or with --svg, --candidates, --score or --serve"
            )
    return flags


def run_command(load: Callable[..., Detecting], argv: Sequence[str] | None) -> None:
    flags = parse_flags(argv)
    all_read = True
    with command():
        lists = [read_known(path, flags.encoding) for path in flags.known or ()]
        known = [name for names in lists for name in names] if lists else None
        detector = load(flags.model, flags.threshold, flags.device, known=known)
        # Each task's module is imported only when needed, so the command starts faster.
        if flags.serve:
            from support.detection.server import serve

            serve(detector, flags.host, flags.port)
        elif flags.score:
            from support.detection.scoring import score_corpus

            score_corpus(detector, flags)
        elif flags.to_label:
            from support.detection.choosing import write_to_label

            all_read = write_to_label(detector, flags)
        else:
            if flags.svg:
                draw(detector, flags)
            all_read = detect_stream(detector, flags)
    if not all_read:
        sys.exit(1)
