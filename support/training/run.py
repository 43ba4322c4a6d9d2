"""A training run's folder: its record, its best model and its checkpoint.

After an epoch the best model is written first and the checkpoint second, each
atomically. A run killed between the two repeats that epoch and writes the same.
"""

import hashlib
import json
import logging
import re
import subprocess
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from data import Sentence
from metrics import Score
from support.inference.saved import save_model
from support.inference.tagger import Tagger
from support.system.files import PARTIAL, atomic, write_json
from support.system.machine import describe_hardware, load_checked, peak_memory_mb
from support.training.optimiser import Optimiser
from support.training.settings import FIXED_BY_INIT, Settings, flag

log = logging.getLogger("bdrybot")

MAY_CHANGE = {"epochs", "patience"}  # on resuming
# These may have moved, so only their last part is compared, and the data's content.
PATHS = ("data", "target", "vectors", "init", "bert")
LEFTOVER = re.compile(rf"(model|metrics|checkpoint)\.(json|pt)\.\d+\{PARTIAL}")


def commit() -> str | None:
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--long"]
    try:
        return (
            subprocess.run(command, cwd=root, capture_output=True)
            .stdout.decode()
            .strip()
        )
    except OSError:
        return None


def read_record(folder: Path) -> dict[str, Any] | None:
    path = folder / "metrics.json"
    if not path.exists():
        return None
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        record["settings"].setdefault("toll", False)  # format 1, in any recipe
        record["settings"].setdefault("keep_last", False)
        Settings.of(**record["settings"]), len(record["history"])
    except (ValueError, KeyError, TypeError) as error:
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


def check_same(folder: Path, earlier: Settings, now: Settings) -> None:
    def essence(name: str, value: Any) -> Any:
        if name not in PATHS or not value:
            return value
        return [Path(v).name for v in ([value] if isinstance(value, str) else value)]

    free = MAY_CHANGE | ({"vectors", *FIXED_BY_INIT} if earlier.init else set())
    for name, value in earlier.as_record().items():
        if name not in free and essence(name, value) != essence(name, vars(now)[name]):
            raise ValueError(
                f"{folder} was trained with {flag(name)} {value}; "
                "resume with the same settings, or choose another --out"
            )


class Run:
    """Opening one only checks the folder. Nothing is written before `begin`."""

    def __init__(self, folder: Path, settings: Settings, resume: bool) -> None:
        self.folder, self.settings = folder, settings
        self.checkpoint, self.device = folder / "checkpoint.pt", torch.device("cpu")
        self.history: list[dict[str, Any]] = []
        self.pace = 1.0  # multiplies every learning rate
        used = folder.exists() and holds_something(folder)
        self.record = (read_record(folder) if resume and used else None) or {}
        if self.record:
            earlier = self.record["settings"]
            self.settings = settings.filled(earlier)
            check_same(folder, Settings.of(**earlier), self.settings)
            if self.record["history"] and not self.checkpoint.exists():
                raise ValueError(
                    f"{self.checkpoint} is gone; go on with --init instead"
                )
        elif used:
            raise ValueError(
                f"{folder} is not empty; choose another --out, "
                "or pass --resume if it holds a run to go on with"
            )

    def begin(self, sentences: Sequence[Sentence], device: torch.device) -> None:
        """Write the record. `sentences` is all the run reads, to notice a change."""
        text = json.dumps([(s.tokens, s.spans) for s in sentences])
        fingerprint = hashlib.sha256(text.encode()).hexdigest()[:16]
        if self.checkpoint.exists() and self.record["data_fingerprint"] != fingerprint:
            raise ValueError(
                f"the data changed since {self.folder} began; use a new --out"
            )
        for path in self.folder.glob(f"*{PARTIAL}"):
            if LEFTOVER.fullmatch(path.name):
                path.unlink()
        planned = self.record.get("settings", {}).get("epochs", self.settings.epochs)
        if self.settings.adversarial and planned != self.settings.epochs:
            log.warning(
                "lambda's ramp spanned %d epochs and now spans %d, so this run will "
                "differ from one begun with that --epochs",
                planned,
                self.settings.epochs,
            )
        self.device = device
        self.write(
            settings=self.settings.as_record(),
            directory=str(Path.cwd()),  # where its relative paths start
            seed=self.settings.seed,
            commit=self.record.get("commit") or commit(),
            hardware=describe_hardware(device),
            data_fingerprint=fingerprint,
            history=self.record.get("history", []),
        )

    @property
    def start(self) -> str | Path | None:
        """The saved model that this run goes on from, if any."""
        source = self.folder / "source" if self.settings.adapt else None
        return self.settings.init or source

    def adopt(self, model: Tagger) -> None:
        """Under --init the sizes and vectors are the model's, not the recipe's."""
        if init := self.settings.init:
            used: dict[str, Any] = asdict(model.config) | {
                "vectors": init,
                "bert": init if model.inputs.context else None,
                "freeze_vectors": not model.inputs.vocabulary.tuned,
                "pretrained_words": len(model.inputs.vocabulary.words),
            }
            known = {k: v for k, v in used.items() if hasattr(self.settings, k)}
            self.settings = replace(self.settings, **known)
            self.write(settings=self.settings.as_record())

    def write(self, **entries: object) -> None:
        self.record |= entries
        write_json(self.folder / "metrics.json", self.record)

    def restore(self, optimiser: Optimiser[Any]) -> None:
        """Set the pace, and take up the last finished epoch if there is one."""
        optimiser.pace = self.pace
        if not self.checkpoint.exists():
            return
        try:
            state = load_checked(self.checkpoint)
            optimiser.load_state_dict(state["optimiser"])
        except Exception as error:  # damage shows itself as almost any exception
            raise ValueError(
                f"{self.checkpoint} is damaged; use --init instead"
            ) from error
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
        self, optimiser: Optimiser[Any], report: dict[str, float], dev: Score
    ) -> None:
        epoch = len(self.history) + 1
        self.history.append({"epoch": epoch, **report, "dev": dev.as_dict()})
        if self.best_epoch == len(self.history):
            save_model(optimiser.average, self.folder)
        with atomic(self.checkpoint) as file:
            torch.save(
                {"optimiser": optimiser.state_dict(), "history": self.history}, file
            )
        self.record.pop("scores", None)  # they were another epoch's
        peak = max(peak_memory_mb() or 0, self.record.get("peak_memory_mb", 0))
        self.write(
            history=self.history, best_epoch=self.best_epoch, peak_memory_mb=peak
        )
        shown = (f"{k.replace('_', ' ')} {round(v, 3):g}" for k, v in report.items())
        score = f" {' + '.join(self.settings.data)} dev {dev}" if dev.gold else ""
        log.info("epoch %d:%s (%s)", epoch, score, ", ".join(shown))
