"""A training run's folder: its record, its best model and its checkpoint.

After an epoch the best model is written first and the checkpoint second, each
atomically. A run killed between the two repeats that epoch and writes the same.
"""

import hashlib
import json
import logging
import subprocess
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from data import Sentence
from support.inference.saved import save_model
from support.inference.tagger import Tagger
from support.system.files import PARTIAL, atomic, write_json
from support.system.machine import describe_hardware, peak_memory_mb
from support.training.optimiser import Optimiser
from support.training.settings import Settings, flag

log = logging.getLogger("bdrybot")

MAY_CHANGE = {"epochs", "patience"}  # on resuming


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
        elif holds_something(path) if path.is_dir() else path.suffix != PARTIAL:
            return True
    return False


class Run:
    """Opening one only checks the folder. Nothing is written before `begin`."""

    def __init__(self, folder: Path, settings: Settings, resume: bool) -> None:
        self.folder, self.settings = folder, settings
        self.checkpoint = folder / "checkpoint.pt"
        self.history: list[dict[str, Any]] = []
        used = folder.exists() and holds_something(folder)
        self.record = (read_record(folder) if resume and used else None) or {}
        if self.record:
            if "toll" not in self.record["settings"]:  # format 1, in any recipe
                self.record["settings"]["toll"] = False
                self.settings = settings = replace(settings, toll=False)
            earlier = Settings.of(**self.record["settings"])
            for name, value in vars(earlier).items():
                if name not in MAY_CHANGE and value != getattr(settings, name):
                    raise ValueError(
                        f"{folder} was trained with {flag(name)} {value}; "
                        "resume with the same settings, or choose another --out"
                    )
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
        for leftover in self.folder.glob(f"*{PARTIAL}"):
            leftover.unlink()
        self.write(
            settings=asdict(self.settings),
            seed=self.settings.seed,
            commit=self.record.get("commit") or commit(),
            hardware=describe_hardware(device),
            data_fingerprint=fingerprint,
            history=self.record.get("history", []),
        )

    def write(self, **entries: object) -> None:
        self.record |= entries
        write_json(self.folder / "metrics.json", self.record)

    def restore(self, optimiser: Optimiser[Any]) -> None:
        """Take up the last finished epoch, if there is one."""
        if not self.checkpoint.exists():
            return
        try:
            state = torch.load(self.checkpoint, "cpu", weights_only=True)
            optimiser.load_state_dict(state["optimiser"])
        except Exception as error:  # damage shows itself as almost any exception
            raise ValueError(
                f"{self.checkpoint} is damaged; use --init instead"
            ) from error
        self.history = state["history"]
        log.info("resuming after epoch %d", len(self.history))

    @property
    def best_epoch(self) -> int:
        """The first epoch with the best dev F1, from 1, or the last while that is 0.

        For --adapt it is the last: source dev would pick the least adapted round.
        """
        scores = [epoch["dev"]["f1"] for epoch in self.history]
        if self.settings.adapt or not any(scores):
            return len(scores)
        return 1 + scores.index(max(scores))

    def end_epoch(self, optimiser: Optimiser[Any], entry: dict[str, Any]) -> None:
        self.history.append({"epoch": len(self.history) + 1} | entry)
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

    def finish(self, model: Tagger, scores: dict[str, Any]) -> None:
        """`model` gives the sizes really used, which --init takes from its model."""
        self.record |= {"history": self.history, "best_epoch": self.best_epoch}
        self.write(model=asdict(model.config), scores=scores)
