"""Opens a file, compressed or not, as numbered lines, and reports problems in it."""

import bz2
import gzip
import io
import json
import logging
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path, PurePosixPath
from typing import IO, Any, TextIO

from support import UserError

log = logging.getLogger("bdrybot")

LONGEST_LINE = 50_000_000  # characters; a whole JSON export may be one line
MOST_BLANK_LINES = 100_000  # in a row
# A NUL, or the character that Python's "surrogateescape" puts for an undecodable byte.
UNDECODED = re.compile("[\udc80-\udcff\0]")
COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
BINARY = ".doc .docx .xls .xlsx .odt .ods .pdf .parquet .arrow .spacy".split()
NOT_TEXT = "Office, PDF, Parquet, Arrow and DocBin files are not read; save it as text"
TAR = re.compile(r"(?i)\.(tar(\.(gz|bz2|xz))?|tgz|tbz2?|txz)$")
DAMAGE = OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile
Stream = Iterator[tuple[int, str]]
Lines = list[tuple[int, str]]
NOTES: ContextVar[dict[str, Counter[Path]] | None] = ContextVar("notes", default=None)


class BadLine(UserError):
    """An error at one line of a file. `naming` adds the file's name to the message."""

    def __init__(self, number: int, cause: str) -> None:
        super().__init__(number, cause)

    def __str__(self) -> str:
        return "line {}: {}".format(*self.args)


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Turn a BadLine raised in this block into an error that also names the file."""
    try:
        yield
    except BadLine as error:
        raise UserError(f"{path}, {error}") from error


def note(path: Path, what: str, count: int) -> None:
    """Log that a repair was made `count` times in the file.

    A count of 0 logs a choice that the reader made, as information and not a warning.
    """
    with reporting_once() as notes:
        notes.setdefault(what, Counter())[path] += count


@contextmanager
def reporting_once() -> Iterator[dict[str, Counter[Path]]]:
    """Collect notes, and log each kind once when the outermost such block ends.

    Otherwise a corpus of thousands of files, like OntoNotes, would flood the log.
    """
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


def members(archive: zipfile.ZipFile) -> list[str]:
    """The names of a zip's files, without hidden ones such as those that macOS adds."""
    return [
        name
        for name in archive.namelist()
        if not name.endswith("/")
        and not any(part.startswith((".", "__")) for part in PurePosixPath(name).parts)
    ]


def own_name(path: Path) -> str:
    """The file name whose suffix tells the format.

    For a zip of one file, this is the inner file's name, provided that it has a suffix.
    Errors in a zip are ignored here, because `unpack` reports them.
    """
    if path.suffix.lower() == ".zip":
        with (
            suppress(UnicodeError, *DAMAGE),
            zipfile.ZipFile(path.expanduser()) as archive,
        ):
            names = [PurePosixPath(name) for name in members(archive)]
            if len(names) == 1 and names[0].suffix:
                return names[0].name
    return path.name


def unpack(path: Path, stack: ExitStack, member: str | None) -> Any:
    """Open the file as bytes, decompressing it if its suffix calls for that.

    `member` names the file to read if a zip holds several.
    """
    suffix = path.suffix.lower()
    name = own_name(path)
    if Path(name).suffix.lower() in BINARY:
        raise BadLine(1, NOT_TEXT)
    if TAR.search(name):
        raise BadLine(1, "a tar archive is not read; unpack it first, with tar -xf")
    if suffix != ".zip":
        return stack.enter_context(COMPRESSED.get(suffix, open)(path, "rb"))
    try:
        archive = stack.enter_context(zipfile.ZipFile(path))
        names = members(archive)
        if member not in names and len(names) != 1:
            raise BadLine(1, f"the archive holds {len(names)} files; unpack one")
        member = member if member in names else names[0]
        return stack.enter_context(archive.open(member))
    except UnicodeError as error:
        raise BadLine(1, "a name in the zip is not UTF-8; unpack it first") from error
    except RuntimeError as error:
        cause = "the zip needs a password or an unsupported method such as Deflate64"
        raise BadLine(1, f"{cause}; unpack it first") from error


def decode(file: Any, encoding: str | None, newline: str | None) -> TextIO:
    encoding = encoding or json.detect_encoding(file.peek(4)[:4])
    try:
        return io.TextIOWrapper(file, encoding, "surrogateescape", newline)
    except LookupError as error:
        raise UserError(f"--encoding {encoding}: no such text encoding") from error


def why_not_text(line: str, bad: str, encoding: str) -> str:
    cause = f"byte 0x{ord(bad) & 0xFF:02X} is not {encoding.removesuffix('-sig')} text"
    if "\0" in line:
        return (
            f"{cause}. {NOT_TEXT}. If the file is compressed, name it .gz, .bz2, .xz "
            "or .zip. For UTF-16, pass --encoding utf-16-le"
        )
    return f"{cause}; give the file's encoding. For Windows, try --encoding cp1252"


def read_lines(
    source: Path | IO[bytes],
    encoding: str | None = None,
    newline: str | None = None,
    member: str | None = None,
    strict: bool = True,
) -> Stream:
    """Yield each line's number, counted from 1, and its text with the line ending.

    Unicode separators such as U+0085 and U+2028 do not end a line. Bytes that cannot be
    decoded are an error if `strict`. Otherwise they are passed on, and the caller can
    find them with UNDECODED.
    """
    number = filled = 0
    with ExitStack() as stack:
        try:
            file: Any = source
            if isinstance(source, Path):
                file = unpack(source, stack, member)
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
                    raise BadLine(number, why_not_text(line, bad[0], text.encoding))
                yield number, line.removeprefix("\ufeff") if number == 1 else line
        except UnicodeError as error:
            raise BadLine(number + 1, f"{error}; check --encoding") from error
        except IsADirectoryError as error:
            advice = f"name the files in it, as in {Path(str(source), '*.txt')}"
            raise UserError(f"{source} is a folder; {advice}") from error
        except (FileNotFoundError, PermissionError) as error:
            raise UserError(f"{source}: {error.strerror}") from error
        except DAMAGE as error:
            raise BadLine(number + 1, f"damaged or cut off ({error})") from error
