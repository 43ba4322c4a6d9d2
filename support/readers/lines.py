"""A file as numbered lines of text, and what its reader has to say about them."""

import bz2
import gzip
import io
import logging
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any, TextIO

log = logging.getLogger("bdrybot")

LONGEST_LINE = 50_000_000  # characters; a whole JSON export may be one line
MOST_BLANK_LINES = 100_000  # in a row
UNDECODED = re.compile("[\udc80-\udcff\0]")
BINARY = (b"PAR1\x15", b"ARROW1\0", b"x\x9c", b"\xd0\xcf\x11\xe0", b"%PDF-")
NOT_TEXT = "Office, PDF, Parquet, Arrow and DocBin files are not read; save it as text"
DAMAGE = OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile
Stream = Iterator[tuple[int, str]]
Lines = list[tuple[int, str]]
NOTES: ContextVar[dict[str, Counter[Path]] | None] = ContextVar("notes", default=None)


class BadLine(ValueError):
    """A fault at one line. Whoever opened the file adds its name."""

    def __init__(self, number: int, cause: str) -> None:
        super().__init__(number, cause)

    def __str__(self) -> str:
        return "line {}: {}".format(*self.args)


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    try:
        yield
    except BadLine as error:
        raise ValueError(f"{path}, {error}") from error


def note(path: Path, what: str, count: int) -> None:
    """Report a repair with its count, or with 0 a choice that the reader made."""
    with reporting_once() as notes:
        notes.setdefault(what, Counter())[path] += count


@contextmanager
def reporting_once() -> Iterator[dict[str, Counter[Path]]]:
    """Gather notes to the outermost block's end: OntoNotes is thousands of files."""
    if (notes := NOTES.get()) is not None:
        yield notes
        return
    notes = {}
    token = NOTES.set(notes)
    try:
        yield notes
    finally:
        NOTES.reset(token)
    for what, counts in notes.items():
        where = f"{len(counts)} files" if len(counts) > 1 else next(iter(counts))
        if total := sum(counts.values()):
            log.warning("%s: %s: %d", where, what, total)
        else:
            log.info("%s: %s", where, what)


def unpack(file: "io.BufferedReader[Any]", stack: ExitStack, member: str | None) -> Any:
    """Compression is recognised by a file's first bytes, whatever its name."""
    start = file.peek(10)[:10]
    if start.startswith(b"PK\x03\x04"):
        archive = stack.enter_context(zipfile.ZipFile(file))
        names = [n for n in archive.namelist() if not re.search(r"/$|(^|/)(\.|__)", n)]
        if "[Content_Types].xml" in names:
            raise BadLine(1, NOT_TEXT)
        if member not in names and len(names) != 1:
            raise BadLine(1, f"the archive holds {len(names)} files; unpack one")
        name = member if member in names else names[0]
        return stack.enter_context(archive.open(name))
    if start.startswith(BINARY):
        raise BadLine(1, NOT_TEXT)
    if start.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file)
    if start.startswith(b"\xfd7zXZ"):
        return lzma.LZMAFile(file)
    return bz2.BZ2File(file) if re.match(rb"BZh\d(1AY|\x17rE)", start) else file


def decode(file: Any, encoding: str | None, newline: str | None) -> TextIO:
    marked = file.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff")
    encoding = "utf-16" if marked and not encoding else encoding or "utf-8"
    try:
        return io.TextIOWrapper(file, encoding, "surrogateescape", newline)
    except LookupError as error:
        raise ValueError(f"--encoding {encoding}: no such text encoding") from error


def read_lines(
    source: Path | IO[bytes],
    encoding: str | None = None,
    newline: str | None = None,
    member: str | None = None,
    strict: bool = True,
) -> Stream:
    """Stream lines with their ends. U+0085, U+2028 and their like do not end one.

    Unless `strict`, bytes that are not text come through, for UNDECODED to find.
    """
    number = filled = 0
    with ExitStack() as stack:
        try:
            file: Any = source
            if isinstance(source, Path):
                file = unpack(stack.enter_context(source.open("rb")), stack, member)
            text = stack.enter_context(decode(file, encoding, newline))
            while line := text.readline(LONGEST_LINE + 1):
                number += 1
                if len(line) > LONGEST_LINE:
                    raise BadLine(number, f"longer than {LONGEST_LINE:,} characters")
                filled = filled if line.isspace() else number
                if number - filled > MOST_BLANK_LINES:
                    cause = f"more than {MOST_BLANK_LINES:,} blank lines begin here"
                    raise BadLine(filled + 1, cause)
                if strict and (bad := UNDECODED.search(line)):
                    cause = f"byte 0x{ord(bad[0]) & 0xFF:02X} is not {text.encoding}"
                    advice = "name its encoding. From Windows, try --encoding cp1252"
                    if "\0" in line:
                        advice = "remove it or, for UTF-16, pass --encoding utf-16-le"
                    raise BadLine(number, f"{cause} text; {advice}")
                yield number, line.removeprefix("\ufeff") if number == 1 else line
        except UnicodeError as error:
            raise BadLine(number + 1, f"{error}; check --encoding") from error
        except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
            raise ValueError(f"{source}: {error.strerror}") from error
        except DAMAGE as error:
            raise BadLine(number + 1, f"damaged or cut off ({error})") from error
