"""The first stage of training: from settings to a run with its data."""

import logging
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bdry import Config, InputLayer
from data import Sentence
from support.adaptation.alignment import HIDING, WEIGHTING
from support.adaptation.partial import completed, missing_mentions, warn_if_partial
from support.adaptation.self_training import SelfTraining
from support.datasets.splits import Splits, layout_of, load_splits, load_target
from support.inference.tagger import Tagger
from support.system.files import locked
from support.system.machine import choose_device
from support.training.fingerprint import files_fingerprint
from support.training.resolve import for_tuning
from support.training.run import Run
from support.training.settings import Settings

log = logging.getLogger("bdrybot")

Make = Callable[[Config, InputLayer], Tagger]  # a model's class
# Chooses an epoch's sentences, given the model so far, the epoch and its randomness.
Lessons = Callable[[Any, int, random.Random], Sequence[Sentence]]


@dataclass
class Corpora:
    """What a run reads. `sampler` chooses each epoch's sentences, if not all."""

    source: Splits = field(default_factory=Splits)
    target: Splits = field(default_factory=Splits)
    sampler: Lessons | None = None

    def read(self, settings: Settings) -> dict[str, Any]:
        """Read what the settings name, and return the values that follow from it."""
        if settings.data:
            self.source = load_splits(settings.data, **layout_of(settings))
        if settings.target:
            self.target = load_target(settings.target, **layout_of(settings))
        if settings.adapt:
            self.sampler = SelfTraining(self.source.train, self.target.train)
            return {"rate_scale": self.sampler.rate_scale}
        if settings.init and not settings.target:
            return for_tuning(settings, self.source.train, self.source.dev)
        return {}

    def complete(self, run: Run, model: Tagger) -> None:
        """Add what --partial adds. The record keeps it, as the model will change."""
        source, begun = self.source, run.checkpoint.exists()
        if run.settings.partial:
            if not begun:
                run.write(added=missing_mentions(model, source.train + source.dev))
            for part in (source.train, source.dev):
                part[:] = completed(part, run.record.get("added", {}))
        elif run.settings.init and not begun and not self.sampler:
            warn_if_partial(model, source.train)

    @property
    def scored(self) -> dict[str, list[Sentence]]:
        """The labelled sets that the run has."""
        source = self.source
        parts = {"dev": source.dev, "test": source.test, "target": self.target.test}
        return {name: gold for name, gold in parts.items() if gold}

    def sentences(
        self, model: Any, epoch: int, rng: random.Random
    ) -> Sequence[Sentence]:
        return self.sampler(model, epoch, rng) if self.sampler else self.source.train


def departures(settings: Settings) -> str:
    """How a run of --adversarial differs from the paper's."""
    paper = Settings.of(recipe="paper", adversarial=True, target=settings.target)
    ours = {
        "the discriminator is not shown mentions": settings.alignment in HIDING,
        "source sentences are weighted to have as many mentions as the target": (
            settings.alignment in WEIGHTING
        ),
        f"the recipe is {settings.recipe}": settings.recipe != "paper",
        "mentions pay a toll": settings.toll,
        "the model has other sizes or layers": (
            replace(settings.config, toll=False) != paper.config or settings.bert
        ),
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
    asked: Settings,
    out: Path,
    resume: bool,
    device: str | None,
    sampler: Lessons | None,
) -> Iterator[tuple[Run, Corpora]]:
    """A run with its settings resolved and its data read. Its folder is locked."""
    where, data = choose_device(device), Corpora(sampler=sampler)
    run = Run(out, asked, resume, data.read)
    if run.settings.adversarial:
        log.info("%s", departures(run.settings))
    with locked(out):
        text = data.source.train + data.source.dev + data.target.train
        run.begin(text, where, files_fingerprint(run.settings))
        yield run, data
