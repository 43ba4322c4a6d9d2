"""detect.py --score, and its --errors: each of the mistakes once, by kind."""

import argparse
import json
import logging
from collections.abc import Sequence
from typing import Any

from data import Sentence, Span
from metrics import Score, count
from support.datasets.splits import load_test, reading_options
from support.detection.detecting import Detecting
from support.detection.documents import conll_sentence

log = logging.getLogger("bdrybot")

CONTEXT = 5  # words shown on each side of an error
KINDS = ("missed", "spurious", "wrong boundary")


def tangles(gold: Sequence[Span], found: Sequence[Span]) -> list[list[Span]]:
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
        for group in tangles(sentence.spans, spans):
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


def score_corpus(detector: Detecting, flags: argparse.Namespace) -> None:
    gold = load_test(flags.score, **reading_options(flags))
    tokens = [sentence.tokens for sentence in gold]
    found = detector.detect_tokens(tokens)
    score = Score.of(count(gold, found))
    values: dict[str, Any] = score.as_dict()
    lines = []
    if flags.errors:
        values["errors"] = errors = list_errors(gold, found)
        lines.append(", ".join(f"{len(errors[kind])} {kind}" for kind in KINDS))
        lines += [f"{kind}\t{line}" for kind in KINDS for line in errors[kind]]
    lines.append(str(score))
    if flags.candidates is not None:
        candidates = detector.candidate_tokens(tokens, flags.candidates)
        wide = Score.of(count(gold, candidates))
        recall, each = wide.recall, wide.found / max(wide.gold, 1)
        values |= {"candidate_recall": recall, "candidates_per_mention": each}
        lines += [f"candidates: recall {100 * recall:.2f}, {each:.2f} per gold mention"]
    if flags.format == "conll":
        print(*map(conll_sentence, tokens, found), sep="\n")
        log.info("%s", "\n".join(lines))
    else:
        print(json.dumps(values) if flags.format == "json" else "\n".join(lines))
