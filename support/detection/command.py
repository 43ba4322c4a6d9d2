"""The command line of detect.py."""

import argparse
import logging
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from support.detection.detecting import (
    CHUNK,
    FLOOR,
    Detecting,
    annotate,
    given,
    probability,
)
from support.detection.documents import (
    Document,
    as_brackets,
    as_conll,
    as_json,
    read_documents,
    read_known,
)
from support.detection.mentions import sentence_of
from support.system.command import Parser, add_reading_flags, command

log = logging.getLogger("bdrybot")

FORMATS = ("json", "brackets", "conll")
MARKUPS = {"html": "html", "htm": "html", "md": "markdown", "markdown": "markdown"}


def make_parser() -> Parser:
    parser = Parser(description="Find the mentions of named entities in text.")
    add, task = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("files", nargs="*", help="text, JSON or CSV (default: standard input)")
    task("--text", help="one document, given here")
    task("--score", metavar="CORPUS", help="print P/R/F1 on a test set or a file")
    task("--serve", action="store_true", help="serve a page and POST /detect")
    add("--model", metavar="DIR", help="a folder from train.py (default: bundled)")
    add("--lines", action="store_true", help="each line is a document")
    add("--markup", choices=["html", "markdown", "none"], help="(default: by suffix)")
    add("--known", type=Path, metavar="FILE", help="names that you have, one a line")
    add("--format", choices=FORMATS, help="of the output (default: json)")
    add("--threshold", type=float, default=0.0, help="drop less probable mentions")
    add(
        "--candidates",
        nargs="?",
        const=str(FLOOR),
        metavar="FLOOR",
        help=f"add every span at least this probable [{FLOOR}]",
    )
    add("--errors", action="store_true", help="with --score: list the mistakes")
    add("--svg", type=Path, metavar="FILE", help="with --text: draw the heat map")
    add("--host", default="127.0.0.1", help="with --serve (default: this machine only)")
    add("--port", type=int, default=8000, help="with --serve; 0 picks a free one")
    add("--device", default="cpu", help="cpu or cuda")
    add_reading_flags(parser)
    return parser


def markup_of(name: str, chosen: str | None) -> str | None:
    suffix = re.search(r"\.(\w+?)(\.(gz|bz2|xz|zip))?$", name.lower())
    return MARKUPS.get(chosen or (suffix[1] if suffix else ""))


def detect_stream(detector: Detecting, flags: argparse.Namespace) -> None:
    pending: list[Document] = []
    size, markup = 0, markup_of("", flags.markup)

    def flush() -> None:
        nonlocal pending, size
        documents, pending, size = pending, [], 0
        for document in annotate(detector, documents, flags.candidates, markup):
            writers = {"brackets": as_brackets, "conll": lambda d: as_conll(d, markup)}
            print(writers.get(flags.format, as_json)(document))
        sys.stdout.flush()

    if flags.text is not None:
        texts = flags.text.split("\n") if flags.lines else [flags.text]
        pending = [{"text": text} for text in texts]
        return flush()
    if not flags.files and sys.stdin.isatty():
        keys = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
        log.info("reading standard input; end with %s, or see --help", keys)
    how = {"read_as": flags.read_as, "text_column": flags.text_column}
    failed, several = 0, len(flags.files) > 1
    for name in flags.files or ["-"]:
        if markup != markup_of(name, flags.markup):
            flush()
            markup = markup_of(name, flags.markup)
        try:
            for found in read_documents(
                name, flags.lines, flags.encoding, flush, **how
            ):
                pending.append({"file": name} | found if several else found)
                size += 20 + sum(len(str(value)) for value in found.values())
                if size >= CHUNK:
                    flush()
        except ValueError as error:
            flush()  # what came before a bad line is not lost
            failed += 1
            log.error("error: %s", error)
    flush()
    if failed:
        sys.exit(1)


def draw(detector: Detecting, flags: argparse.Namespace) -> None:
    if markup := markup_of("", flags.markup):
        heat_map = detector.heat_map_tokens(sentence_of(flags.text, markup).tokens)
    else:
        heat_map = detector.heat_map(flags.text)
    flags.svg.expanduser().write_text(heat_map.svg(), "utf-8")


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
    if flags.markup and (flags.score or flags.serve):
        parser.error("--markup cannot go with --score or --serve")
    with command():
        known = flags.known and read_known(flags.known, flags.encoding)
        detector = load(
            flags.model, flags.threshold, flags.device, **given(known=known)
        )
        if flags.serve:  # imported here, since they would slow every other start
            from support.detection.server import serve

            serve(detector, flags.host, flags.port)
        elif flags.score:
            from support.detection.scoring import score_corpus

            score_corpus(detector, flags)
        else:
            if flags.svg:
                draw(detector, flags)
            detect_stream(detector, flags)
