"""A finished run's scores, each with the text that it was measured on."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from data import Sentence
from metrics import Score, count, summary
from support.inference.saved import load_model
from support.inference.tagger import Tagger, predict
from support.training.run import Run
from support.training.stages import Corpora, Make

log = logging.getLogger("bdrybot")


def final_score(model: Tagger, gold: Sequence[Sentence]) -> dict[str, Any]:
    return summary(count(gold, predict(model, gold)))


def scores(model: Tagger, data: Corpora) -> dict[str, Any]:
    return {k: final_score(model, gold) for k, gold in data.scored.items()}


def prepare(run: Run, model: Tagger, data: Corpora) -> None:
    """Take what is needed of the model that the run goes on from. It may not last."""
    data.complete(run, model)
    if (run.settings.init or run.settings.adapt) and not run.checkpoint.exists():
        run.write(scores_before=scores(model, data))


def finish(run: Run, make: Make, data: Corpora) -> None:
    """Score the kept model."""
    if run.best_epoch == run.settings.epochs and not run.settings.keeps_last:
        log.info("the last epoch was the best: more --epochs may help")
    model = load_model(run.folder, make)
    model.to(run.device)
    names = data.source.names | {"target": data.target.names["test"]}
    run.record.setdefault("scores_before", {})
    run.record["scored_on"] = {
        k: f"{names[k]}, {len(gold):,} sentences" for k, gold in data.scored.items()
    }
    run.finish(model, scores(model, data))


def describe(record: dict[str, Any], out: Path) -> str:
    lines = [f"model of epoch {record['best_epoch']}, saved in {out}"]
    for part, after in record["scores"].items():
        line = f"{part:6} {Score(after['correct'], after['found'], after['gold'])}"
        if before := record["scores_before"].get(part):
            line += f"  (before: F1 {100 * before['f1']:.2f})"
        lines.append(f"{line}  on {record['scored_on'][part]}")
    return "\n".join(lines)
