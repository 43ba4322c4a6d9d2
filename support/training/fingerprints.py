"""Checks that a resumed run has the same data as when it began.

A fingerprint is a short hash. Each split has one of its sentences and one of its files.
If only the first has changed, the cause is our reading code and not the user's data.
"""

import hashlib
import json
import logging
from pathlib import Path

from data import Sentence
from support import UserError
from support.datasets.corpora import locate
from support.datasets.splits import Splits, reading_options
from support.system.download import digest
from support.training.settings import Settings

log = logging.getLogger("bdrybot")

# For each split, a fingerprint of its "sentences" and one of its "files".
Prints = dict[str, dict[str, str]]
READ_DIFFERENTLY = "the files are unchanged, but this release reads them differently"


def short_hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def of_sentences(sentences: list[Sentence]) -> str:
    return short_hash([(sentence.tokens, sentence.spans) for sentence in sentences])


def of_files(paths: list[Path], settings: Settings) -> str:
    """A hash of the files' bytes and of the flags that say how to read them.

    Unlike the hash of the sentences, it stays the same if our tokeniser changes.
    """
    options = reading_options(vars(settings))
    given = {name: value for name, value in options.items() if value is not None}
    hashes = [digest(path, git_blob=False) for path in paths if path.is_file()]
    return short_hash([hashes, sorted(given.items())])


def files_of(settings: Settings, *parts: str) -> list[Path]:
    """The files of these splits, such as "train" and "dev", in all of --data."""
    sources = map(locate, settings.data)
    return [path for s in sources for part in parts for path in s.get(part, [])]


def target_files(settings: Settings) -> tuple[list[Path], list[Path]]:
    """The target's files: those of the text to adapt to, and those of its test set."""
    parts = locate(settings.target) if settings.target else {}
    test = parts.get("test", [])
    return parts.get("train") or parts.get("dev") or test, test


def fingerprints(settings: Settings, source: Splits, target: Splits) -> Prints:
    text, test = target_files(settings)
    # The source's splits share one hash of all their files, since one file can affect
    # another split. For example, a new test sentence is dropped from the training set.
    source_files = of_files(files_of(settings, "train", "dev", "test"), settings)
    parts = {
        "training set": (source.train, source_files),
        "dev set": (source.dev, source_files),
        "test set": (source.test, source_files),
        "target": (target.train, of_files(text, settings)),
        "target's test set": (target.test, of_files(test, settings)),
    }
    return {
        name: {"sentences": of_sentences(sentences), "files": files}
        for name, (sentences, files) in parts.items()
    }


def check_unchanged(folder: Path, then: Prints, now: Prints) -> None:
    """Raise an error if both the sentences and the files of a split have changed.

    A file that was saved again with the same sentences is accepted. New sentences from
    unchanged files only get a warning.
    """
    differ = [part for part in now if now[part]["sentences"] != then[part]["sentences"]]
    if changed := [p for p in differ if now[p]["files"] != then[p]["files"]]:
        raise UserError(
            f"the data changed since {folder} began (the {', the '.join(changed)}); "
            "restore it, or use a new --out"
        )
    if differ:
        log.warning(READ_DIFFERENTLY)
