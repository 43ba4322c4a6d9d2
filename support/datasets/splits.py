"""The sentences that --data, --target and --score name."""

import logging
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from data import Sentence, read_conll
from support.datasets.corpora import is_conll, is_named, locate, unread
from support.readers.formats import Labelled, read_labelled, read_tokens
from support.readers.lines import reporting_once
from support.readers.records import Reading

log = logging.getLogger("bdrybot")

FEWEST_CUT, SHARE_CUT = 10, 0.2  # so many spans inside our tokens are refused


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
    keys = ("encoding", "columns", "tag_names", "read_as", "text_column", "skip_types")
    return {key: getattr(options, key, None) for key in keys}


def reading_of(
    source: str, use: str, options: dict[str, Any], screen: bool = True
) -> Reading:
    """A named corpus has a form that we know, and keeps its sentences."""
    named = is_named(source)
    reading = Reading(use, **options, split_long=screen and not named, strict=screen)
    for_target = use != "target" and reading.read_as == "text"
    return reading._replace(read_as=None) if named or for_target else reading


def is_plain_conll(source: str, reading: Reading) -> bool:
    flags = reading_options(reading).values()
    return is_conll(source) and all(flag is None for flag in flags)


def read_file(source: str, path: Path, reading: Reading) -> Labelled:
    if is_plain_conll(source, reading):
        return Labelled(read_conll(path), [])
    return read_labelled(path, reading)


def refuse_cut_tokens(path: Path, found: Labelled) -> None:
    """A model would learn on tokens cut at the labels, which detection never gives."""
    cut = [(text.number, span) for text in found.raw for span in text.cutting]
    spans = sum(len(sentence.spans) for sentence in found.sentences)
    if len(cut) >= max(FEWEST_CUT, SHARE_CUT * spans):
        raise ValueError(
            f"{path}, line {cut[0][0]}: {len(cut):,} of {spans:,} spans, such as "
            f"{cut[0][1][:40]!r}, begin or end inside one of our tokens, so detection "
            "could never find them. Give the file tokens of your own, and pass such "
            "tokens to detect_tokens"
        )


def read_parts(source: str, reading: Reading) -> dict[str, list[Sentence]]:
    parts = locate(source)
    if "train" not in parts:
        raise ValueError(f"{source} has no training set; it can only be scored")
    if others := unread(source):
        log.warning(
            f"{source}: not read, since their names say neither train, dev nor test, "
            f"or they are not data: {', '.join(others)}"
        )
    read: dict[str, list[Sentence]] = {part: [] for part in parts}
    for part, paths in parts.items():
        for path in paths:
            found = read_file(source, path, reading)
            if reading.strict:
                refuse_cut_tokens(path, found)
            read[part] += found.sentences
    return read


def describe(sentences: Sequence[Sentence]) -> str:
    tokens = sum(len(sentence.tokens) for sentence in sentences)
    mentions = sum(len(sentence.spans) for sentence in sentences)
    return f"{len(sentences):,} sentences, {tokens:,} tokens, {mentions:,} mentions"


def wording(sentence: Sentence) -> str:
    """The same for copies of a sentence, however each is split and labelled."""
    return "".join(sentence.tokens)


def hold_out(
    sentences: list[Sentence], copies_together: bool = True
) -> tuple[list[Sentence], list[Sentence]]:
    """Nine tenths and one tenth, the same for every seed.

    Sentences with mentions are dealt first, so that a few of them serve both parts.
    """
    keys = [wording(s) if copies_together else i for i, s in enumerate(sentences)]
    distinct = list(dict.fromkeys(keys))
    named = {key for key, s in zip(keys, sentences, strict=True) if s.spans}
    order = random.Random(0).sample(distinct, len(distinct))
    held = set(sorted(order, key=lambda key: key not in named)[1::10])
    return (
        [s for key, s in zip(keys, sentences, strict=True) if key not in held],
        [s for key, s in zip(keys, sentences, strict=True) if key in held],
    )


def drop_leaks(corpora: list[tuple[str, dict[str, list[Sentence]]]]) -> None:
    """Take out of each training set what another source is scored on."""
    scored = [
        {wording(s) for part in ("dev", "test") for s in parts.get(part, [])}
        for _, parts in corpora
    ]
    for i, (source, parts) in enumerate(corpora):
        others = set().union(*scored[:i], *scored[i + 1 :])
        kept = [s for s in parts["train"] if wording(s) not in others]
        if dropped := len(parts["train"]) - len(kept):
            log.warning(
                f"{source}: {dropped:,} training sentences dropped, since they are in "
                "another source's dev or test set"
            )
        parts["train"] = kept


def load_splits(sources: Sequence[str], screen: bool = True, **options: Any) -> Splits:
    """Join the corpora part by part. One without a dev set gives up some training.

    `options` are read_corpus's. For `screen`, see Settings.screen_data.
    """
    sources = [sources] if isinstance(sources, str | Path) else sources
    sources = list(map(str, sources))
    with reporting_once():
        corpora = [
            (source, read_parts(source, reading_of(source, "labels", options, screen)))
            for source in sources
        ]
    undivided = {source for source, parts in corpora if "dev" not in parts}
    for source, parts in corpora:
        if source in undivided:
            log.info("%s: holding out a tenth of it as the dev set", source)
            parts["train"], parts["dev"] = hold_out(parts["train"], screen)
    if screen:
        drop_leaks(corpora)
    splits = Splits()
    for source, parts in corpora:
        for part in filter(parts.__contains__, ("train", "dev", "test")):
            log.info("%s %s: %s", source, part, describe(parts[part]))
            held = part == "dev" and source in undivided
            name = "a held-out tenth" if held else f"the {part} set"
            splits.add(part, parts[part], f"{name} of {source}")
    for part, sentences in (("training", splits.train), ("dev", splits.dev)):
        if not any(sentence.spans for sentence in sentences):
            raise ValueError(
                f"{' '.join(sources)}: the {part} set has no mentions; "
                "check its labels, or label more sentences that differ"
            )
    return splits


def test_files(source: str) -> list[Path]:
    """A corpus's test set, or all of a lone file."""
    parts = locate(source)
    if "test" not in parts and Path(source).expanduser().is_dir():
        raise ValueError(f"{source} has no test set; name one of its files instead")
    return parts.get("test") or parts["train"]


def read_test(source: str, **options: Any) -> list[Labelled]:
    reading = reading_of(source, "labels", options)
    with reporting_once():
        files = [read_file(source, path, reading) for path in test_files(source)]
    if not any(sentence.spans for file in files for sentence in file.sentences):
        raise ValueError(f"{source} has no mentions, so any system would score 0 on it")
    return files


def load_test(source: str, **options: Any) -> list[Sentence]:
    return [s for file in read_test(source, **options) for s in file.sentences]


def load_target(source: str, screen: bool = True, **options: Any) -> Splits:
    """Text to adapt to, which never carries labels, and a test set if there is one."""
    parts = locate(source)
    part = next(part for part in ("train", "dev", "test") if part in parts)
    if part != "train":
        log.warning("%s has no training text: adapting on its %s text", source, part)
    if others := unread(source):
        log.warning(
            "%s: only its %s text is read, not %s", source, part, ", ".join(others)
        )
    reading = reading_of(source, "target", options, screen)
    splits = Splits()
    with reporting_once():
        for path in parts[part]:
            if is_plain_conll(source, reading):
                rows = [sentence.tokens for sentence in read_conll(path)]
            else:
                rows = read_tokens(path, reading)
            splits.train += map(Sentence, rows)
    if not (text := splits.train):
        raise ValueError(f"{source}: the target is empty; it needs text to adapt to")
    tokens = sum(len(sentence.tokens) for sentence in text)
    log.info("%s target: %s", source, f"{len(text):,} sentences, {tokens:,} tokens")
    reading = reading_of(source, "labels", options, screen)
    try:
        with reporting_once():
            files = [read_file(source, path, reading) for path in parts.get("test", [])]
        test = [sentence for file in files for sentence in file.sentences]
        splits.add("test", test, f"the test set of {source}")
    except ValueError as error:
        log.warning("the target's test set will not be scored: %s", error)
    return splits
