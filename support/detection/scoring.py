"""Scores a model on labelled files, for detect.py --score, and lists its mistakes."""

import argparse
import json
import logging
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import groupby, islice, pairwise
from typing import Any, NamedTuple

from data import Sentence, Span
from metrics import Counts, Score, count
from support.datasets.predictions import Gold, align, gold_of, without_nested
from support.datasets.seen import coverage, evidence, remarks
from support.datasets.splits import Files, is_published_test, read_test, reading_options
from support.detection.detecting import Detecting, trained_on
from support.detection.documents import conll_sentence
from support.detection.known import KnownNames
from support.detection.mentions import Find, Mention, find_mentions
from support.detection.spans import Rows, Tokens, find_spans
from support.readers.records import RawText, at_breaks

log = logging.getLogger("bdrybot")

CONTEXT = 5  # words shown on each side of an error
KINDS = ("missed", "spurious", "wrong boundary")


def overlapping_errors(gold: Sequence[Span], found: Sequence[Span]) -> list[list[Span]]:
    """The spans that are only in `gold` or only in `found`, grouped by overlap."""
    groups: list[list[Span]] = []
    for span in sorted(set(gold) ^ set(found)):
        if not groups or span[0] > max(last for _, last in groups[-1]):
            groups.append([])
        groups[-1].append(span)
    return groups


def bracketed(tokens: Sequence[str], spans: Sequence[Span], shown: range) -> str:
    firsts, lasts = {a for a, _ in spans}, {b for _, b in spans}
    return " ".join("[" * (i in firsts) + tokens[i] + "]" * (i in lasts) for i in shown)


def list_errors(
    gold: Sequence[Sentence], found: Sequence[list[Span]]
) -> dict[str, list[str]]:
    """A line of text for each error, by kind, sorted by the words that are wrong."""
    errors: dict[str, list[tuple[str, str]]] = {kind: [] for kind in KINDS}
    for sentence, spans in zip(gold, found, strict=True):
        tokens = sentence.tokens
        for group in overlapping_errors(sentence.spans, spans):
            right = [span for span in group if span in sentence.spans]
            ours = [span for span in group if span not in right]
            near = range(group[0][0], max(last for _, last in group) + 1)
            wide = range(len(tokens))[max(near[0] - CONTEXT, 0) : near.stop + CONTEXT]
            line = bracketed(tokens, right or ours, wide)
            if right and ours:
                line += f"\tfound {bracketed(tokens, ours, near)}"
            kind = KINDS[bool(ours) + bool(ours and right)]
            errors[kind].append((bracketed(tokens, [], near).lower(), line))
    return {kind: [line for _, line in sorted(errors[kind])] for kind in KINDS}


class Answers(NamedTuple):
    """The same sentences twice: with the gold spans, and with the model's spans."""

    gold: list[Sentence]
    found: list[Sentence]


def side_by_side(
    text: RawText, gold: list[Sentence], mentions: list[Mention]
) -> Answers:
    """Put a raw text's gold (correct) mentions and found mentions on the same tokens.

    A found mention is never moved to fit the gold tokens, since that could make a wrong
    mention right. If it begins or ends inside a token, that token is cut in two. If it
    crosses into the next sentence, the two sentences are joined.
    """
    edges = sorted({edge for m in mentions for edge in (m.start, m.end)})
    tokens: list[str] = []
    starts: list[int] = []  # each token's offset in the text
    right: list[Span] = []  # the gold mentions, in characters
    breaks = set()
    for sentence, places in zip(gold, text.sentences, strict=True):
        for token, (a, b) in zip(sentence.tokens, places, strict=True):
            cuts = [a, *edges[bisect_right(edges, a) : bisect_left(edges, b)]]
            tokens += [token[i - a : j - a] for i, j in pairwise(cuts)]
            tokens.append(token[cuts[-1] - a :])
            starts += cuts
        right += [(places[first][0], places[last][1]) for first, last in sentence.spans]
        breaks.add(len(tokens))

    def in_tokens(offsets: list[Span]) -> list[Span]:
        return [
            (bisect_left(starts, a), bisect_left(starts, b) - 1) for a, b in offsets
        ]

    def in_sentences(spans: list[Span]) -> list[Sentence]:
        return [Sentence(*part) for part in at_breaks(tokens, spans, list(breaks))]

    found = in_tokens([(mention.start, mention.end) for mention in mentions])
    breaks -= {i for first, last in found for i in range(first + 1, last + 1)}
    return Answers(in_sentences(in_tokens(right)), in_sentences(found))


def answer(
    files: Files, find: Find, known: KnownNames | None, floor: float | None
) -> tuple[Answers, Answers]:
    """Run the model on the files. Return its mentions and its candidates, as Answers.

    There are no candidates if `floor` is None. If a file has raw text, the model gets
    that text and not the reader's tokens. The reader has cut those tokens at the edges
    of the gold mentions, so they would give the answer away.
    """
    both = Answers([], []), Answers([], [])
    for sentences, raw in files.contents:
        if sum(len(text.sentences) for text in raw) < len(sentences):
            tokens = [sentence.tokens for sentence in sentences]
            for answers, rows in zip(both, find(tokens, floor), strict=True):
                spans = ([span[:2] for span in row] for row in rows)
                answers.gold.extend(sentences)
                answers.found.extend(map(Sentence, tokens, spans))
            continue
        remaining = iter(sentences)
        for markup, group in groupby(raw, lambda text: text.markup):
            texts = list(group)
            results = find_mentions([t.text for t in texts], markup, known, find, floor)
            for text, *mentions in zip(texts, *results, strict=True):
                own = list(islice(remaining, len(text.sentences)))
                for answers, row in zip(both, mentions, strict=True):
                    gold, found = side_by_side(text, own, row)
                    answers.gold.extend(gold)
                    answers.found.extend(found)
    return both


def counts_of(gold: Gold, answers: Answers) -> Counts:
    """Count the correct, found and gold mentions, exactly as metrics.py would."""
    return count(gold.sentences, align(gold, answers.found, "the predictions"))


def count_test(model: Any, files: Files) -> Counts:
    """The counts that --score would give this model, for a training run's test set."""

    def find(rows: Tokens, floor: float | None) -> tuple[Rows, Rows]:
        return find_spans(model, rows, None, floor)

    return counts_of(gold_of(files), answer(files, find, None, None)[0])


def score_corpus(detector: Detecting, flags: argparse.Namespace) -> None:
    files = read_test(flags.score, **reading_options(vars(flags)))
    gold = gold_of(files)
    find, known = detector.tokens_with_candidates, detector.known_names
    mentions, candidates = answer(files, find, known, flags.candidates)
    counts = counts_of(gold, mentions)
    # A built-in test set is scored whole, as in published work, even though a few of
    # its sentences may also be in the training set.
    exempt = [is_published_test(files)] * len(counts)
    values: dict[str, Any] = Score.of(counts).as_dict()
    values |= coverage(trained_on(detector), gold.sentences, counts, exempt)
    lines = []
    if flags.errors:
        errors = list_errors(mentions.gold, without_nested(gold, mentions.found))
        values["errors"] = errors
        lines.append(", ".join(f"{len(errors[kind])} {kind}" for kind in KINDS))
        lines += [f"{kind}\t{line}" for kind in KINDS for line in errors[kind]]
    lines.append(f"{Score.of(counts)}{remarks(values | evidence(gold.sentences))}")
    if flags.candidates is not None:
        wide = Score.of(counts_of(gold, candidates))
        recall = wide.recall
        each = wide.found / wide.gold
        values |= {"candidate_recall": recall, "candidates_per_mention": each}
        lines += [f"candidates: recall {100 * recall:.2f}, {each:.2f} per gold mention"]
    if flags.format == "conll":
        print(*(conll_sentence(s.tokens, s.spans) for s in mentions.found), sep="\n")
        log.info("%s", "\n".join(lines))
    else:
        print(json.dumps(values) if flags.format == "json" else "\n".join(lines))
