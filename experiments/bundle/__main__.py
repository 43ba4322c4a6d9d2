"""Rebuilds the bundled model (docs/model-card.md). Every stage and shard resumes.

A teacher learns from the labelled sets and labels varied text; a student reads both.
"""

import argparse
import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bdry import BdryBot
from data import Sentence, read_corpus
from detect import Detector
from experiments.bundle.labelled import conformed, labelled_sets, read_multiconer
from experiments.bundle.student import train_student, write_untrained
from experiments.bundle.teacher import train_teacher
from experiments.bundle.text import fetch, shards
from experiments.plan import CROSSNER
from experiments.records import scored, write_result
from support.datasets.splits import load_test
from support.inference.saved import BUNDLED, load_model, save_model
from support.system.command import command
from support.system.download import data_folder
from support.system.files import atomic
from support.training.run import read_record

log = logging.getLogger("bdrybot")

STAGES = ("teacher", "first", "labels", "student", "ship", "compare")
SHARDS, SHARD_WORDS = 40, 25_000
TESTS = ("conll03", "wikigold", "wnut17", "wnut16", *CROSSNER)


def finished(run: Path) -> bool:
    return "scores" in (read_record(run) or {})


def label(text: list[list[list[str]]], teacher: Path, paths: list[Path]) -> None:
    detector = Detector.load(teacher)
    for rows, path in zip(text, paths, strict=True):
        if not path.exists():
            log.info("labelling %s, of %d", path.name, len(paths))
            found = zip(rows, detector.detect_tokens(rows), strict=True)
            with atomic(path) as file:
                for tokens, spans in found:
                    line = json.dumps({"tokens": tokens, "spans": spans})
                    file.write(line.encode() + b"\n")


def scores(model: str | Path, tests: Sequence[str]) -> dict[str, Any]:
    detector, entries = Detector.load(model), {}
    for test in tests:
        gold = load_test(test)
        entries[test] = scored(gold, detector.detect_tokens(s.tokens for s in gold))
        print(f"{model}, {test}: F1 {100 * entries[test]['f1']:.2f}", flush=True)
    return entries


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--runs", type=Path, default=Path("runs"))
    add("--text", type=Path, default=data_folder() / "text", help="for the downloads")
    add("--stages", nargs="+", choices=STAGES, default=STAGES)
    flags = parser.parse_args()
    with command("interrupted; the same command goes on from here"):
        runs, files = flags.runs / "bundle", fetch(flags.text)
        todo = {stage for stage in flags.stages if not finished(runs / stage)}
        sets = labelled_sets(files["re-docred"])
        labels = [runs / "labels" / f"{i + 1}.jsonl" for i in range(SHARDS)]
        if "teacher" in todo:
            train_teacher(sets, runs / "teacher")
        if "first" in todo:  # the student needs no teacher to begin
            if not (runs / "untrained/model.pt").exists():
                write_untrained(sets, runs / "untrained")
            train_student(
                sets, runs / "untrained", runs / "first", epochs=6, learning_rate=0.003
            )
        if "labels" in todo:
            label(shards(files, SHARDS, SHARD_WORDS), runs / "teacher", labels)
        if "student" in todo:
            read: list[Sentence] = [s for path in labels for s in read_corpus(path)]
            sets["teacher"] = list(map(conformed, read))
            model = load_model(runs / "first", BdryBot)
            sets["multiconer1"] = list(read_multiconer(files["multiconer1"][0], model))
            train_student(
                sets,
                runs / "first",
                runs / "student",
                epochs=7,
                learning_rate=0.003,
                decay=0.4,
            )
        if "ship" in todo:  # and score it as shipped, with its 8-bit vectors
            save_model(load_model(runs / "student", BdryBot), BUNDLED, small=True)
            record = read_record(runs / "student") or {}
            write_result("bundled", record | {"tests": scores("bundled", TESTS)})
        if "compare" in todo:
            teacher, first = (
                scores(runs / "teacher", TESTS[:3]),
                scores(runs / "first", TESTS),
            )
            write_result("bundled-before", {"teacher": teacher, "first": first})


if __name__ == "__main__":
    main()
