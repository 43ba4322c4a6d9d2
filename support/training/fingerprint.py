"""Notices on --resume that a run's data has changed."""

import hashlib
import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from data import Sentence
from support.datasets.corpora import locate
from support.datasets.splits import layout_of
from support.system.download import digest
from support.training.settings import Settings

log = logging.getLogger("bdrybot")


def short_hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def tokens_fingerprint(sentences: Sequence[Sentence]) -> str:
    return short_hash([(s.tokens, s.spans) for s in sentences])


def files_fingerprint(settings: Settings) -> str:
    """The bytes that training reads, and how. No change to the tokeniser alters it."""
    sources = [locate(source) for source in settings.data]
    paths = [p for s in sources for part in ("train", "dev") for p in s.get(part, [])]
    if settings.target:
        parts = locate(settings.target)
        paths += parts.get("train") or parts.get("dev") or parts["test"]
    options = {k: v for k, v in layout_of(settings).items() if v is not None}
    hashes = [digest(path, git_blob=False) for path in paths if path.is_file()]
    return short_hash([hashes, sorted(options.items())])


def check_data(
    folder: Path, record: dict[str, Any], tokens: str, files: str | None
) -> None:
    """A file saved again with the same sentences has not changed either."""
    if record.get("data_fingerprint") == tokens:
        return
    if "files_fingerprint" not in record:
        log.warning(
            "%s does not record its files, and their sentences are not as they were. "
            "Unless you changed them, this release only splits them differently",
            folder,
        )
    elif files and record["files_fingerprint"] == files:
        log.warning("the files are unchanged, but this release reads them differently")
    else:
        raise ValueError(f"the data changed since {folder} began; use a new --out")
