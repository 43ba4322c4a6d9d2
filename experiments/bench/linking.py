"""Measures the bundled model's candidates, calibration, known names and fine-tuning."""

import json
import random
import tempfile
from pathlib import Path
from typing import Any

from data import Sentence, read_corpus
from detect import Detector
from experiments.records import write_result, write_sentences
from metrics import Score, count
from support.datasets.splits import load_splits, load_test
from support.detection.choosing import Chooser
from support.system.command import command
from support.training.run import commit
from support.training.self_training import names_in
from train import train

TESTS = ("conll03", "wikigold", "wnut17", "crossner/music")
FLOORS = (1, 0.1, 0.03, 0.01, 0.003, 0.001)
BANDS = {"0.99 or more": 0.99, "0.9 to 0.99": 0.9, "0.7 to 0.9": 0.7, "below 0.7": 0}
TUNED = ("crossner/ai", "crossner/music", "crossner/politics", "wnut16", "wnut17")
LABELLED = 50
SEEDS = (1, 2, 3)
KNOWN = ("conll03", "wnut16", "wnut17", "crossner/music")
PARTLY = Path(__file__).parents[2] / "tests/inputs/partly-labelled.txt"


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


def tuned(text: list[Sentence], partial: bool = False, seed: int = 1) -> Detector:
    """Fine-tune the bundled model on these sentences, like train.py --init bundled."""
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "labels.jsonl"), Path(folder, "run")
        write_sentences(path, text)
        train(out, init="bundled", data=path, partial=partial, seed=seed)
        return Detector.load(out)


def tuning(detector: Detector, corpus: str) -> dict[str, Any]:
    """Test F1 after fine-tuning on dev sentences, chosen at random or by --to-label."""
    gold = load_test(corpus)
    dev = {" ".join(s.tokens): s for s in load_test(f"{corpus}:dev")}
    chooser = Chooser(detector, LABELLED)
    chooser.add({line: sentence.tokens for line, sentence in dev.items()})
    choices = {
        "random": [random.Random(seed).sample(list(dev), LABELLED) for seed in SEEDS],
        "doubted": [chooser.lines()] * len(SEEDS),
    }
    result: dict[str, Any] = {"before": f1(detector, gold)}
    for way, draws in choices.items():
        texts = [[dev[line] for line in lines] for lines in draws]
        pairs = zip(texts, SEEDS, strict=True)
        result[way] = {
            "f1": [f1(tuned(text, seed=seed), gold) for text, seed in pairs],
            "words": [sum(len(s.tokens) for s in text) for text in texts],
        }
    return result


def with_known_names(corpus: str) -> dict[str, list[float]]:
    """F1 and the candidates' recall, without and with the training set's names."""
    splits = load_splits([corpus])
    result = {}
    names = {" ".join(name) for s in splits.train for name in names_in(s)}
    for key, known in {"without": None, "with": names}.items():
        detector = Detector.load(known=known)
        wide = detector.candidate_tokens(s.tokens for s in splits.test)
        result[key] = [
            f1(detector, splits.test),
            Score.of(count(splits.test, wide)).recall,
        ]
    return result | {"names": [len(names)]}


def partly_labelled() -> dict[str, list[float]]:
    """Compare fine-tuning with and without --partial, on a partly labelled file.

    Each model gets two figures: its F1 on news, and its recall on the last quarter of
    the file, which is held out.
    """
    text = read_corpus(PARTLY)
    news = load_test("conll03")
    seen, unseen = text[: 3 * len(text) // 4], text[3 * len(text) // 4 :]
    detectors = {"before": Detector.load(), "plain": tuned(seen)}
    detectors["partial"] = tuned(seen, partial=True)
    return {
        key: [
            f1(d, news),
            Score.of(count(unseen, d.detect_tokens(s.tokens for s in unseen))).recall,
        ]
        for key, d in detectors.items()
    }


def main() -> None:
    with command():
        detector = Detector.load()
        result: dict[str, Any] = {"candidates": {}, "calibration": {}}
        for test in TESTS:
            gold = load_test(test)
            result["calibration"][test] = calibration(detector, gold)
            for floor in FLOORS:
                found = detector.candidate_tokens((s.tokens for s in gold), floor)
                score = Score.of(count(gold, found))
                row = result["candidates"].setdefault(str(floor), {})
                row[test] = score.recall, score.found / score.gold
        result["tuning"] = {corpus: tuning(detector, corpus) for corpus in TUNED}
        result["known"] = {corpus: with_known_names(corpus) for corpus in KNOWN}
        result["partial"] = partly_labelled()
        write_result("linking", result | {"commit": commit()})
        print(json.dumps(result))


if __name__ == "__main__":
    main()
