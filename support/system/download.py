"""Fetches a published file once, checks it, and only then gives it its name."""

import hashlib
import logging
import os
from pathlib import Path

from support.system.files import atomic
from support.system.progress import Progress

log = logging.getLogger("bdrybot")


def data_folder() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "bdrybot"
    return Path(os.environ.get("BDRY_DATA") or cache).expanduser()


def digest(path: Path, git_blob: bool) -> str:
    """SHA-256, or git's id for a file of which only that is published."""
    header = b"blob %d\0" % path.stat().st_size
    state = hashlib.sha1(header) if git_blob else hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            state.update(chunk)
    return state.hexdigest()


def download(url: str, path: Path, checksum: str, advice: str = "") -> None:
    """`checksum` is a SHA-256 or a git blob id. A failure leaves no file behind."""
    from http.client import HTTPException
    from urllib.request import urlopen

    log.info("downloading %s", url)
    try:
        with urlopen(url, timeout=30) as response, atomic(path) as file:
            size = int(response.headers.get("Content-Length") or 0)
            with Progress(path.name, size / 1e3, "kB") as progress:
                while chunk := response.read(1 << 16):
                    progress.advance(file.write(chunk) / 1e3)
            if file.tell() < size:
                raise OSError(f"cut off after {file.tell():,} of {size:,} bytes")
            file.flush()
            if digest(Path(file.name), git_blob=len(checksum) == 40) != checksum:
                raise OSError("its checksum is not the published one")
    except (OSError, HTTPException) as error:
        raise ValueError(
            f"could not download {url} ({error}). "
            f"Try again, or fetch it yourself and put it at {path}{advice}"
        ) from error
