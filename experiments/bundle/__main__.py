"""Rebuilds the bundled model by distillation (see docs/model-card.md).

A large model, the teacher, and a small one, the student, first train on the labelled
sets. The teacher then labels unlabelled text, mostly where the student is least
confident. The student trains further on both kinds of labels. After an interruption,
run the same command again to resume.
"""

import argparse
import json
import logging
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

from bdry import BdryBot
from data import Sentence, read_corpus
from detect import Detector
from experiments.bundle.distillation import least_sure, read_labels, write_labels
from experiments.bundle.grammar import Grammar
from experiments.bundle.labelled import labelled_sets, read_multiconer, typed_names
from experiments.bundle.student import train_student, write_untrained
from experiments.bundle.teacher import train_teacher
from experiments.bundle.text import fetch, shards
from experiments.records import scored, write_result
from experiments.reproduce.plan import CROSSNER
from support.datasets.corpora import is_named
from support.datasets.seen import TrainedOn
from support.datasets.splits import hash_of, load_test
from support.models.folder import (
    BUNDLED,
    SCALES,
    VECTORS,
    Arrays,
    read_arrays,
    read_description,
)
from support.models.saved import as_tensors, load_model, save_model
from support.system.command import command
from support.system.download import data_folder
from support.system.machine import choose_device
from support.training.run import read_record

log = logging.getLogger("bdrybot")

STAGES = ("teacher", "first", "labels", "student", "ship", "compare")
# The sets into whose sentences the grammar inserts its phrases.
PROSE = ("conll03", "re-docred", "written", "hard", "teacher")
# Two test files, whose names differ from those in training. The first has the kinds of
# phrase that the grammar makes. The second has simple sentences in the present tense.
KINDS = Path(__file__).with_name("dev.txt")
SIMPLE = KINDS.with_name("simple.txt")
# A new model is accepted if its mean dev F1 is at most this much lower.
TOLERANCE = 0.002
Files = dict[str, list[Path]]


@dataclass(frozen=True)
class Recipe:
    teacher: str = "FacebookAI/roberta-base"
    shards: int = 46
    # Words in each shard of text; the teacher labels about half.
    shard_words: int = 50_000
    first_epochs: int = 4
    epochs: int = 11
    dev: tuple[str, ...] = ("conll03:dev", "crossner:dev")
    tests: tuple[str, ...] = ("conll03", "wikigold", "wnut17", "wnut16", *CROSSNER)


def finished(run: Path) -> bool:
    return "scores" in read_record(run)


def quantised(arrays: Arrays) -> Arrays:
    """The weights in 16 bits, and the word vectors in 8 bits with a scale per row."""
    small = {name: array.astype(np.float16) for name, array in arrays.items()}
    vectors = small[VECTORS].astype(np.float32)
    small[SCALES] = np.abs(vectors).max(1, keepdims=True).clip(min=1e-6) / 127
    small[VECTORS] = (vectors / small[SCALES]).round().astype(np.int8)
    return small


def as_shipped(run: Path, labelled: Iterable[Sentence] = ()) -> Detector:
    """Quantise the student in `run`, save it in `run`/small, and load it from there.

    `labelled` are the sentences that model.json will list as trained on.
    """
    model = load_model(run)
    small = run / "small"
    arrays: Any = quantised(read_arrays(run))
    # The answer that save_model stores must come from the quantised weights.
    model.load_state_dict(as_tensors(arrays))
    save_model(model, small, TrainedOn())
    # The training text is public, so its hashes need no secret key. Every user can then
    # check whether a sentence was trained on.
    description = read_description(small)[1] | {"trained_on_complete": True}
    description["trained_on"] = " ".join(sorted(set(map(hash_of, labelled))))
    (small / "model.json").write_text(json.dumps(description) + "\n")
    np.savez(small / "model.npz", **arrays)
    (small / "model.pt").unlink()
    return Detector.load(small)


def scores(detector: Detector, tests: Sequence[str]) -> dict[str, Any]:
    entries = {}
    for test in tests:
        gold = load_test(test)
        found = detector.detect_tokens(s.tokens for s in gold)
        entries[test if is_named(test) else Path(test).name] = scored(gold, found)
    return entries


def label(recipe: Recipe, files: Files, runs: Path, paths: list[Path]) -> None:
    """Have the teacher label each shard of text whose file does not exist yet."""
    teacher = load_model(runs / "teacher", BdryBot).to(choose_device(None))
    student = as_shipped(runs / "first")
    text = shards(files, recipe.shards, recipe.shard_words)
    for rows, path in zip(text, paths, strict=True):
        if not path.exists():
            log.info("labelling %s, of %d", path.name, len(paths))
            write_labels(teacher, least_sure(student, rows), path)


def ship(recipe: Recipe, run: Path, into: Path, labelled: list[Sentence]) -> None:
    """Replace the bundled model with the student, unless its dev F1 is too low."""
    student = as_shipped(run, labelled)
    dev = {
        "new": scores(student, recipe.dev),
        "old": scores(Detector.load(), recipe.dev),
    }
    new, old = (mean(entry["f1"] for entry in dev[age].values()) for age in dev)
    print(f"mean dev F1: {100 * new:.2f}, and the bundled model's {100 * old:.2f}")
    record = read_record(run) | {"dev": dev}
    record["kinds"] = scores(student, [str(KINDS), str(SIMPLE)])
    record["tests"] = scores(student, recipe.tests)
    passes = new >= old - TOLERANCE
    if passes:
        shutil.copytree(run / "small", into, dirs_exist_ok=True)
    write_result("bundled" if passes else "bundled-rejected", record)
    print(
        "the new model is now the bundled model"
        if passes
        else f"the bundled model was not replaced; the new model stays in {run}"
    )


def build(
    recipe: Recipe, files: Files, runs: Path, stages: Sequence[str], into: Path
) -> None:
    todo = {stage for stage in stages if not finished(runs / stage)}
    sets = labelled_sets(files["re-docred"])
    labels = [runs / "labels" / f"{i + 1}.jsonl" for i in range(recipe.shards)]
    if "teacher" in todo:
        train_teacher(sets, recipe.teacher, runs / "teacher")
    if "first" in todo:
        if not (runs / "untrained/model.pt").exists():
            write_untrained(sets, runs / "untrained")
        train_student(
            sets, runs / "untrained", runs / "first", epochs=recipe.first_epochs
        )
    if "labels" in todo and not all(path.exists() for path in labels):
        label(recipe, files, runs, labels)
    if {"student", "ship"} & todo:
        first = load_model(runs / "first", BdryBot)
        sets["teacher"] = [s for path in labels for s in read_labels(path)]
        sets["hard"] = read_corpus(Path(__file__).with_name("hard.txt"))
        sets["multiconer1"] = list(read_multiconer(files["multiconer1"][0], first))
    if "student" in todo:
        prose = (s for name in PROSE for s in sets[name])
        grammar = Grammar(typed_names(files["re-docred"]), prose)
        schedule = {"epochs": recipe.epochs, "decay": 0.4}
        train_student(sets, runs / "first", runs / "student", grammar, **schedule)
    if "ship" in todo:
        labelled = [s for name in sets if name != "teacher" for s in sets[name]]
        ship(recipe, runs / "student", into, labelled)
    if "compare" in todo:
        teacher = scores(Detector.load(runs / "teacher"), recipe.tests[:3])
        before = scores(as_shipped(runs / "first"), recipe.tests)
        write_result("bundled-before", {"teacher": teacher, "first": before})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--runs", type=Path, default=Path("runs"))
    add(
        "--text",
        type=Path,
        default=data_folder() / "text",
        help="the folder for the downloaded text",
    )
    add("--stages", nargs="+", choices=STAGES, default=STAGES)
    add(
        "--dev",
        nargs="+",
        default=[],
        help="more labelled files for comparing the new model with the bundled one",
    )
    flags = parser.parse_args()
    recipe = Recipe(dev=(*Recipe.dev, *flags.dev))
    with command("interrupted; run the same command again to resume"):
        build(recipe, fetch(flags.text), flags.runs / "bundle", flags.stages, BUNDLED)


if __name__ == "__main__":
    main()
