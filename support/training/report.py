"""A finished run's scores, each with the text that it was measured on."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from data import Sentence
from metrics import Score, count, summary
from support.datasets.splits import Splits
from support.inference.saved import load_model
from support.inference.tagger import Tagger, predict
from support.training.run import Run
from support.training.stages import Make

log = logging.getLogger("bdrybot")


def final_score(model: Tagger, gold: Sequence[Sentence]) -> dict[str, Any]:
    return summary(count(gold, predict(model, gold)))


def finish(run: Run, make: Make, data: Splits, target: Splits) -> None:
    """Score the kept model, and the one that the run went on from."""
    settings = run.settings
    if run.best_epoch == settings.epochs and not settings.keeps_last:
        log.info("the last epoch was the best: more --epochs may help")
    parts = {"dev": data.dev, "test": data.test, "target": target.test}
    names = data.names | {"target": target.names["test"]}

    def scores(model: Tagger) -> dict[str, Any]:
        model.to(run.device)
        return {k: final_score(model, gold) for k, gold in parts.items() if gold}

    before = run.record.get("scores_before", {})
    if run.start and not before:
        try:
            before = scores(load_model(run.start, make))
        except ValueError as error:  # a resumed run needs it for nothing else
            log.warning("the starting model is not scored: %s", error)
    model = load_model(run.folder, make)
    after = scores(model)
    run.write(
        history=run.history,
        best_epoch=run.best_epoch,
        model=asdict(model.config),
        scores=after,
        scores_before=before,
        scored_on={k: f"{names[k]}, {len(parts[k]):,} sentences" for k in after},
    )


def describe(record: dict[str, Any], out: Path) -> str:
    lines = [f"model of epoch {record['best_epoch']}, saved in {out}"]
    for part, after in record["scores"].items():
        line = f"{part:6} {Score(after['correct'], after['found'], after['gold'])}"
        if before := record["scores_before"].get(part):
            line += f"  (before: F1 {100 * before['f1']:.2f})"
        lines.append(f"{line}  on {record['scored_on'][part]}")
    return "\n".join(lines)
