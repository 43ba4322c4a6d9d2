"""Before and after the training loop: a run gets its data, and then its scores."""

import logging
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from at_bdry import HIDING, WEIGHTING
from data import Sentence
from metrics import Score, count, summary
from support.datasets.splits import Splits, load_splits, load_target, reading_options
from support.models.saved import load_model
from support.models.tagger import Make, Tagger, predict
from support.system.files import locked
from support.system.machine import choose_device
from support.training.partial import completed, missing_mentions, warn_if_partial
from support.training.resolve import for_tuning
from support.training.run import Run, files_fingerprint
from support.training.self_training import SelfTraining
from support.training.settings import Settings

log = logging.getLogger("bdrybot")

# Chooses an epoch's sentences, given the model so far, the epoch and its randomness.
Lessons = Callable[[Any, int, random.Random], Sequence[Sentence]]


def final_score(model: Tagger, gold: Sequence[Sentence]) -> dict[str, Any]:
    return summary(count(gold, predict(model, gold)))


@dataclass
class Corpora:
    """What a run reads. `sampler` chooses each epoch's sentences, if not all."""

    source: Splits = field(default_factory=Splits)
    target: Splits = field(default_factory=Splits)
    sampler: Lessons | None = None

    def read(self, settings: Settings) -> dict[str, Any]:
        """Read what the settings name, and return the values that follow from it."""
        if settings.data and not self.source.train:
            self.source = load_splits(settings.data, **reading_options(settings))
        if settings.target:
            self.target = load_target(settings.target, **reading_options(settings))
            adapting = SelfTraining(self.source.train, self.target.train)
        if settings.adversarial and adapting.as_tidy_as_source():
            log.warning(
                "the target is about as tidy as the source, where --adversarial gains "
                "little and can do harm; it is better to label fifty of its sentences "
                "and tune on them with --init"
            )
        if settings.adapt:
            if self.source.train:
                adapting.announce()
            self.sampler = adapting
            return {"rate_scale": adapting.rate_scale}
        if settings.init and not settings.target:
            return for_tuning(settings, self.source.train, self.source.dev)
        return {}

    def prepare(self, run: Run, model: Tagger) -> None:
        """Record what is needed of the model that the run goes on from, which will
        change: the mentions that --partial adds, and its scores.
        """
        source, begun = self.source, run.checkpoint.exists()
        if run.settings.partial:
            if not begun:
                run.write(added=missing_mentions(model, source.train + source.dev))
            for part in (source.train, source.dev):
                part[:] = completed(part, run.record.get("added", {}))
        elif run.settings.init and not begun and not self.sampler:
            warn_if_partial(model, source.train)
        if (run.settings.init or run.settings.adapt) and not begun:
            run.write(scores_before=self.scores(model))

    @property
    def scored(self) -> dict[str, list[Sentence]]:
        """The labelled sets that the run has."""
        source = self.source
        parts = {"dev": source.dev, "test": source.test, "target": self.target.test}
        return {name: gold for name, gold in parts.items() if gold}

    def scores(self, model: Tagger) -> dict[str, Any]:
        return {k: final_score(model, gold) for k, gold in self.scored.items()}

    def finish(self, run: Run, make: Make | None) -> None:
        """Score the kept model."""
        if run.best_epoch == run.settings.epochs and not run.settings.keeps_last:
            log.info("the last epoch was the best: more --epochs may help")
        model = load_model(run.folder, make)
        model.to(run.device)
        names = self.source.names | {"target": self.target.names["test"]}
        run.record.setdefault("scores_before", {})
        run.record["scored_on"] = {
            k: f"{names[k]}, {len(gold):,} sentences" for k, gold in self.scored.items()
        }
        run.finish(model, self.scores(model))


def departures(settings: Settings) -> str:
    """How a run of --adversarial differs from the paper's."""
    paper = Settings.of(recipe="paper", adversarial=True, target=settings.target)
    alignment, sizes = settings.alignment, replace(settings.config, toll=False)
    ours = {
        "the discriminator is not shown mentions": alignment in HIDING,
        "source sentences are weighted by their mentions": alignment in WEIGHTING,
        f"the recipe is {settings.recipe}": settings.recipe != "paper",
        "mentions pay a toll": settings.toll,
        "the model has other sizes or layers": sizes != paper.config or settings.bert,
    }
    if not any(ours.values()):
        return "AT-Bdry as published"
    without = ", without --init" if settings.init else ""
    return (
        f"AT-Bdry, unlike the paper in that {', '.join(filter(ours.get, ours))}; "
        f"--alignment literal --recipe paper gives the published method{without}"
    )


@contextmanager
def begun(
    asked: Settings, out: Path, resume: bool, device: str | None, data: Corpora
) -> Iterator[Run]:
    """A run with its settings resolved and its data read. Its folder is locked."""
    where, run = choose_device(device), Run(out, asked, resume, data.read)
    if run.settings.adversarial:
        log.info("%s", departures(run.settings))
    with locked(out):
        text = data.source.train + data.source.dev + data.target.train
        run.begin(text, where, files_fingerprint(run.settings))
        yield run


def describe(record: dict[str, Any], out: Path) -> str:
    lines = [f"model of epoch {record['best_epoch']}, saved in {out}"]
    for part, after in record["scores"].items():
        line = f"{part:6} {Score(after['correct'], after['found'], after['gold'])}"
        if before := record["scores_before"].get(part):
            line += f"  (before: F1 {100 * before['f1']:.2f})"
        lines.append(f"{line}  on {record['scored_on'][part]}")
    return "\n".join(lines)
