"""Reads the documents for detect.py, and writes them as JSON, brackets or CoNLL."""

import argparse
import io
import json
import logging
import re
import select
import sys
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from support import UserError
from support.detection.detecting import CHUNK, Detecting, annotate, text_of
from support.detection.known import LONGEST_NAME, TOO_LONG
from support.readers.formats import find_form, read_texts
from support.readers.lines import BadLine, Stream, naming, own_name, read_lines
from support.readers.read_inline import LINK
from support.readers.read_json import JSON, has_null_text, markup_in, records
from support.readers.records import Reading
from support.readers.tags import spans_to_tags
from support.text.tokeniser import Offsets, read

log = logging.getLogger("bdrybot")

MARKUPS = {"html": "html", "htm": "html", "md": "markdown", "markdown": "markdown"}
# A document has a "text", which may be None, and any other fields of its input record.
Document = dict[str, Any]
Idle = Callable[[], None]
Handle = Callable[[list[Document], str | None], None]  # takes documents and markup
LARGEST_DOCUMENT = 10_000_000  # characters; a long novel has three million
TOO_LARGE = f"a document may have at most {LARGEST_DOCUMENT:,} characters; see --lines"
# Matches what separates the cells of a table, but not the comma in "Acme, Inc.".
CELLS = re.compile(r"\t|[;|](?! )|,(?! |\d{3}\b)|\D,\d")
# JSON allows these characters in a string, but some programs take them as line breaks.
LINE_BREAKS = re.compile("[\x85\u2028\u2029]")


class StandardInput(io.RawIOBase):
    """Standard input, which calls `idle` whenever it has to wait for more data.

    The caller can then write its results so far. A program that sends one line and
    waits for the answer would otherwise wait for ever.
    """

    def __init__(self, idle: Idle) -> None:
        self.idle = idle

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if sys.platform == "win32" or not select.select([sys.stdin], [], [], 0.02)[0]:
            self.idle()
        count: int = sys.stdin.buffer.raw.readinto(buffer)  # type: ignore[union-attr]
        return count


def limited(lines: Stream) -> Stream:
    """Yield the lines, but raise once their total size is too large for a document."""
    size = 0
    for number, line in lines:
        if (size := size + len(line)) > LARGEST_DOCUMENT:
            raise BadLine(number, TOO_LARGE)
        yield number, line


def read_documents(
    name: str, by_line: bool, encoding: str | None, idle: Idle, **given: Any
) -> Iterator[Document]:
    """Yield the documents of the file `name`, where "-" means standard input.

    In JSON or a table, each record is a document. Plain text is a single document or,
    with `by_line`, one document per line.
    """
    path = Path(name).expanduser()
    reading = Reading("lines" if by_line else "documents", encoding, **given)
    source = io.BufferedReader(StandardInput(idle)) if name == "-" else path
    with naming("standard input" if name == "-" else name):
        lines, reading = find_form(read_lines(source, encoding, ""), path, reading)
        found: Iterable[tuple[int, Document]]
        if reading.separator:
            found = (r for line in lines for r in records([line], reading.text_column))
        elif reading.form == "json":
            found = read_texts(limited(lines), reading)
        elif reading.table or by_line:
            found = read_texts(lines, reading)
        else:
            found = [(1, {"text": "".join(line for _, line in limited(lines))})]
        for number, record in found:
            if not isinstance(record.get("text"), str) and not has_null_text(record):
                cause = f'expected a string "text" among {list(record)[:20]}'
                raise BadLine(number, f"{cause}; see --text-column")
            if len(text_of(record)) > LARGEST_DOCUMENT:
                raise BadLine(number, TOO_LARGE)
            yield record


def read_known(path: Path, encoding: str | None) -> list[str]:
    """Read the file of --known, which has one name per line.

    A table or JSON is refused, since its rows would be taken for names. A comma that is
    followed by a space, as in "Acme, Inc.", does not make a line a table's row.
    """
    with naming(path):
        lines = read_lines(path.expanduser(), encoding)
        names = {number: line.strip() for number, line in lines if line.strip()}
        if not any(name.strip('"') for name in names.values()):
            raise BadLine(1, "the file holds no names; --known takes one per line")
        for number, name in names.items():
            if len(name) > LONGEST_NAME:
                raise BadLine(number, f"{TOO_LONG}; give one name per line")
        rows = [number for number, name in names.items() if CELLS.search(name)]
        if 2 * len(rows) > len(names) or JSON.match("".join([*names.values()][:9])):
            kind = "this is a table or JSON, but --known takes one name per line"
            raise BadLine([*rows, 1][0], f"{kind}; save the names in their own file")
    # A spreadsheet puts quotes around a name that has a comma, so add it unquoted too.
    quoted = [name[1:-1] for name in names.values() if name[0] == name[-1] == '"']
    return [*names.values(), *(name.replace('""', '"') for name in quoted)]


def as_json(document: Document) -> str:
    line = json.dumps(document, ensure_ascii=False)
    return LINE_BREAKS.sub(lambda match: f"\\u{ord(match[0]):04x}", line)


def as_brackets(document: Document) -> str:
    """The text with its mentions marked, as in "[Ada] lived in [London]."

    Training reads this format, so the user can correct the output and train on it.
    """
    text = text_of(document)
    parts = []
    position = 0

    def escaped(start: int, end: int | None) -> str:
        return re.sub(r"([\[\]\\])", r"\\\1", text[start:end])

    for mention in document["mentions"]:
        start, end = mention["start"], mention["end"]
        # Keep each mention on one line.
        name = re.sub(r"(?<!\s)\s*[\r\n]\s*", " ", escaped(start, end))
        parts += [escaped(position, start), "[", name, "]"]
        position = end
        if LINK.match(text, end, end + 40):  # [f](x) would be read as a Markdown link
            parts.append(" ")
    return "".join([*parts, escaped(position, None)]).removesuffix("\n")


def conll_sentence(tokens: list[str], spans: list[tuple[int, int]]) -> str:
    tags = spans_to_tags(len(tokens), spans)
    rows = zip((token.replace(" ", "\xa0") for token in tokens), tags, strict=True)
    return "".join(f"{token} {tag}\n" for token, tag in rows)


def as_conll(document: Document, markup: str | None = None) -> str:
    blocks = []
    ends = {mention["start"]: mention["end"] for mention in document["mentions"]}
    tokens: list[str] = []
    offsets: Offsets = []
    for words in read(text_of(document), markup):
        tokens += words.tokens
        offsets += words.offsets
        stops = [end for _, end in offsets]  # a known name may end inside a token
        firsts = [(i, a) for i, (a, _) in enumerate(offsets) if a in ends]
        spans = [(i, bisect_left(stops, ends[a])) for i, a in firsts]
        # If a known name runs on into the next sentence, the two are written as one.
        if not spans or spans[-1][1] < len(tokens):
            blocks.append(conll_sentence(tokens, spans))
            tokens, offsets = [], []
    return "\n".join(blocks)


def markup_of(name: str, chosen: str | None) -> str | None:
    """The markup that --markup has `chosen`, or else that of the file name's suffix."""
    suffix = re.search(r"\.(\w+?)(\.(gz|bz2|xz|zip))?$", own_name(Path(name)).lower())
    return MARKUPS.get(chosen or (suffix[1] if suffix else ""))


def read_all(flags: argparse.Namespace, handle: Handle) -> bool:
    """Read the command's documents, and pass them to `handle` a chunk at a time.

    Return False if a file could not be read. The other files are still read.
    """
    if flags.text is not None:
        texts = flags.text.split("\n") if flags.lines else [flags.text]
        handle([{"text": text} for text in texts], markup_of("", flags.markup))
        return True
    if not flags.files and sys.stdin.isatty():
        keys = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
        log.info("reading standard input; end with %s, or see --help", keys)
    pending: list[Document] = []
    size = 0
    markup = None  # the pending documents all have this markup

    def flush() -> None:
        nonlocal pending, size
        documents, pending = pending, []
        size = 0
        handle(documents, markup)

    all_read = True
    for name in flags.files or ["-"]:
        by_name = markup_of(name, flags.markup)
        how = {key: vars(flags)[key] for key in ("encoding", "read_as", "text_column")}
        how["marked_up"] = bool(flags.markup)
        if markup_of(name, None) and not (flags.read_as or flags.text_column):
            # A web page or a Markdown file is text, even if it quotes some JSON.
            how["read_as"] = "text"
        try:
            for found in read_documents(name, flags.lines, idle=flush, **how):
                own = by_name if flags.markup else markup_in(found) or by_name
                if own != markup:
                    flush()
                    markup = own
                pending.append(found if name == "-" else {"file": name} | found)
                size += 20 + sum(len(str(value)) for value in found.values())
                if size >= CHUNK:
                    flush()
        except UserError as error:
            flush()  # keep the documents that came before the bad line
            all_read = False
            log.error("error: %s", error)
    flush()
    return all_read


def detect_stream(detector: Detecting, flags: argparse.Namespace) -> bool:
    """Print each document with its mentions. Return False if a file was unreadable."""

    def write(documents: list[Document], markup: str | None) -> None:
        for document in annotate(detector, documents, flags.candidates, markup):
            if flags.format == "conll":
                print(as_conll(document, markup))
            elif flags.format == "brackets":
                print(as_brackets(document))
            else:
                print(as_json(document))
        sys.stdout.flush()

    return read_all(flags, write)
