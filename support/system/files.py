"""Safe use of files: atomic writes, checksums, and a lock against a second writer."""

import json
import os
import sys
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from support import UserError

PARTIAL = ".part"


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """Write to a temporary file, and rename it to `path` if the block succeeds.

    A crash therefore never leaves a half-written file at `path`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except (OSError, RuntimeError) as error:  # torch.save wraps a failed write
        cause = error if isinstance(error, OSError) else error.__context__
        if not isinstance(cause, OSError):
            raise
        raise OSError(f"cannot write {path}: {cause.strerror or cause}") from error
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    with atomic(path) as file:
        file.write(json.dumps(value, indent=1).encode() + b"\n")


def open_archive(path: Path) -> zipfile.ZipFile:
    """Open a file from torch.save, which is a zip archive.

    torch can be told to write 0 for every checksum. If it did, we turn the checks off,
    since they would all fail.
    """
    archive = zipfile.ZipFile(path)
    if not any(member.CRC for member in archive.infolist()):
        for member in archive.infolist():
            member.CRC = None  # type: ignore[assignment]
    return archive


def try_lock(descriptor: int) -> bool:
    """Lock the open file without waiting. False means that another process holds it."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Any other error means that the file system has no locks, so we go without.
        return not isinstance(error, BlockingIOError | PermissionError)
    return True


@contextmanager
def locked(folder: Path, wait: bool = False) -> Iterator[None]:
    """Lock the folder against other writers. If it is in use, fail, or else `wait`.

    The operating system releases the lock when the process ends, even if it is killed.
    """
    folder.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":  # Windows can lock a file, but not a folder
        held = os.open(folder / ".lock", os.O_CREAT | os.O_RDWR)
    else:
        held = os.open(folder, os.O_RDONLY)
    try:
        while not try_lock(held):
            if not wait:
                cause = f"{folder} is in use by another process"
                raise UserError(f"{cause}; wait for it to end")
            time.sleep(0.2)
        yield
    finally:
        os.close(held)
