"""What the three commands share: logging, exit statuses, and the flags for reading."""

import argparse
import ctypes
import io
import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from support import VERSION, UserError

NO_TORCH = "training, and models that numpy cannot run, need torch: pip install torch"
NO_MEMORY = (
    "allocate memory|out of memory|not enough memory|size.*overflow|ALLOC_FAILED"
)


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or bool(re.search(NO_MEMORY, str(error)))


class Once(argparse.Action):
    """The default action for our flags: it refuses a second, different value.

    Otherwise `--target a --target b` would silently ignore a. Numbers and choices may
    be repeated, and the last one wins.
    """

    def __call__(self, parser: Any, flags: Any, value: Any, name: Any = None) -> None:
        again = getattr(flags, self.dest, self.default) not in (self.default, value)
        if name and again and self.type not in (int, float) and not self.choices:
            parser.error(f"{name} takes one value, and was given twice")
        setattr(flags, self.dest, value)


class Parser(argparse.ArgumentParser):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.register("action", None, Once)
        self.add_argument("--version", action="version", version=f"bdrybot {VERSION}")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see --help)\n")


def keep_freed_memory() -> None:
    """Stop glibc from handing each freed tensor back to the system.

    Otherwise every step loses time in asking for the same memory again. This affects
    the whole process, so only our commands call it. For the same effect in your own
    program, set these environment variables:
    MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=1073741824 MALLOC_ARENA_MAX=1.
    """
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        trim_threshold, mmap_max, arena_max = -1, -4, -8
        libc.mallopt(trim_threshold, 1 << 30)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(arena_max, 1)


@contextmanager
def showing_progress(always: bool = False) -> Iterator[None]:
    """Print our log on standard error, unless the program has set up logging."""
    log = logging.getLogger("bdrybot")
    handler, level = logging.StreamHandler(), log.level
    if always or not log.hasHandlers():
        log.addHandler(handler)
        log.setLevel(logging.INFO if always else level or logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def command(interrupted: str = "interrupted", smaller: str = "input") -> Iterator[None]:
    """Wrap a command's main: show the log, and print expected errors as one line.

    Those are a user's mistakes and the system's errors, such as a full disk.
    `interrupted` is the message for Ctrl-C, and `smaller` says what to shrink if memory
    runs out.
    """
    keep_freed_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            encoding="utf-8", errors="backslashreplace", newline="\n"
        )
    try:
        with showing_progress(always=True):
            yield
        sys.stdout.flush()
    except BrokenPipeError:  # as with `| head`; Python would complain again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        print(f"\n{interrupted}", file=sys.stderr)
        sys.exit(130)
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        print(f"error: {NO_TORCH}", file=sys.stderr)
        sys.exit(1)
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        print(f"error: out of memory; try a smaller {smaller}", file=sys.stderr)
        sys.exit(1)


def column_pair(text: str) -> tuple[int, int]:
    token, tag = map(int, text.split(","))
    return token, tag


def comma_list(text: str) -> tuple[str, ...]:
    return tuple(text.split(","))


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading files").add_argument
    add("--encoding", help="the input files' encoding, if not UTF-8 or UTF-16")
    add(
        "--read-as",
        metavar="FORMAT",
        help="the files' format: text, json, table, unquoted-table or, for labelled "
        "files, brackets, columns, joined, ontonotes (default: detected)",
    )
    add(
        "--text-column",
        metavar="NAME",
        help="the table column or JSON field that holds the text (default: detected)",
    )
    add(
        "--columns",
        type=column_pair,
        metavar="TOKEN,TAG",
        help="the numbers of the token's column and the tag's, counted from 1 "
        "(default: detected)",
    )
    add(
        "--tag-names",
        type=comma_list,
        metavar="O,B-PER,...",
        help="what the integer tags 0, 1, ... stand for",
    )
    add(
        "--skip-types",
        type=comma_list,
        metavar="DATE,MONEY,...",
        help="leave out the mentions of these types",
    )
