"""A training run's folder: its record, its best model and its checkpoint.

After an epoch the best model is written first and the checkpoint second, each
atomically. A run killed between the two repeats that epoch and writes the same.
"""

import hashlib
import json
import logging
import re
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Protocol

import torch

from data import Sentence
from metrics import Score
from support.datasets.corpora import locate
from support.datasets.splits import reading_options
from support.models.saved import save_model
from support.models.tagger import Tagger
from support.system.download import digest
from support.system.files import PARTIAL, atomic, write_json
from support.system.machine import describe_hardware, load_checked, peak_memory_mb
from support.training.resolve import Values, of_record, resolve
from support.training.settings import Settings

log = logging.getLogger("bdrybot")

# The fields of a record that resuming reads, and their types.
FIELDS = {"settings": dict, "history": list, "directory": str, "peak_memory_mb": int}
FIELDS |= {"scores_before": dict, "added": dict, "origins": dict}
LEFTOVER = re.compile(rf"(model|metrics|checkpoint)\.(json|pt)\.\d+\{PARTIAL}")


class Optimising(Protocol):
    """What a run keeps of train.py's Optimiser. `average` is the model to save."""

    average: Any

    def state_dict(self) -> dict[str, Any]: ...
    def load_state_dict(self, state: dict[str, Any]) -> None: ...


def commit() -> str | None:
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
        of_record(record), len(record["history"])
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


def short_hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def files_fingerprint(settings: Settings) -> str:
    """The bytes that training reads, and how. No change to the tokeniser alters it."""
    sources = [locate(source) for source in settings.data]
    paths = [p for s in sources for part in ("train", "dev") for p in s.get(part, [])]
    if settings.target:
        parts = locate(settings.target)
        paths += parts.get("train") or parts.get("dev") or parts["test"]
    options = {k: v for k, v in reading_options(settings).items() if v is not None}
    hashes = [digest(path, git_blob=False) for path in paths if path.is_file()]
    return short_hash([hashes, sorted(options.items())])


def check_data(folder: Path, record: Values, tokens: str, files: str | None) -> None:
    """A file saved again with the same sentences has not changed either."""
    if record.get("data_fingerprint") == tokens:
        return
    if "files_fingerprint" not in record:
        log.warning(
            f"{folder} does not record its files, and their sentences are not as they "
            "were. Unless you changed them, this release only splits them differently"
        )
    elif files and record["files_fingerprint"] == files:
        log.warning("the files are unchanged, but this release reads them differently")
    else:
        raise ValueError(f"the data changed since {folder} began; use a new --out")


class Run:
    """Opening one checks the folder and resolves the settings. `begin` first writes."""

    def __init__(
        self,
        folder: Path,
        settings: Settings,
        resume: bool,
        size: Callable[[Settings], Values] = lambda settings: {},
    ) -> None:
        self.folder, self.resume = folder, resume
        self.checkpoint, self.device = folder / "checkpoint.pt", torch.device("cpu")
        self.history: list[dict[str, Any]] = []
        self.record = resumed_record(folder, resume)
        self.settings, self.origins = resolve(settings, folder, self.record, size)

    def begin(
        self,
        sentences: Sequence[Sentence],
        device: torch.device,
        files: str | None = None,
    ) -> None:
        """Write the record. All the `sentences` that the run reads, and the fingerprint
        of their `files`, are there to notice a change.
        """
        if files and resumed_record(self.folder, self.resume) != self.record:
            raise ValueError(f"{self.folder} was in use while the data was read")
        tokens = short_hash([(s.tokens, s.spans) for s in sentences])
        if self.checkpoint.exists():
            check_data(self.folder, self.record, tokens, files)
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
        self.device = device
        self.write(
            settings=self.settings.as_record(),
            origins=self.origins,
            directory=str(Path.cwd()),  # where its relative paths start
            seed=self.settings.seed,
            commit=self.record.get("commit") or commit(),
            hardware=describe_hardware(device),
            data_fingerprint=tokens,
            files_fingerprint=files,
            history=self.record.get("history", []),
        )

    def write(self, **entries: object) -> None:
        self.record |= entries
        write_json(self.folder / "metrics.json", self.record)

    def restore(self, optimiser: Optimising) -> None:
        """Take up the last finished epoch, if there is one."""
        if not self.checkpoint.exists():
            return
        try:
            state = load_checked(self.checkpoint)
            optimiser.load_state_dict(state["optimiser"])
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

    def end_epoch(
        self, optimiser: Optimising, report: dict[str, float], dev: Score
    ) -> None:
        epoch = len(self.history) + 1
        self.history.append({"epoch": epoch, **report, "dev": dev.as_dict()})
        if self.best_epoch == len(self.history):
            save_model(optimiser.average, self.folder)
        with atomic(self.checkpoint) as file:
            state = optimiser.state_dict()
            torch.save({"optimiser": state, "history": self.history}, file)
        self.record.pop("scores", None)  # they were another epoch's
        peak = max(peak_memory_mb() or 0, self.record.get("peak_memory_mb", 0))
        self.record |= {"history": self.history, "best_epoch": self.best_epoch}
        self.write(peak_memory_mb=peak)
        shown = (f"{k.replace('_', ' ')} {round(v, 3):g}" for k, v in report.items())
        score = f" {' + '.join(self.settings.data)} dev {dev}" if dev.gold else ""
        log.info("epoch %d:%s (%s)", epoch, score, ", ".join(shown))

    def finish(self, model: Tagger, scores: dict[str, Any]) -> None:
        self.record |= {"history": self.history, "best_epoch": self.best_epoch}
        self.write(model=asdict(model.config), scores=scores)
