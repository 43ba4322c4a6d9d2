"""Writes files so that a kill at any moment leaves the old one or the new one."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PARTIAL = ".part"


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """A file that takes its name only once the block has ended without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: object, indent: int | None = 1) -> None:
    with atomic(path) as file:
        file.write(json.dumps(value, indent=indent).encode() + b"\n")
