"""Measures the bundled model's candidates, scores and tuning: results/linking.json."""

import json
import random
import tempfile
from pathlib import Path
from typing import Any

from data import Sentence
from detect import Detector
from experiments.records import write_result
from metrics import Score, count
from support.datasets.splits import load_test
from support.system.command import command
from support.training import Settings
from support.training.run import commit
from train import train

TESTS = ("conll03", "wikigold", "wnut17", "crossner/music")
FLOORS = (1, 0.1, 0.03, 0.01, 0.003, 0.001)
BANDS = {"0.99 or more": 0.99, "0.9 to 0.99": 0.9, "0.7 to 0.9": 0.7, "below 0.7": 0}
TUNED = ("crossner/ai", "crossner/music", "crossner/politics", "conll03")


def f1(detector: Detector, gold: list[Sentence]) -> float:
    return Score.of(count(gold, detector.detect_tokens(s.tokens for s in gold))).f1


def calibration(detector: Detector, gold: list[Sentence]) -> dict[str, list[int]]:
    """For each band of scores, how many mentions are right and how many there are."""
    bands = {band: [0, 0] for band in BANDS}
    found = detector.score_tokens(sentence.tokens for sentence in gold)
    for sentence, row in zip(gold, found, strict=True):
        for first, last, p in row:
            counts = bands[next(band for band, least in BANDS.items() if p >= least)]
            counts[0] += (first, last) in sentence.spans
            counts[1] += 1
    return bands


def tuned(corpus: str, draw: int) -> Detector:
    """train.py --init bundled, with no other flag, on fifty dev sentences."""
    fifty = random.Random(draw).sample(load_test(f"{corpus}:dev"), 50)
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "fifty.jsonl"), Path(folder, "run")
        path.write_text("".join(json.dumps(vars(s)) + "\n" for s in fifty))
        train(Settings.of(init="bundled", data=[str(path)]), out)
        return Detector.load(out)


def main() -> None:
    with command():
        detector = Detector.load()
        result: dict[str, Any] = {"candidates": {}, "calibration": {}, "tuning": {}}
        for test in TESTS:
            gold = load_test(test)
            result["calibration"][test] = calibration(detector, gold)
            for floor in FLOORS:
                found = detector.candidate_tokens((s.tokens for s in gold), floor)
                score = Score.of(count(gold, found))
                row = result["candidates"].setdefault(str(floor), {})
                row[test] = score.recall, score.found / score.gold
        for corpus in TUNED:
            gold = load_test(corpus)
            after = [f1(tuned(corpus, draw), gold) for draw in (1, 2, 3)]
            result["tuning"][corpus] = {"before": f1(detector, gold), "after": after}
        write_result("linking", result | {"commit": commit()})
        print(json.dumps(result))


if __name__ == "__main__":
    main()
