"""The sentences that --data, --target and --score name."""

import logging
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from data import Sentence, read_corpus
from support.datasets.corpora import is_named, locate
from support.readers.formats import read_tokens
from support.readers.lines import reporting_once
from support.readers.records import Reading

log = logging.getLogger("bdrybot")


@dataclass
class Splits:
    train: list[Sentence] = field(default_factory=list)
    dev: list[Sentence] = field(default_factory=list)
    test: list[Sentence] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=lambda: {"dev": "", "test": ""})

    def add(self, part: str, sentences: list[Sentence], name: str) -> None:
        getattr(self, part).extend(sentences)
        self.names[part] = " and ".join(filter(None, [self.names.get(part), name]))


def reading_options(options: Any) -> dict[str, Any]:
    """read_corpus's arguments, from a command's flags or a run's settings."""
    keys = ("encoding", "columns", "tag_names", "read_as", "text_column")
    return {key: getattr(options, key, None) for key in keys}


def meant_for(source: str, reading: dict[str, Any], labelled: bool) -> dict[str, Any]:
    """We know a named corpus's form, and --read-as text can only mean the target."""
    other = is_named(source) or (labelled and reading.get("read_as") == "text")
    return reading | {"read_as": None} if other else reading


def read_files(paths: Sequence[Path], **reading: Any) -> list[Sentence]:
    with reporting_once():
        return [sentence for path in paths for sentence in read_corpus(path, **reading)]


def describe(sentences: Sequence[Sentence]) -> str:
    tokens = sum(len(sentence.tokens) for sentence in sentences)
    mentions = sum(len(sentence.spans) for sentence in sentences)
    return f"{len(sentences):,} sentences, {tokens:,} tokens, {mentions:,} mentions"


def hold_out(sentences: list[Sentence]) -> tuple[list[Sentence], list[Sentence]]:
    """Nine tenths and one tenth, the same for every seed.

    Sentences with mentions are dealt first, so that a few of them serve both parts.
    """
    order = random.Random(0).sample(range(len(sentences)), len(sentences))
    held = set(sorted(order, key=lambda i: not sentences[i].spans)[1::10])
    return (
        [s for i, s in enumerate(sentences) if i not in held],
        [s for i, s in enumerate(sentences) if i in held],
    )


def load_splits(sources: Sequence[str], **reading: Any) -> Splits:
    """Join the corpora part by part. One without a dev set gives up some training."""
    splits = Splits()
    sources = [sources] if isinstance(sources, str | Path) else sources
    for source in (sources := list(map(str, sources))):
        parts = locate(source)
        if "train" not in parts:
            raise ValueError(f"{source} has no training set; it can only be scored")
        own = meant_for(source, reading, labelled=True)
        read = {part: read_files(paths, **own) for part, paths in parts.items()}
        if "dev" not in read:
            log.info("%s: holding out a tenth of it as the dev set", source)
            read["train"], read["dev"] = hold_out(read["train"])
        for part in ("train", "dev", "test"):
            if part in read:
                log.info("%s %s: %s", source, part, describe(read[part]))
                name = f"the {part} set" if part in parts else "a held-out tenth"
                splits.add(part, read[part], f"{name} of {source}")
    for part, sentences in (("training", splits.train), ("dev", splits.dev)):
        if not any(sentence.spans for sentence in sentences):
            raise ValueError(
                f"{' '.join(sources)}: the {part} set has no mentions; "
                "check its labels, or label more sentences"
            )
    return splits


def test_files(source: str) -> list[Path]:
    """A corpus's test set, or all of a lone file."""
    parts = locate(source)
    if "test" not in parts and Path(source).expanduser().is_dir():
        raise ValueError(f"{source} has no test set; name one of its files instead")
    return parts.get("test") or parts["train"]


def load_test(source: str, **reading: Any) -> list[Sentence]:
    gold = read_files(test_files(source), **meant_for(source, reading, labelled=True))
    if not any(sentence.spans for sentence in gold):
        log.warning("%s has no mentions, so every score will be 0", source)
    return gold


def load_target(source: str, **reading: Any) -> Splits:
    """Text to adapt to, which never carries labels, and a test set if there is one."""
    parts = locate(source)
    part = next(part for part in ("train", "dev", "test") if part in parts)
    if part != "train":
        log.warning("%s has no training text: adapting on its %s text", source, part)
    own = Reading("target", **meant_for(source, reading, labelled=False))
    with reporting_once():
        text = [Sentence(t) for path in parts[part] for t in read_tokens(path, own)]
    if not text:
        raise ValueError(f"{source}: the target is empty; it needs text to adapt to")
    tokens = sum(len(sentence.tokens) for sentence in text)
    log.info("%s target: %s", source, f"{len(text):,} sentences, {tokens:,} tokens")
    splits = Splits(text)
    try:
        test = read_files(parts.get("test", []), **meant_for(source, reading, True))
        splits.add("test", test, f"the test set of {source}")
    except ValueError as error:
        log.warning("the target's test set will not be scored: %s", error)
    return splits
