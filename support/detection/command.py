"""The command line of detect.py."""

import argparse
import json
import logging
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from metrics import Score, count
from support.datasets.splits import layout_of, load_test
from support.detection.detecting import CHUNK, FLOOR, Detecting, annotate, probability
from support.detection.documents import (
    WRITERS,
    Document,
    conll_sentence,
    read_documents,
)
from support.detection.errors import list_errors
from support.system.command import Parser, add_layout_flags, command

log = logging.getLogger("bdrybot")


def make_parser() -> Parser:
    parser = Parser(description="Find the mentions of named entities in text.")
    add, task = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("files", nargs="*", help="text, JSON or CSV (default: standard input)")
    task("--text", help="one document, given here")
    task(
        "--score",
        metavar="CORPUS",
        help="print P/R/F1 on a test set or a labelled file",
    )
    task("--serve", action="store_true", help="serve a page and POST /detect")
    add(
        "--model",
        metavar="DIR",
        help="a folder from train.py (default: bundled)",
    )
    add("--lines", action="store_true", help="each line is a document")
    add("--format", choices=list(WRITERS), help="of the output (default: json)")
    add("--threshold", type=float, default=0.0, help="drop less probable mentions")
    add(
        "--candidates",
        nargs="?",
        const=str(FLOOR),
        metavar="FLOOR",
        help=f"add every span at least this probable [{FLOOR}]",
    )
    add(
        "--errors",
        action="store_true",
        help="with --score: list the mistakes, by kind",
    )
    add(
        "--svg",
        type=Path,
        metavar="FILE",
        help="with --text: draw the pointer's heat map",
    )
    add("--host", default="127.0.0.1", help="with --serve (default: this machine only)")
    add("--port", type=int, default=8000, help="with --serve; 0 picks a free one")
    add("--device", default="cpu", help="cpu or cuda")
    add_layout_flags(parser)
    return parser


def detect_stream(detector: Detecting, flags: argparse.Namespace) -> None:
    pending: list[Document] = []
    size = 0

    def flush() -> None:
        nonlocal pending, size
        documents, pending, size = pending, [], 0
        for document in annotate(detector, documents, flags.candidates):
            print(WRITERS[flags.format or "json"](document))
        sys.stdout.flush()

    if flags.text is not None:
        pending = [
            {"text": t}
            for t in (flags.text.split("\n") if flags.lines else [flags.text])
        ]
        return flush()
    if not flags.files and sys.stdin.isatty():
        log.info("reading standard input; end with Ctrl-D, or see --help")
    try:
        for name in flags.files or ["-"]:
            for document in read_documents(name, flags.lines, flags.encoding, flush):
                pending.append(document)
                size += 20 + sum(len(str(value)) for value in document.values())
                if size >= CHUNK:
                    flush()
    except ValueError:
        flush()  # what came before a bad line is not lost
        raise
    flush()


def score_corpus(detector: Detecting, flags: argparse.Namespace) -> None:
    gold = load_test(flags.score, **layout_of(flags))
    tokens = [sentence.tokens for sentence in gold]
    found = detector.detect_tokens(tokens)
    if flags.format == "conll":
        print(*map(conll_sentence, tokens, found), sep="\n")
    if flags.errors:
        print(*list_errors(gold, found), sep="\n")
    score = Score.of(count(gold, found))
    text, values = str(score), score.as_dict()
    if flags.candidates is not None:
        wide = Score.of(
            count(gold, detector.candidate_tokens(tokens, flags.candidates))
        )
        each = wide.found / max(wide.gold, 1)
        values |= {"candidate_recall": wide.recall, "candidates_per_mention": each}
        text += (
            f"\ncandidates: recall {100 * wide.recall:.2f}, {each:.2f} per gold mention"
        )
    if flags.format == "conll":
        log.info("%s", text)
    else:
        print(json.dumps(values) if flags.format == "json" else text)


def run_command(load: Callable[..., Detecting], argv: Sequence[str] | None) -> None:
    parser = make_parser()
    flags = parser.parse_intermixed_args(argv)
    if flags.candidates is not None:
        try:
            flags.candidates = probability("floor", float(flags.candidates))
        except ValueError as error:
            if not Path(flags.candidates).exists():
                parser.error(f"--candidates: {error}")
            flags.files, flags.candidates = [flags.candidates, *flags.files], FLOOR
        if flags.serve or flags.format not in (None, "json"):
            parser.error("--candidates needs --format json, and no --serve")
    if flags.files and (flags.text is not None or flags.score or flags.serve):
        parser.error("files cannot go with --text, --score or --serve")
    if flags.svg and not (flags.text or "").strip():
        parser.error("--svg draws the first sentence of --text")
    if flags.errors and not flags.score:
        parser.error("--errors goes with --score")
    with command():
        detector = load(flags.model, flags.threshold, flags.device)
        if flags.serve:
            from support.detection.server import (
                serve,  # http.server would slow every other start
            )

            serve(detector, flags.host, flags.port)
        elif flags.score:
            score_corpus(detector, flags)
        else:
            if flags.svg:
                flags.svg.expanduser().write_text(
                    detector.heat_map(flags.text).svg(), "utf-8"
                )
            detect_stream(detector, flags)
