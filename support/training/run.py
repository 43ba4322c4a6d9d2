"""A training run's folder, and the three things in it.

- The record, metrics.json, has the settings, each epoch's results and the final scores.
- The kept model, model.json and model.pt, is usually the best so far on the dev set.
- The checkpoint, checkpoint.pt, has the last epoch's state, for --resume.

After an epoch the model is written first and the checkpoint second, each atomically. If
a run is killed between the two, resuming repeats that epoch and writes the same model.
"""

import json
import logging
import random
import re
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import torch

from data import Sentence
from metrics import Counts, Score, count, paired_test, pool_duplicates
from support import VERSION, UserError
from support.datasets.seen import TrainedOn
from support.datasets.splits import Splits
from support.models.folder import reporting_damage
from support.models.saved import save_model
from support.models.tagger import Tagger, predict
from support.system.files import PARTIAL, atomic, write_json
from support.system.machine import describe_hardware, load_checked, peak_memory_mb
from support.training.checkpoint import Snapshot, load_weights, weights_of
from support.training.fingerprints import check_unchanged, fingerprints
from support.training.report import log_epoch, measurable
from support.training.resolve import recorded
from support.training.settings import Settings, Values
from support.training.upgrade import upgrade_checkpoint, upgrade_record

log = logging.getLogger("bdrybot")

# The fields of a record that resuming reads, and their types.
FIELDS = {"settings": dict, "history": list, "directory": str, "peak_memory_mb": int}
FIELDS |= {"left_out": list}
FIELDS |= {"flags": dict, "scores_before": dict, "added": dict, "fingerprints": dict}
# The temporary files that a run leaves if it is killed while writing.
LEFTOVER = re.compile(rf"(model|metrics|checkpoint)\.(json|pt)\.\d+\{PARTIAL}")
SIGNIFICANT = 0.05  # a p-value below this counts as significant
# Chooses an epoch's sentences, given the model, the epoch and a random generator.
SampleEpoch = Callable[[Any, int, random.Random], Sequence[Sentence]]


@cache
def commit() -> str | None:
    """The git commit of this code, or None if the code is not in a git checkout."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--long"]
    try:
        done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    except OSError:
        return None
    return done.stdout.strip()


def read_record(folder: Path) -> Values:
    """The checked contents of the folder's metrics.json, or {} if there is none."""
    path = folder / "metrics.json"
    if not path.exists():
        return {}
    try:
        record: Values = json.loads(path.read_bytes())
        for name, kind in FIELDS.items():
            if not isinstance(record.get(name, kind()), kind):
                raise TypeError(f'"{name}" is not a {kind.__name__}')
        record = upgrade_record(record, folder)
        # These lines only check the record: each raises an error if a part is damaged.
        Settings(**recorded(record, "settings"))
        len(record["history"])
        for score in record.get("scores_before", {}).values():
            format(score["recall"], "f")
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UserError(f"{path}: not a training run's record ({error})") from error
    return record


def holds_something(folder: Path) -> bool:
    """Whether the folder has anything that a new run must not overwrite.

    The files of a run that stopped before finishing its first epoch do not count.
    """
    for path in folder.iterdir() if folder.exists() else ():
        if path.name == "metrics.json":
            if read_record(folder)["history"]:
                return True
        elif path.is_dir():
            if holds_something(path):
                return True
        elif path.name != ".lock" and not LEFTOVER.fullmatch(path.name):
            return True
    return False


def record_to_resume(folder: Path, resume: bool) -> Values:
    """The record of the run to resume, or {} if a new run may begin in the folder."""
    if not holds_something(folder):
        return {}
    if not (resume and (record := read_record(folder))):
        raise UserError(
            f"{folder} is not empty; choose another --out, "
            "or pass --resume if it holds a run to go on with"
        )
    if record["history"] and not (checkpoint := folder / "checkpoint.pt").exists():
        raise UserError(
            f"{checkpoint} is gone, so the run cannot be resumed; "
            "to train its model further, use --init"
        )
    return record


@dataclass
class Run:
    """A run whose data and settings are ready. It writes nothing until `begin`."""

    folder: Path
    record: Values  # the contents of metrics.json
    flags: Values  # only those that the user gave
    settings: Settings
    device: torch.device
    precision: str
    source: Splits
    target: Splits = field(default_factory=Splits)
    sample_epoch: SampleEpoch | None = None  # if None, each epoch is the training set
    history: list[Values] = field(default_factory=list)  # an entry for each epoch
    start: Counts | None = None  # the starting model's dev counts, in fine-tuning
    # The classes of model and adversary that a resumed run began with.
    classes: Values = field(default_factory=dict)
    trained_on: TrainedOn = TrainedOn()
    saved: tuple[int, TrainedOn] | None = None  # the saved model's epoch and trained_on
    rows: int = 0  # how many epochs this process has printed

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.pt"

    def begin(self) -> None:
        """Check that neither folder nor data has changed, and write the record.

        The caller must have locked the folder.
        """
        if record_to_resume(self.folder, bool(self.record)) != self.record:
            raise UserError(
                f"{self.folder} was in use by another run while the data was read"
            )
        prints = fingerprints(self.settings, self.source, self.target)
        check_unchanged(self.folder, self.record.get("fingerprints", prints), prints)
        for path in self.folder.glob(f"*{PARTIAL}"):
            if LEFTOVER.fullmatch(path.name):
                path.unlink()
        epochs = self.settings.epochs
        planned = self.record.get("settings", {}).get("epochs", epochs)
        if self.settings.adversarial and planned != epochs:
            log.warning(
                f"lambda's schedule spanned {planned} epochs and now spans {epochs}, "
                "so this run will differ from one begun with that --epochs"
            )
        self.write(
            settings=vars(self.settings),
            flags=self.flags,
            folder=str(self.folder),
            directory=str(Path.cwd()),  # where its relative paths start
            seed=self.settings.seed,
            version=VERSION,
            commit=self.record.get("commit") or commit(),
            precision=self.precision,
            hardware=describe_hardware(self.device),
            fingerprints=prints,
            left_out=self.source.left_out,  # so that resuming gives the same dev set
            history=self.record.get("history", []),
            **self.classes,
        )

    def write(self, **entries: object) -> None:
        self.record |= entries
        write_json(self.folder / "metrics.json", self.record)

    def restore(self, learner: Any) -> Snapshot:
        """Load any checkpoint into the learner, and return the best epoch so far.

        With no checkpoint, that is epoch 0. In fine-tuning, epoch 0 has the starting
        model's weights and dev F1.
        """
        if self.checkpoint.exists():
            with reporting_damage(self.checkpoint):
                state = load_checked(self.checkpoint)
                self.history = state["history"]
            state = upgrade_checkpoint(state, learner, self.settings)
            learner.load_state_dict(state["learner"])
            self.start = None if state["start"] is None else state["start"].numpy()
            self.record["best_epoch"] = state["kept"]
            log.info("resuming after epoch %d", len(self.history))
            return Snapshot(**state["best"])
        if not self.settings.tuning:
            return Snapshot()
        self.start = count(self.source.dev, predict(learner.average, self.source.dev))
        return Snapshot(0, Score.of(self.start).f1, weights_of(learner.average))

    def target_sample(self) -> list[Sentence]:
        """A sample of the target's sentences, to find mentions in after each epoch.

        An adversary adjusts itself to those mentions. --adapt only logs how frequent
        they are, so a smaller sample is enough.
        """
        most = 3000 if self.settings.adversarial else 300
        return self.target.train[:: 1 + len(self.target.train) // most]

    def sentences(
        self, model: Tagger, epoch: int, rng: random.Random
    ) -> Sequence[Sentence]:
        """The sentences to train on in this epoch. They are added to `trained_on`.

        With --adapt, `trained_on` gets the source's training set instead, since the
        epoch has noisy copies of it and target sentences without true labels.
        """
        choose = self.sample_epoch
        chosen = choose(model, epoch, rng) if choose else self.source.train
        labelled = self.source.train if self.settings.adapt else chosen
        self.trained_on = self.trained_on.plus(labelled)
        return chosen

    def has_done_harm(self, dev: Counts) -> bool:
        """Whether these dev counts are significantly worse than the starting model's.

        This is always False unless the run is fine-tuning with `reject_worse`.
        """
        if self.start is None or not self.settings.reject_worse:
            return False
        if Score.of(dev).f1 >= Score.of(self.start).f1:
            return False
        now = pool_duplicates(self.source.dev, dev)
        before = pool_duplicates(self.source.dev, self.start)
        return paired_test(now, before) < SIGNIFICANT

    def keep(self, model: Tagger, kept: Snapshot) -> None:
        """Save the model with the weights of `kept`, unless that is already done."""
        self.record["best_epoch"] = kept.epoch
        if (kept.epoch, self.trained_on) != self.saved:
            current = weights_of(model)
            load_weights(model, kept.weights)
            save_model(model, self.folder, self.trained_on)
            load_weights(model, current)
            self.saved = kept.epoch, self.trained_on

    def end_epoch(
        self, learner: Any, best: Snapshot, report: dict[str, float], dev: Counts
    ) -> None:
        """Add the epoch to the history, write the checkpoint, and print its row."""
        epoch = len(self.history) + 1
        devs = {"dev": measurable(Score.of(dev).as_dict(), self.settings)}
        if gold := self.target.dev:  # only reported: it never chooses the model
            counts = count(gold, predict(learner.average, gold))
            devs["target_dev"] = Score.of(counts).as_dict()
        entry = {"epoch": epoch, "precision": self.precision, **report, **devs}
        self.history.append(entry)
        state = {
            "learner": learner.state_dict(),
            "history": self.history,
            "best": vars(best),
            "kept": self.record["best_epoch"],
            "start": None if self.start is None else torch.from_numpy(self.start),
        }
        with atomic(self.checkpoint) as file:
            torch.save(state, file)
        self.record.pop("scores", None)  # any final scores are now out of date
        peak = max(peak_memory_mb() or 0, self.record.get("peak_memory_mb", 0))
        self.write(history=self.history, peak_memory_mb=peak)
        log_epoch(entry, with_header=not self.rows)
        self.rows += 1
