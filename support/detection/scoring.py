"""detect.py --score, and its --errors: each of the mistakes once, by kind."""

import argparse
import json
import logging
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from data import Sentence, Span
from metrics import Score, count
from support.datasets.predictions import Gold, Spans, align, read_gold, without_nested
from support.datasets.splits import reading_options
from support.detection.detecting import Detecting
from support.detection.documents import conll_sentence
from support.detection.mentions import Mention
from support.readers.records import RawText

log = logging.getLogger("bdrybot")

CONTEXT = 5  # words shown on each side of an error
KINDS = ("missed", "spurious", "wrong boundary")


def overlapping_errors(gold: Sequence[Span], found: Sequence[Span]) -> list[list[Span]]:
    """The spans that only one side has, with those that overlap in one group."""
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
    """The errors of each kind, in the order of their names."""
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


def on_tokens(text: RawText, mentions: list[Mention]) -> Spans:
    """Mentions of the raw text as spans of the gold's tokens, sentence by sentence."""
    rows: Spans = [[] for _ in text.sentences]
    openings = [tokens[0][0] for tokens in text.sentences]
    for mention in mentions:
        s = bisect_right(openings, mention.start) - 1
        tokens = text.sentences[s]
        first = bisect_right(tokens, mention.start, key=lambda token: token[0]) - 1
        last = bisect_left(tokens, mention.end, key=lambda token: token[1])
        rows[s].append((first, min(last, len(tokens) - 1)))  # a known name may go on
    return rows


def find(
    gold: Gold, detector: Detecting, floor: float | None
) -> tuple[list[Sentence], list[Sentence]]:
    """The gold's sentences with the detector's mentions, and with its candidates.

    Without a floor the two are the same. Raw text is detected as it stands: the reader
    has cut its tokens at the gold's edges, which would give the answer away.
    """

    def in_tokens(rows: list[list[str]]) -> Any:
        if floor is None:
            return [detector.detect_tokens(rows)] * 2
        return detector.tokens_with_candidates(rows, floor)

    def in_texts(texts: list[str], markup: str | None) -> Any:
        if floor is None:
            return [detector.detect_together(texts, markup)] * 2
        return detector.with_candidates(texts, floor, markup)

    both: tuple[Spans, Spans] = [], []
    for file in gold.files:
        if sum(len(text.sentences) for text in file.raw) < len(file.sentences):
            answers = in_tokens([sentence.tokens for sentence in file.sentences])
            for rows, found in zip(both, answers, strict=True):
                rows += [[span[:2] for span in row] for row in found]
            continue
        for markup, group in groupby(file.raw, lambda text: text.markup):
            texts = list(group)
            answers = in_texts([text.text for text in texts], markup)
            for rows, found in zip(both, answers, strict=True):
                for text, mentions in zip(texts, found, strict=True):
                    rows += on_tokens(text, mentions)
    tokens = [sentence.tokens for sentence in gold.sentences]
    return list(map(Sentence, tokens, both[0])), list(map(Sentence, tokens, both[1]))


def score_of(gold: Gold, found: list[Sentence]) -> Score:
    """Counted as metrics.py counts any system's file."""
    return Score.of(count(gold.sentences, align(gold, found, "the predictions")))


def score_corpus(detector: Detecting, flags: argparse.Namespace) -> None:
    gold = read_gold(flags.score, reading_options(vars(flags)))
    found, candidates = find(gold, detector, flags.candidates)
    score = score_of(gold, found)
    values: dict[str, Any] = score.as_dict()
    lines = []
    if flags.errors:
        errors = list_errors(gold.sentences, without_nested(gold, found))
        values["errors"] = errors
        lines.append(", ".join(f"{len(errors[kind])} {kind}" for kind in KINDS))
        lines += [f"{kind}\t{line}" for kind in KINDS for line in errors[kind]]
    lines.append(str(score))
    if flags.candidates is not None:
        wide = score_of(gold, candidates)
        recall = wide.recall
        each = wide.found / wide.gold
        values |= {"candidate_recall": recall, "candidates_per_mention": each}
        lines += [f"candidates: recall {100 * recall:.2f}, {each:.2f} per gold mention"]
    if flags.format == "conll":
        print(*(conll_sentence(s.tokens, s.spans) for s in found), sep="\n")
        log.info("%s", "\n".join(lines))
    else:
        print(json.dumps(values) if flags.format == "json" else "\n".join(lines))
