"""Two uses of a dev set that the papers may have made, and train.py does not."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from experiments.records import write_sentences
from metrics import Counts, Score, count
from support.datasets.splits import load_splits, load_test
from support.models.tagger import predict
from support.training.run import Run


def with_more_dev(data: list[str], out: Path) -> Path:
    """Four fifths of the dev set join the training set. The rest choose the epoch."""
    corpus = load_splits(data)
    folder = out.with_name(f"{out.name}-data")
    dev = random.Random(0).sample(corpus.dev, len(corpus.dev))
    fifth = len(dev) // 5
    write_sentences(folder / "train.jsonl", corpus.train + dev[fifth:])
    write_sentences(folder / "dev.jsonl", dev[:fifth])
    return folder


@contextmanager
def watching(target: str) -> Iterator[None]:
    """Each epoch's history gains the target's dev and test F1. They choose nothing."""
    parts = {"target_dev": load_test(f"{target}:dev"), "target_test": load_test(target)}
    end_epoch = Run.end_epoch

    def watch(run: Run, learner: Any, report: dict[str, float], dev: Counts) -> None:
        for name, gold in parts.items():
            report[name] = Score.of(count(gold, predict(learner.average, gold))).f1
        end_epoch(run, learner, report, dev)

    with patch.object(Run, "end_epoch", watch):
        yield
