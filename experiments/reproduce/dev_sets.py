"""Two uses of a dev set that the papers may have made, and train.py does not."""

import json
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from metrics import Score, count
from support.datasets.splits import load_splits, load_test
from support.models.tagger import predict
from support.system.files import atomic
from support.training.run import Run
from support.training.settings import Settings


def with_more_dev(settings: Settings, out: Path) -> Settings:
    """Four fifths of the dev set join the training set. The rest choose the epoch."""
    corpus, folder = load_splits(settings.data), out.with_name(f"{out.name}-data")
    dev, fifth = (
        random.Random(0).sample(corpus.dev, len(corpus.dev)),
        len(corpus.dev) // 5,
    )
    for name, part in {"train": corpus.train + dev[fifth:], "dev": dev[:fifth]}.items():
        with atomic(folder / f"{name}.jsonl") as file:
            file.writelines(json.dumps(vars(s)).encode() + b"\n" for s in part)
    return replace(settings, data=(str(folder),))


@contextmanager
def watching(target: str) -> Iterator[None]:
    """Each epoch's history gains the target's dev and test F1. They choose nothing."""
    parts = {"target_dev": load_test(f"{target}:dev"), "target_test": load_test(target)}
    end_epoch = Run.end_epoch

    def watch(run: Run, optimiser: Any, report: dict[str, float], dev: Score) -> None:
        for name, gold in parts.items():
            report[name] = Score.of(count(gold, predict(optimiser.average, gold))).f1
        end_epoch(run, optimiser, report, dev)

    with patch.object(Run, "end_epoch", watch):
        yield
