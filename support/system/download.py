"""Downloads a file, resuming if interrupted, and verifies its checksum.

The file has a temporary name until the checksum matches, so a file with its final name
is always complete.
"""

import hashlib
import logging
import os
import re
import time
from pathlib import Path
from typing import TYPE_CHECKING

from support import UserError
from support.system.files import PARTIAL, locked
from support.system.progress import Progress

if TYPE_CHECKING:
    from email.message import Message

log = logging.getLogger("bdrybot")

# When a server is busy: how often we wait, and for how many seconds.
MOST_WAITS = 3
USUAL_WAIT = 5
LONGEST_WAIT = 300  # Hugging Face counts requests in windows of five minutes


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "bdrybot").expanduser()


def data_folder() -> Path:
    return Path(os.environ.get("BDRY_DATA") or cache_folder()).expanduser()


def digest(path: Path, git_blob: bool) -> str:
    """The file's SHA-256 or, with `git_blob`, the SHA-1 id that git gives it.

    For some corpora, git's id is the only published checksum.
    """
    header = b"blob %d\0" % path.stat().st_size
    state = hashlib.sha1(header) if git_blob else hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            state.update(chunk)
    return state.hexdigest()


def partial_of(path: Path, checksum: str) -> Path:
    """The temporary path of a file while it is being downloaded."""
    return path.with_name(f"{path.name}.{checksum[:8]}{PARTIAL}")


def size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def fetch_rest(url: str, partial: Path) -> None:
    """Download the rest of a partial file, or all of it if the server cannot resume."""
    from urllib.error import HTTPError
    from urllib.request import Request, urlopen

    have = size_of(partial)
    request = Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    try:
        response = urlopen(request, timeout=30)
    except HTTPError as error:
        if error.code == 416:  # no bytes are left to send; `download` checks the file
            return
        raise
    with response, partial.open("ab") as file:
        start = 0
        size = int(response.headers.get("Content-Length") or 0)
        if response.status == 206:
            sent = response.headers.get("Content-Range", "")
            part = re.match(r"(?i)bytes (\d+)-(\d+)/(\d*)", sent)
            if not part or int(part[1]) > have:
                raise OSError(f"asked for byte {have} on, but got the range {sent!r}")
            start, size = int(part[1]), int(part[3] or 0)
        file.truncate(file.seek(start))
        with Progress(partial.name, max(size - start, 0) / 1e3, "kB") as progress:
            while chunk := response.read1(1 << 16):
                progress.advance(file.write(chunk) / 1e3)
        # With no total size, `fetch` must ask again until the server answers 416.
        if response.status == 206 and not size:
            raise OSError(
                f"the server does not say how much follows byte {file.tell():,}"
            )
        if file.tell() < size:
            raise OSError(f"cut off after {file.tell():,} of {size:,} bytes")


def time_to_wait(status: int, headers: "Message") -> float | None:
    """How many seconds a busy server asks us to wait, or None for any other error.

    The header Retry-After gives either seconds or a date. Hugging Face instead sends
    the header RateLimit, with "r=0;t=SECONDS".
    """
    from email.utils import mktime_tz, parsedate_tz

    if status not in (429, 503):
        return None
    retry = headers.get("Retry-After", "").strip()
    if retry.isdecimal():
        return float(retry)
    if date := parsedate_tz(retry):
        return max(mktime_tz(date) - time.time(), 0)
    if limit := re.search(r"\br=0; *t=(\d+)", headers.get("RateLimit", "")):
        return float(limit[1])
    return USUAL_WAIT if status == 429 else None


def fetch(url: str, partial: Path) -> None:
    """Download into `partial`. Retry while each try gains bytes, or if told to wait."""
    from http.client import HTTPException
    from urllib.error import HTTPError

    waits = 0
    while True:
        had = size_of(partial)
        try:
            return fetch_rest(url, partial)
        except HTTPError as error:
            seconds = time_to_wait(error.code, error.headers)
            if seconds is None or waits == MOST_WAITS:
                raise
            if seconds > LONGEST_WAIT:
                raise OSError(
                    f"{error}; it asks us to wait {seconds:,.0f} seconds"
                ) from error
            log.info("the server is busy; waiting %.0f seconds", seconds)
            time.sleep(seconds)
            waits += 1
        except (OSError, HTTPException):
            if size_of(partial) <= had:
                raise


def download(url: str, path: Path, checksum: str, advice: str = "") -> None:
    """Download `url` to `path`. An interrupted download resumes on the next call.

    `checksum` is a SHA-256 or a git blob id. `advice` is added to any error message.
    """
    from http.client import HTTPException
    from ssl import SSLCertVerificationError

    partial = partial_of(path, checksum)
    log.info("downloading %s", url)
    try:
        with locked(path.parent, wait=True):
            if path.exists():  # another process has just fetched it
                return
            fetch(url, partial)
            if digest(partial, git_blob=len(checksum) == 40) != checksum:
                partial.unlink()
                raise OSError("its checksum is not the published one")
            partial.replace(path)
    except (OSError, HTTPException) as error:
        remedy = "Try again"
        if size_of(partial):
            remedy += f" to go on from there (delete {partial} to begin anew)"
        if isinstance(getattr(error, "reason", None), SSLCertVerificationError):
            remedy = (
                "Its certificate is not trusted here: check the date, and that Python "
                "has your system's or your proxy's certificates ($SSL_CERT_FILE)"
            )
        raise UserError(
            f"could not download {url} ({error}). "
            f"{remedy}, or fetch it yourself and put it at {path}{advice}"
        ) from error
