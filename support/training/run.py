"""A training run's folder: its record, its best model and its checkpoint.

After an epoch the best model is written first and the checkpoint second, each
atomically. A run killed between the two repeats that epoch and writes the same.
"""

import json
import logging
import random
import re
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import torch

from data import Sentence
from metrics import Counts, Score
from support import VERSION
from support.datasets.splits import Splits
from support.models.saved import save_model
from support.models.tagger import Tagger
from support.system.files import PARTIAL, atomic, write_json
from support.system.machine import describe_hardware, load_checked, peak_memory_mb
from support.training.checkpoint import Fallback, state_of, take_up
from support.training.fingerprints import (
    check_earlier_run,
    check_unchanged,
    fingerprints,
)
from support.training.resolve import Values, of_record
from support.training.settings import Settings

log = logging.getLogger("bdrybot")

# The fields of a record that resuming reads, and their types.
FIELDS = {"settings": dict, "history": list, "directory": str, "peak_memory_mb": int}
FIELDS |= {"scores_before": dict, "added": dict, "origins": dict, "fingerprints": dict}
LEFTOVER = re.compile(rf"(model|metrics|checkpoint)\.(json|pt)\.\d+\{PARTIAL}")
# Chooses an epoch's sentences, given the model so far, the epoch and its randomness.
Lessons = Callable[[Any, int, random.Random], Sequence[Sentence]]


@cache
def commit() -> str | None:
    """That of the code which this process has imported."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--long"]
    try:
        done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    except OSError:
        return None
    return done.stdout.strip()


def read_record(folder: Path) -> dict[str, Any] | None:
    path = folder / "metrics.json"
    if not path.exists():
        return None
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        for name, kind in FIELDS.items():
            if not isinstance(record.get(name, kind()), kind):
                raise TypeError(f'"{name}" is not a {kind.__name__}')
        of_record(record)
        len(record["history"])
        for score in record.get("scores_before", {}).values():
            format(score["f1"], "f")
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{path}: not a training run's record ({error})") from error
    return record


def holds_something(folder: Path) -> bool:
    """False for what a run leaves if it fails before its first epoch."""
    for path in folder.iterdir():
        if path.name == "metrics.json":
            if (read_record(folder) or {})["history"]:
                return True
        elif path.is_dir():
            if holds_something(path):
                return True
        elif path.name != ".lock" and not LEFTOVER.fullmatch(path.name):
            return True
    return False


def resumed_record(folder: Path, resume: bool) -> Values:
    """The record to go on from, or an empty one if a new run begins."""
    if not (folder.exists() and holds_something(folder)):
        return (read_record(folder) if resume else None) or {}
    if not (record := read_record(folder) if resume else None):
        raise ValueError(
            f"{folder} is not empty; choose another --out, "
            "or pass --resume if it holds a run to go on with"
        )
    if record["history"] and not (checkpoint := folder / "checkpoint.pt").exists():
        raise ValueError(f"{checkpoint} is gone; go on with --init instead")
    return record


@dataclass
class Run:
    """A run with its settings resolved and its data read. `begin` first writes."""

    folder: Path
    record: Values  # metrics.json, as it was found and then as it is written
    settings: Settings
    origins: dict[str, str]  # where each setting came from
    device: torch.device
    source: Splits
    target: Splits = field(default_factory=Splits)
    lessons: Lessons | None = None  # if not simply the training set
    history: list[Values] = field(default_factory=list)  # an entry for each epoch
    fallback: Fallback | None = None

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.pt"

    def begin(self) -> None:
        """Write the record, once the folder is locked."""
        if resumed_record(self.folder, bool(self.record)) != self.record:
            raise ValueError(f"{self.folder} was in use while the data was read")
        prints = fingerprints(self.settings, self.source, self.target)
        if self.checkpoint.exists() and "fingerprints" in self.record:
            check_unchanged(self.folder, self.record["fingerprints"], prints)
        elif self.checkpoint.exists():
            read = self.source.train + self.source.dev + self.target.train
            check_earlier_run(self.folder, self.record, self.settings, read)
        for path in self.folder.glob(f"*{PARTIAL}"):
            if LEFTOVER.fullmatch(path.name):
                path.unlink()
        epochs = self.settings.epochs
        planned = self.record.get("settings", {}).get("epochs", epochs)
        if self.settings.adversarial and planned != epochs:
            log.warning(
                f"lambda's ramp spanned {planned} epochs and now spans {epochs}, "
                "so this run will differ from one begun with that --epochs"
            )
        self.write(
            settings=vars(self.settings),
            origins=self.origins,
            folder=str(self.folder),
            directory=str(Path.cwd()),  # where its relative paths start
            seed=self.settings.seed,
            version=VERSION,
            commit=self.record.get("commit") or commit(),
            hardware=describe_hardware(self.device),
            fingerprints=prints,
            history=self.record.get("history", []),
        )

    def write(self, **entries: object) -> None:
        self.record |= entries
        write_json(self.folder / "metrics.json", self.record)

    def restore(self, learner: Any) -> None:
        """Give train.py's Learner the last finished epoch, if there is one."""
        if self.settings.fall_back:
            self.fallback = Fallback(learner.average, self.source.dev)
        if not self.checkpoint.exists():
            return
        try:
            state = load_checked(self.checkpoint)
            take_up(learner, state["optimiser"])
            if self.fallback:
                self.fallback.take_up(state["fallback"])
        except Exception as error:  # damage shows itself as almost any exception
            raise ValueError(f"{self.checkpoint} is damaged; use --init") from error
        self.history = state["history"]
        log.info("resuming after epoch %d", len(self.history))

    @property
    def best_epoch(self) -> int:
        """The first epoch with the best dev F1, from 1, or the last while that is 0."""
        scores = [epoch["dev"]["f1"] for epoch in self.history]
        if self.settings.keeps_last or not any(scores):
            return len(scores)
        return 1 + scores.index(max(scores))

    @property
    def kept_epoch(self) -> int:
        """`best_epoch`, unless tuning fell back on another. 0 is the starting model."""
        kept: int = self.history[self.best_epoch - 1].get(
            "fell_back_to", self.best_epoch
        )
        return kept

    def keep_model(self, model: Tagger, dev: Counts) -> None:
        epoch = len(self.history)
        if self.fallback:
            self.fallback.consider(model, epoch, dev)
        if self.best_epoch != epoch:
            return
        if self.fallback and self.fallback.is_needed(dev):
            self.history[-1]["fell_back_to"] = self.fallback.epoch
            model = self.fallback.model
        save_model(model, self.folder)

    def end_epoch(self, learner: Any, report: dict[str, float], dev: Counts) -> None:
        epoch = len(self.history) + 1
        score = Score.of(dev)
        self.history.append({"epoch": epoch, **report, "dev": score.as_dict()})
        self.keep_model(learner.average, dev)
        state = {"optimiser": state_of(learner), "history": self.history}
        if self.fallback:
            state["fallback"] = self.fallback.state()
        with atomic(self.checkpoint) as file:
            torch.save(state, file)
        self.record.pop("scores", None)  # they were another epoch's
        peak = max(peak_memory_mb() or 0, self.record.get("peak_memory_mb", 0))
        self.write(
            history=self.history, best_epoch=self.kept_epoch, peak_memory_mb=peak
        )
        shown = (f"{k.replace('_', ' ')} {round(v, 3):g}" for k, v in report.items())
        on_dev = f" {' + '.join(self.settings.data)} dev {score}" if score.gold else ""
        log.info("epoch %d:%s (%s)", epoch, on_dev, ", ".join(shown))

    def finish(self, model: Tagger, scores: dict[str, Any]) -> None:
        self.write(
            history=self.history,
            best_epoch=self.kept_epoch,
            model=asdict(model.config),
            scores=scores,
        )
