"""The result files in experiments/results/."""

import base64
import json
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data import Sentence
from metrics import Counts, count, pool_duplicates, summary
from support.datasets.corpora import is_named
from support.system.files import atomic, write_json

RESULTS = Path(__file__).parent / "results"
LONG = 9  # words; a "mention" of this many is nearly always a pointer that ran away


def scored(
    gold: Sequence[Sentence], found: Iterable[Iterable[Sequence[float]]]
) -> dict[str, Any]:
    """The score, and each distinct sentence's counts (compressed) for a paired test."""
    found = [list(row) for row in found]
    counts = pool_duplicates(gold, count(gold, found))
    long = sum(m[1] - m[0] + 1 >= LONG for row in found for m in row)
    packed = base64.b64encode(zlib.compress(counts.astype("<u2").tobytes(), 9)).decode()
    return summary(counts) | {"long_mentions": long, "counts": packed}


def write_sentences(path: Path, sentences: Iterable[Sentence]) -> None:
    """As a file that train.py reads."""
    with atomic(path) as file:
        file.writelines(json.dumps(vars(s)).encode() + b"\n" for s in sentences)


def counts_of(entry: dict[str, Any]) -> Counts:
    packed = zlib.decompress(base64.b64decode(entry["counts"]))
    return np.frombuffer(packed, "<u2").reshape(-1, 3).astype(np.int64)


def write_result(name: str, record: dict[str, Any]) -> None:
    """Paths are cut to their last part: the rest is one machine's business."""
    for key in ("folder", "directory", "scored_on", "flags"):
        record.pop(key, None)
    if settings := record.get("settings"):
        for key in ("vectors", "init", "bert"):
            if (value := settings[key]) and (key != "bert" or settings["init"]):
                settings[key] = Path(value).name
        if settings["target"] and not is_named(settings["target"]):
            settings["target"] = Path(settings["target"]).name
        settings["data"] = [
            d if is_named(d) else Path(d).name for d in settings["data"]
        ]
    write_json(RESULTS / f"{name}.json", record)


def read_result(name: str) -> dict[str, Any] | None:
    path = RESULTS / f"{name}.json"
    return json.loads(path.read_bytes()) if path.exists() else None
