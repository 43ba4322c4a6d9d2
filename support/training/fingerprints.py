"""Notices that a run's data has changed since it began."""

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

Prints = dict[str, dict[str, str]]  # for each part: of its "sentences" and its "files"
READ_DIFFERENTLY = "the files are unchanged, but this release reads them differently"


def short_hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def of_sentences(sentences: list[Sentence]) -> str:
    return short_hash([(sentence.tokens, sentence.spans) for sentence in sentences])


def of_files(paths: list[Path], settings: Settings) -> str:
    """The bytes, and how they are read. No change to the tokeniser alters it."""
    options = reading_options(vars(settings))
    given = {name: value for name, value in options.items() if value is not None}
    hashes = [digest(path, git_blob=False) for path in paths if path.is_file()]
    return short_hash([hashes, sorted(given.items())])


def files_of(settings: Settings, *parts: str) -> list[Path]:
    sources = map(locate, settings.data)
    return [path for s in sources for part in parts for path in s.get(part, [])]


def target_files(settings: Settings) -> tuple[list[Path], list[Path]]:
    """Those that are adapted to, and those that are scored."""
    parts = locate(settings.target) if settings.target else {}
    test = parts.get("test", [])
    return parts.get("train") or parts.get("dev") or test, test


def fingerprints(settings: Settings, source: Splits, target: Splits) -> Prints:
    text, test = target_files(settings)
    # The source's parts depend on each other's files, through what is held out.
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
    """A file saved again with the same sentences has not changed either."""
    differ = [part for part in now if now[part]["sentences"] != then[part]["sentences"]]
    if changed := [p for p in differ if now[p]["files"] != then[p]["files"]]:
        raise UserError(
            f"the data changed since {folder} began (the {', the '.join(changed)}); "
            "restore it, or use a new --out"
        )
    if differ:
        log.warning(READ_DIFFERENTLY)
