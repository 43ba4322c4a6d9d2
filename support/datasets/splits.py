"""Reads what --data, --target and --score name, and decides which sentences are scored.

A run is scored on the user's dev and test sets. If there is no dev set, a tenth of the
training sentences is usually held out as one. A sentence that is scored is dropped from
training. A sentence that the starting model (--init) is known to have trained on is
dropped from the dev set. Duplicates within a split are kept.
"""

import hashlib
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from data import Sentence, read_conll
from support import UserError
from support.datasets.corpora import is_conll, is_named, locate, unread
from support.readers.formats import Labelled, read_labelled, read_tokens
from support.readers.lines import reporting_once
from support.readers.records import Reading

log = logging.getLogger("bdrybot")

PARTS = ("train", "dev", "test")
READING_FLAGS = "encoding columns tag_names read_as text_column skip_types".split()
# A file is refused if at least this many of its spans, and also at least this share of
# them, begin or end in the middle of a token.
FEWEST_CUT, SHARE_CUT = 10, 0.2
FEWEST_IN_TUNING = 500  # fine-tuning on fewer distinct sentences holds out no dev set
# Given some sentences, returns the positions of those that the starting model learned.
Seen = Callable[[list[Sentence]], list[int]]


class Files(NamedTuple):
    """The files of one split of one corpus, as they were read."""

    source: str
    paths: list[Path]
    reading: Reading
    contents: list[Labelled]
    had_nested_spans: bool  # whether reading dropped spans that lay inside others

    @property
    def sentences(self) -> list[Sentence]:
        return [s for content in self.contents for s in content.sentences]


@dataclass
class Splits:
    """The train, dev and test sets of one corpus, or of several joined together."""

    train: list[Sentence] = field(default_factory=list)
    dev: list[Sentence] = field(default_factory=list)
    test: list[Sentence] = field(default_factory=list)
    source: str = ""  # the name, folder or file, if there is just one
    names: dict[str, str] = field(default_factory=dict)  # what reports call each split
    # The sentences of each train or dev file, to check each file for partial labels.
    files: dict[str, list[Sentence]] = field(default_factory=dict)
    tests: list[Files] = field(default_factory=list)  # what `test` was read from
    left_out: list[int] = field(default_factory=list)  # the positions from `find_seen`

    def add(self, part: str, sentences: list[Sentence], name: str) -> None:
        getattr(self, part).extend(sentences)
        self.names[part] = " and ".join(filter(None, [self.names.get(part), name]))

    def add_files(self, part: str, files: Files) -> None:
        self.add(part, files.sentences, f"the {part} set of {files.source}")
        if part == "test":
            self.tests.append(files)


def reading_options(values: dict[str, Any]) -> dict[str, Any]:
    """read_corpus's arguments, from a command's flags or a run's settings."""
    return {key: values.get(key) for key in READING_FLAGS}


def reading_of(source: str, use: str, options: dict[str, Any]) -> Reading:
    """How to read the files of `source`, given the user's reading flags.

    A built-in corpus has a known format, so it ignores --read-as, and its long
    sentences are not split. `--read-as text` applies only to the target, since plain
    text has no labels.
    """
    reading = Reading(use, **options)
    if is_named(source):
        return reading._replace(read_as=None, split_long=False)
    meant_for_the_target = use != "target" and reading.read_as == "text"
    return reading._replace(read_as=None) if meant_for_the_target else reading


def is_plain_conll(source: str, reading: Reading) -> bool:
    """Whether `source` is a built-in CoNLL corpus, and no reading flag was given."""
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


def read_files(source: str, paths: list[Path], reading: Reading) -> Files:
    with reporting_once() as notes:
        contents = [read_file(source, path, reading) for path in paths]
        nested = any(path in notes.get("nested spans dropped", ()) for path in paths)
    return Files(source, paths, reading, contents, nested)


def refuse_cut_tokens(path: Path, found: Labelled) -> None:
    """Raise an error if many of a file's spans begin or end in the middle of a token.

    Reading cuts tokens at the edges of the labels, but detection has no labels to cut
    at. So the model would be trained on tokens that it never meets in use.
    """
    texts = {text.text: text for text in found.raw}.values()  # duplicates count once
    cut = [(text.number, span) for text in texts for span in text.cutting]
    spans = sum(len(sentence.spans) for sentence in distinct(found.sentences))
    if len(cut) >= max(FEWEST_CUT, SHARE_CUT * spans):
        raise UserError(
            f"{path}, line {cut[0][0]}: {len(cut):,} of {spans:,} spans, such as "
            f"{cut[0][1][:40]!r}, begin or end inside one of our tokens, so detection "
            "could never find them. Tokenise the file yourself, and later pass text "
            "with the same kind of tokens to detect_tokens"
        )


def read_source(source: str, options: dict[str, Any]) -> Splits:
    """Read one corpus, folder or file, with the splits that it already has."""
    parts = locate(source)
    if "train" not in parts:
        raise UserError(f"{source} has no training set; it can only be scored")
    if others := unread(source):
        log.warning(
            f"{source}: these files are not read, because they are not data or their "
            f"names do not say exactly one of train, dev and test: {', '.join(others)}"
        )
    reading = reading_of(source, "labels", options)
    corpus = Splits(source=source)
    for part, paths in parts.items():
        files = read_files(source, paths, reading)
        for path, found in zip(paths, files.contents, strict=True):
            if reading.strict:
                refuse_cut_tokens(path, found)
            if part != "test":
                name = source if is_named(source) else str(path)
                corpus.files.setdefault(name, []).extend(found.sentences)
        corpus.add_files(part, files)
    return corpus


def describe(sentences: Sequence[Sentence]) -> str:
    tokens = sum(len(sentence.tokens) for sentence in sentences)
    mentions = sum(len(sentence.spans) for sentence in sentences)
    return f"{len(sentences):,} sentences, {tokens:,} tokens, {mentions:,} mentions"


def has_mentions(sentences: Iterable[Sentence]) -> bool:
    return any(sentence.spans for sentence in sentences)


def wording(sentence: Sentence) -> str:
    """The sentence's text without spaces, by which we recognise duplicates.

    Two sentences are duplicates even if they are tokenised or labelled differently.
    """
    return "".join(sentence.tokens)


def distinct(text: Iterable[Sentence]) -> list[Sentence]:
    """The sentences without duplicates. The first occurrence of each is kept."""
    firsts: dict[str, Sentence] = {}
    for sentence in text:
        firsts.setdefault(wording(sentence), sentence)
    return list(firsts.values())


def sha256(sentence: Sentence) -> str:
    return hashlib.sha256(wording(sentence).encode(errors="replace")).hexdigest()


def hash_of(sentence: Sentence) -> str:
    """The short hash by which a model lists a sentence that it has trained on.

    It has 40 bits, so a new sentence matches a list of a million others by accident
    about once in a million times.
    """
    return sha256(sentence)[:10]


def in_tenth(sentence: Sentence) -> bool:
    """Whether the sentence is in the tenth that may be held out as a dev set.

    A hash of its text decides. So duplicates stay together, and adding sentences to a
    file moves no other sentence between training and the dev set.
    """
    return int(sha256(sentence), 16) % 10 == 0


def can_trust_a_tenth(count: int, init: str | None, partial: bool | None) -> bool:
    """Whether to hold out a tenth of `count` distinct sentences as a dev set.

    For a new model, we always do. A user's own starting model may already have trained
    on that tenth, so then we never do. With the bundled model we do, unless there are
    too few sentences, or --partial says that their labels are incomplete.
    """
    return not init or (init == "bundled" and not partial and count >= FEWEST_IN_TUNING)


def find_seen(corpora: list[Splits], seen: Seen) -> tuple[list[int], set[str]]:
    """Find the sentences that could be scored and that the starting model trained on.

    The results are their positions among all that could be scored, and their wordings.
    The run's record keeps the positions, which do not reveal the text, so that the run
    can be resumed without the starting model.
    """
    text = [s for c in corpora for s in [*filter(in_tenth, c.train), *c.dev, *c.test]]
    positions = [i for i in seen(text) if i < len(text)]  # the data may have changed
    return positions, {wording(text[i]) for i in positions}


def hold_out_tenth(corpora: list[Splits], seen: set[str]) -> None:
    """Move a tenth of each training set to a dev set, except for `seen` sentences.

    Nothing moves if the training sets or the dev set would then have no mention.
    """

    def held(sentence: Sentence) -> bool:
        return in_tenth(sentence) and wording(sentence) not in seen

    sides = {held(s) for corpus in corpora for s in corpus.train if s.spans}
    for corpus in corpora if len(sides) == 2 else ():
        if tenth := list(filter(held, corpus.train)):
            log.info("%s: holding out a tenth of it as the dev set", corpus.source)
            corpus.add("dev", tenth, f"a held-out tenth of {corpus.source}")
            corpus.train = [s for s in corpus.train if not held(s)]


def drop_scored(corpus: Splits, scored: Iterable[Splits]) -> None:
    """Drop the training sentences that are also in a dev or test set of `scored`.

    A built-in corpus keeps the few that are in its own dev or test set, because
    published results were trained with them.
    """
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


def leave_out(corpus: Splits, part: str, seen: set[str]) -> None:
    """Drop the sentences that the starting model trained on from one split."""
    whole = getattr(corpus, part)
    kept = [sentence for sentence in whole if wording(sentence) not in seen]
    if dropped := len(whole) - len(kept):
        log.warning(
            f"{corpus.source}: {dropped:,} of {len(whole):,} {part} sentences are left "
            "out, because the starting model has trained on them"
        )
    if has_mentions(whole) and not has_mentions(kept):  # nothing is left to score
        del corpus.names[part]
        kept = []
    setattr(corpus, part, kept)


def join(corpora: list[Splits]) -> Splits:
    """Merge the corpora, split by split. The train and dev sets must have mentions."""
    splits = Splits()
    for corpus in corpora:
        splits.files |= corpus.files
        splits.tests += corpus.tests
        for part in filter(corpus.names.__contains__, PARTS):
            sentences = getattr(corpus, part)
            log.info("%s %s: %s", corpus.source, part, describe(sentences))
            splits.add(part, sentences, corpus.names[part])
    for part, name in {"train": "training", "dev": "dev"}.items():
        if part in splits.names and not has_mentions(getattr(splits, part)):
            raise UserError(
                f"{' '.join(corpus.source for corpus in corpora)}: the {name} set has "
                "no mentions; check its labels, or label more distinct sentences"
            )
    return splits


def divide(corpora: list[Splits], target: Splits, tenth: bool, seen: set[str]) -> None:
    """Choose the dev set, and then drop every scored sentence from training.

    `tenth` allows a dev set to be held out. `seen` has the wordings of the sentences
    that the starting model trained on.
    """
    if tenth and not any("dev" in corpus.names for corpus in corpora):
        hold_out_tenth(corpora, seen)
    for corpus in [*corpora, target]:
        leave_out(corpus, "dev", seen)
    for corpus in corpora:
        drop_scored(corpus, [*corpora, replace(target, dev=[])])
    # The target's dev set is only reported, and never chooses a model. So a sentence
    # that it shares with the training set is dropped from that dev set instead.
    learned = {wording(sentence) for corpus in corpora for sentence in corpus.train}
    target.dev = [s for s in target.dev if wording(s) not in learned]


def load_splits(
    sources: Sequence[str],
    *,
    target: Splits | None = None,
    init: str | None = None,
    partial: bool | None = None,
    seen: Seen | None = None,
    **options: Any,
) -> Splits:
    """The train, dev and test sets of these corpora. `options` go to read_corpus."""
    sources = [sources] if isinstance(sources, str | Path) else sources
    with reporting_once():
        corpora = [read_source(str(source), options) for source in sources]
    target = target or Splits()
    positions, wordings = find_seen([*corpora, target], seen) if seen else ([], set())
    count = len(distinct(s for corpus in corpora for s in corpus.train))
    divide(corpora, target, can_trust_a_tenth(count, init, partial), wordings)
    return replace(join(corpora), left_out=positions)


def test_files(source: str) -> list[Path]:
    """The files to score: a corpus's test set or, if `source` is a file, that file."""
    parts = locate(source)
    if "test" not in parts and Path(source).expanduser().is_dir():
        raise UserError(f"{source} has no test set; name one of its files instead")
    return parts.get("test") or parts["train"]


def read_test(source: str, **options: Any) -> Files:
    reading = reading_of(source, "labels", options)
    files = read_files(source, test_files(source), reading)
    if not has_mentions(files.sentences):
        raise UserError(f"{source} has no mentions, so any system would score 0 on it")
    return files


def load_test(source: str, **options: Any) -> list[Sentence]:
    return read_test(source, **options).sentences


def is_published_test(files: Files) -> bool:
    """Whether these files are the test set of a built-in corpus."""
    corpus = files.source.partition(":")[0]
    return is_named(corpus) and files.paths == locate(corpus).get("test")


def load_target(source: str, **options: Any) -> Splits:
    """Read the text to adapt to as `train`, dropping any labels that it has.

    The target's dev and test sets are read with their labels, if it has any, for
    scoring.
    """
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
            splits.add_files(part, read_files(source, parts[part], reading))
        except UserError as error:
            log.warning("the target's %s set will not be scored: %s", part, error)
    return splits
