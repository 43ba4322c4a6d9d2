"""The sentences that --data, --target and --score name, and which of them are scored.

What is scored: the user's dev and test sets or, with no dev set, a fixed tenth of the
sentences. Whatever is scored is then dropped from the labelled training sentences.
What the starting model trained on is never scored, and copies count once.
"""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from data import Sentence, read_conll
from support import UserError
from support.datasets.corpora import is_conll, is_named, locate, unread
from support.readers.formats import Labelled, read_labelled, read_tokens
from support.readers.lines import reporting_once
from support.readers.records import Reading

log = logging.getLogger("bdrybot")

PARTS = ("train", "dev", "test")
READING_FLAGS = "encoding columns tag_names read_as text_column skip_types".split()
FEWEST_CUT, SHARE_CUT = 10, 0.2  # so many spans inside our tokens are refused
FEWEST_IN_TUNING = 500  # sentences; a tenth of fewer flatters a tuned model


@dataclass
class Splits:
    train: list[Sentence] = field(default_factory=list)
    dev: list[Sentence] = field(default_factory=list)
    test: list[Sentence] = field(default_factory=list)
    source: str = ""  # the name, folder or file, if there is just one
    names: dict[str, str] = field(default_factory=dict)  # of each part, for a report
    files: dict[str, list[Sentence]] = field(default_factory=dict)  # of train and dev
    left_out: set[str] = field(default_factory=set)  # hashes: the start trained on them

    def add(self, part: str, sentences: list[Sentence], name: str) -> None:
        getattr(self, part).extend(sentences)
        self.names[part] = " and ".join(filter(None, [self.names.get(part), name]))


def reading_options(values: dict[str, Any]) -> dict[str, Any]:
    """read_corpus's arguments, from a command's flags or a run's settings."""
    return {key: values.get(key) for key in READING_FLAGS}


def reading_of(source: str, use: str, options: dict[str, Any]) -> Reading:
    """A named corpus has a form that we know, and keeps its sentences."""
    reading = Reading(use, **options)
    if is_named(source):
        return reading._replace(read_as=None, split_long=False)
    meant_for_the_target = use != "target" and reading.read_as == "text"
    return reading._replace(read_as=None) if meant_for_the_target else reading


def is_plain_conll(source: str, reading: Reading) -> bool:
    flags = reading_options(reading._asdict()).values()
    return is_conll(source) and all(flag is None for flag in flags)


def read_file(source: str, path: Path, reading: Reading) -> Labelled:
    if not is_plain_conll(source, reading):
        return read_labelled(path, reading)
    try:
        return Labelled(read_conll(path), [])
    except UnicodeError as error:
        raise UserError(f"{path}: not UTF-8 text ({error})") from error
    except ValueError as error:  # it names the file and the line
        raise UserError(str(error)) from error


def refuse_cut_tokens(path: Path, found: Labelled) -> None:
    """A model would learn on tokens cut at the labels, which detection never gives."""
    texts = {text.text: text for text in found.raw}.values()  # copies count once
    cut = [(text.number, span) for text in texts for span in text.cutting]
    spans = sum(len(sentence.spans) for sentence in distinct(found.sentences))
    if len(cut) >= max(FEWEST_CUT, SHARE_CUT * spans):
        raise UserError(
            f"{path}, line {cut[0][0]}: {len(cut):,} of {spans:,} spans, such as "
            f"{cut[0][1][:40]!r}, begin or end inside one of our tokens, so detection "
            "could never find them. Give the file tokens of your own, and pass such "
            "tokens to detect_tokens"
        )


def read_source(source: str, options: dict[str, Any]) -> Splits:
    """One corpus, folder or file, in the parts that it came in."""
    parts = locate(source)
    if "train" not in parts:
        raise UserError(f"{source} has no training set; it can only be scored")
    if others := unread(source):
        log.warning(
            f"{source}: not read, since their names say neither train, dev nor test, "
            f"or they are not data: {', '.join(others)}"
        )
    reading = reading_of(source, "labels", options)
    corpus = Splits(source=source)
    for part, paths in parts.items():
        sentences = []
        for path in paths:
            found = read_file(source, path, reading)
            if reading.strict:
                refuse_cut_tokens(path, found)
            if part != "test":
                name = source if is_named(source) else str(path)
                corpus.files.setdefault(name, []).extend(found.sentences)
            sentences += found.sentences
        corpus.add(part, sentences, f"the {part} set of {source}")
    return corpus


def describe(sentences: Sequence[Sentence]) -> str:
    tokens = sum(len(sentence.tokens) for sentence in sentences)
    mentions = sum(len(sentence.spans) for sentence in sentences)
    return f"{len(sentences):,} sentences, {tokens:,} tokens, {mentions:,} mentions"


def has_mentions(sentences: Iterable[Sentence]) -> bool:
    return any(sentence.spans for sentence in sentences)


def wording(sentence: Sentence) -> str:
    """The same for copies of a sentence, however each is split and labelled."""
    return "".join(sentence.tokens)


def distinct(text: Iterable[Sentence]) -> list[Sentence]:
    """The first of each sentence's copies."""
    firsts: dict[str, Sentence] = {}
    for sentence in text:
        firsts.setdefault(wording(sentence), sentence)
    return list(firsts.values())


def sha256(sentence: Sentence) -> str:
    return hashlib.sha256(wording(sentence).encode(errors="replace")).hexdigest()


def hash_of(sentence: Sentence) -> str:
    """As a model lists it. Beside a million others, 40 bits err once in a million."""
    return sha256(sentence)[:10]


def in_tenth(sentence: Sentence) -> bool:
    """By wording alone, so that copies stay together and a growing file moves none."""
    return int(sha256(sentence), 16) % 10 == 0


def can_trust_a_tenth(count: int, init: str | None, partial: bool | None) -> bool:
    """A model of the user's may have trained on it, and --partial lacks most labels."""
    return not init or (init == "bundled" and not partial and count >= FEWEST_IN_TUNING)


def hold_out_tenth(corpora: list[Splits]) -> None:
    """Unless that would leave the tenth, or the rest, with no mention."""
    sides = {in_tenth(s) for corpus in corpora for s in corpus.train if s.spans}
    for corpus in corpora if len(sides) == 2 else ():
        if tenth := [s for s in corpus.train if in_tenth(s)]:
            log.info("%s: holding out a tenth of it as the dev set", corpus.source)
            corpus.add("dev", tenth, f"a held-out tenth of {corpus.source}")
            corpus.train = [s for s in corpus.train if not in_tenth(s)]


def drop_scored(corpus: Splits, scored: Iterable[Splits]) -> None:
    """A named corpus keeps the few repeats that its published figures had."""
    own = corpus.source if is_named(corpus.source) else None
    others = [other for other in scored if other.source != own]
    taken = {wording(s) for other in others for s in other.dev + other.test}
    kept = [sentence for sentence in corpus.train if wording(sentence) not in taken]
    if dropped := len(corpus.train) - len(kept):
        log.warning(
            f"{corpus.source}: {dropped:,} of {len(corpus.train):,} training sentences "
            "dropped, since they are also in a dev or test set"
        )
    corpus.train = kept


def drop_seen(corpus: Splits, seen: set[str]) -> None:
    """From what is scored. A named corpus keeps its copies, and its whole test set."""
    named = is_named(corpus.source)
    for part in ("dev",) if named else ("dev", "test"):
        whole = getattr(corpus, part)
        once = whole if named else distinct(whole)
        hashes = list(map(hash_of, once))
        kept = [s for s, key in zip(once, hashes, strict=True) if key not in seen]
        corpus.left_out |= seen.intersection(hashes)
        causes = {"are copies": len(whole) - len(once)}
        causes["were trained on before"] = len(once) - len(kept)
        for cause in filter(causes.get, causes):
            share = f"{causes[cause]:,} of {len(whole):,} {part} sentences"
            log.warning(f"{corpus.source}: {share} {cause}, so they are left out")
        if has_mentions(whole) and not has_mentions(kept):  # no score could be had
            del corpus.names[part]
            kept = []
        setattr(corpus, part, kept)


def join(corpora: list[Splits]) -> Splits:
    splits = Splits()
    for corpus in corpora:
        splits.files |= corpus.files
        splits.left_out |= corpus.left_out
        for part in filter(corpus.names.__contains__, PARTS):
            sentences = getattr(corpus, part)
            log.info("%s %s: %s", corpus.source, part, describe(sentences))
            splits.add(part, sentences, corpus.names[part])
    for part, name in {"train": "training", "dev": "dev"}.items():
        if part in splits.names and not has_mentions(getattr(splits, part)):
            raise UserError(
                f"{' '.join(corpus.source for corpus in corpora)}: the {name} set has "
                "no mentions; check its labels, or label more sentences that differ"
            )
    return splits


def divide(corpora: list[Splits], target: Splits, tenth: bool) -> None:
    """Hold out a tenth if one is wanted and needed, then drop what is scored."""
    if tenth and not any("dev" in corpus.names for corpus in corpora):
        hold_out_tenth(corpora)
    for corpus in corpora:  # the target's dev set is only watched, and yields instead
        drop_scored(corpus, [*corpora, replace(target, dev=[])])
    learned = {wording(sentence) for corpus in corpora for sentence in corpus.train}
    target.dev = [s for s in target.dev if wording(s) not in learned]


def load_splits(
    sources: Sequence[str],
    *,
    target: Splits | None = None,
    init: str | None = None,
    partial: bool | None = None,
    seen: set[str] | None = None,
    **options: Any,
) -> Splits:
    """The corpora, joined part by part. `options` are read_corpus's."""
    sources = [sources] if isinstance(sources, str | Path) else sources
    with reporting_once():
        corpora = [read_source(str(source), options) for source in sources]
    target = target or Splits()
    count = len(distinct(s for corpus in corpora for s in corpus.train))
    divide(corpora, target, can_trust_a_tenth(count, init, partial))
    for corpus in [*corpora, target]:
        drop_seen(corpus, seen or set())
    splits = join(corpora)
    splits.left_out |= target.left_out
    return splits


def test_files(source: str) -> list[Path]:
    """A corpus's test set, or all of a lone file."""
    parts = locate(source)
    if "test" not in parts and Path(source).expanduser().is_dir():
        raise UserError(f"{source} has no test set; name one of its files instead")
    return parts.get("test") or parts["train"]


def read_test(source: str, **options: Any) -> list[Labelled]:
    reading = reading_of(source, "labels", options)
    with reporting_once():
        files = [read_file(source, path, reading) for path in test_files(source)]
    if not any(has_mentions(file.sentences) for file in files):
        raise UserError(f"{source} has no mentions, so any system would score 0 on it")
    return files


def load_test(source: str, **options: Any) -> list[Sentence]:
    return [s for file in read_test(source, **options) for s in file.sentences]


def load_target(source: str, **options: Any) -> Splits:
    """Text to adapt to, which never carries labels, and any dev and test sets."""
    parts = locate(source)
    part = next(part for part in PARTS if part in parts)
    if part != "train":
        log.warning("%s has no training text: adapting on its %s text", source, part)
    if others := unread(source):
        log.warning(
            "%s: only its %s text is read, not %s", source, part, ", ".join(others)
        )
    reading = reading_of(source, "target", options)
    splits = Splits(source=source)
    with reporting_once():
        for path in parts[part]:
            if is_plain_conll(source, reading):
                rows = [s.tokens for s in read_file(source, path, reading).sentences]
            else:
                rows = read_tokens(path, reading)
            splits.train += map(Sentence, rows)
    if not (text := splits.train):
        raise UserError(f"{source}: the target is empty; it needs text to adapt to")
    tokens = sum(len(sentence.tokens) for sentence in text)
    log.info("%s target: %s", source, f"{len(text):,} sentences, {tokens:,} tokens")
    reading = reading_of(source, "labels", options)
    for part in filter(parts.__contains__, ("dev", "test")):
        try:
            with reporting_once():
                files = [read_file(source, path, reading) for path in parts[part]]
            gold = [sentence for file in files for sentence in file.sentences]
            splits.add(part, gold, f"the {part} set of {source}")
        except UserError as error:
            log.warning("the target's %s set will not be scored: %s", part, error)
    return splits
