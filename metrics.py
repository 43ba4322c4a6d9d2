"""Exact-match precision, recall and F1 (BdryBot, section 4.1), and their error bars."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from data import Sentence

Counts = NDArray[np.int64]  # (sentences, 3): correct, found and gold mentions in each


@dataclass(frozen=True)
class Score:
    """How many mentions were correct, found (predicted) and gold (true).

    The counts are summed over a whole corpus. Scores are not averaged over sentences.
    """

    correct: int
    found: int
    gold: int

    @classmethod
    def of(cls, counts: Counts) -> "Score":
        return cls(*counts.sum(0).tolist())

    # Paper: does not define 0/0. We give 0, so that an empty corpus is not perfect.
    @property
    def precision(self) -> float:
        return self.correct / max(self.found, 1)

    @property
    def recall(self) -> float:
        return self.correct / max(self.gold, 1)

    @property
    def f1(self) -> float:
        """The F1 score as a fraction, which is 0 if no mention is correct."""
        return 2 * self.correct / max(self.found + self.gold, 1)

    def as_dict(self) -> dict[str, float]:
        rates = {"precision": self.precision, "recall": self.recall, "f1": self.f1}
        return asdict(self) | rates

    def __str__(self) -> str:
        P, R, F1 = 100 * self.precision, 100 * self.recall, 100 * self.f1
        return f"P {P:.2f}  R {R:.2f}  F1 {F1:.2f}"


def count(
    gold: Sequence[Sentence], predicted: Iterable[Iterable[Sequence[float]]]
) -> Counts:
    """The numbers of correct, found and gold mentions in each sentence.

    `predicted` has the mentions found in each sentence of `gold`. A mention is (first,
    last), perhaps followed by a probability. It is correct if both ends are right, and
    one that is listed twice counts once. The result is an array of integers with the
    shape (sentences, 3), also when there are no sentences.
    """
    rows = []
    for sentence, mentions in zip(gold, predicted, strict=True):
        found = {(mention[0], mention[1]) for mention in mentions}
        rows.append((len(found & set(sentence.spans)), len(found), len(sentence.spans)))
    return np.array(rows, dtype=np.int64).reshape(-1, 3)


def pool_duplicates(gold: Sequence[Sentence], counts: Counts) -> Counts:
    """Add up the rows of sentences that have the same text. The totals stay the same.

    A duplicate is no new evidence, so intervals and tests should get the pooled rows.
    """
    rows: dict[str, int] = {}
    places = [rows.setdefault("".join(s.tokens), len(rows)) for s in gold]
    pooled = np.zeros((len(rows), 3), np.int64)
    np.add.at(pooled, places, counts)
    return pooled


def bootstrap_interval(
    counts: Counts, level: float = 0.95, samples: int = 2000, seed: int = 0
) -> tuple[float, float]:
    """Where F1 would fall on other test sets like this one, by resampling sentences."""
    rng = np.random.default_rng(seed)
    n = len(counts)
    f1s = [Score.of(counts[rng.integers(n, size=n)]).f1 for _ in range(samples)]
    low, high = np.quantile(f1s, [(1 - level) / 2, (1 + level) / 2])
    return float(low), float(high)


def summary(counts: Counts) -> dict[str, Any]:
    """The score and its 95% interval, as a run's record and --json give them."""
    return Score.of(counts).as_dict() | {"f1_95": bootstrap_interval(counts)}


def paired_test(a: Counts, b: Counts, samples: int = 2000, seed: int = 0) -> float:
    """The two-sided p-value of two systems' gap in F1, by approximate randomisation.

    If the systems were equally good, swapping their answers on random sentences would
    often give a gap as wide as the one observed.

    Paper: reports significance, but does not say which test it used.
    """
    if a.shape != b.shape or (a[:, 2] != b[:, 2]).any():
        raise ValueError("a paired test needs both systems' counts on the same corpus")

    def gap(x: Counts, y: Counts) -> float:
        return abs(Score.of(x).f1 - Score.of(y).f1)

    rng = np.random.default_rng(seed)
    observed = gap(a, b)
    as_wide = 0
    for _ in range(samples):
        swap = rng.random((len(a), 1)) < 0.5
        as_wide += gap(np.where(swap, b, a), np.where(swap, a, b)) >= observed
    return (as_wide + 1) / (samples + 1)


def main(argv: Sequence[str] | None = None) -> None:
    """Score any system's predictions: python metrics.py GOLD PREDICTED"""
    from support.datasets.predictions import parse_flags, read_systems
    from support.datasets.seen import evidence, remarks
    from support.system.command import command

    flags = parse_flags(argv)
    with command():
        gold, systems = read_systems(flags)
        tables = [pool_duplicates(gold, count(gold, spans)) for spans in systems]
        counts, *other = tables
        score = Score.of(counts)
        result = summary(counts)
        low, high = result["f1_95"]
        text = (
            f"{score}  (95% interval {100 * low:.2f}-{100 * high:.2f})"
            f"{remarks(evidence(gold))}\n"
            f"{score.correct} correct, {score.found} found, {score.gold} gold"
        )
        if other:
            rival = Score.of(other[0])
            p = paired_test(counts, other[0])
            result |= {"against_f1": rival.f1, "p_value": p}
            text += f"\nagainst {rival}: p = {p:.4f}"
        print(json.dumps(result) if flags.json else text)


if __name__ == "__main__":
    main()
