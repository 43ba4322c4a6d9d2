"""Trains and scores one experiment of the plan, for one seed."""

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from data import Sentence
from experiments.baselines.shallow import ShallowCrf, capitalised_runs
from experiments.baselines.transfer import prepare
from experiments.records import read_result, scored, write_result
from experiments.reproduce.joined import JOINED, write_joined
from experiments.reproduce.lower_case import in_lower_case
from experiments.reproduce.plan import OPTIONAL, Experiment, plan
from experiments.reproduce.teacher_starts import from_teachers_starts
from support.datasets.splits import load_splits, load_test, read_source
from support.models.saved import load_model
from support.models.tagger import predict
from support.system.download import data_folder
from support.system.machine import choose_device
from support.training import open_run
from support.training.run import commit, read_record
from train import run_training

log = logging.getLogger("bdrybot")

System = Callable[[list[Sentence]], list[Any]]
test_set = cache(load_test)


def present(corpus: str) -> bool:
    return corpus not in OPTIONAL or (data_folder() / corpus).is_dir()


def arguments(experiment: Experiment, seed: int, out: Path) -> dict[str, Any]:
    """Those of `open_run`, once the files and the models that they name are there."""
    runs = out.parent
    method = experiment.method
    flags: dict[str, Any] = {"seed": seed, "precision": "float32"}
    flags |= experiment.settings
    if experiment.start:
        first = min(seed, max(plan()[experiment.start].seeds))
        trained(experiment.start, first, runs)
        flags["init"] = str(runs / f"{experiment.start}-{first}")
    if method == "lower":
        flags |= in_lower_case(flags["target"], runs)
    elif method == "joined":
        flags["data"] = write_joined(runs)
    elif method:
        flags |= prepare(method, experiment.tests[0], flags.get("init"), out)
    return flags


def trained(name: str, seed: int, runs: Path) -> tuple[dict[str, Any], System]:
    """The experiment's record and its system, trained now unless `runs` holds it."""
    experiment = plan()[name]
    out = runs / f"{name}-{seed}"
    data = experiment.settings.get("data", [])
    if experiment.method == "regex":
        return {"commit": commit()}, lambda text: list(map(capitalised_runs, text))
    if experiment.method == "shallow_crf":
        crf = ShallowCrf(load_splits(data).train, out.with_suffix(".crfsuite"))
        return {"commit": commit()}, lambda text: list(map(crf, text))
    if experiment.method == "teacher_starts":
        _, decode = trained(str(experiment.start), seed, runs)
        pointer = load_model(runs / f"{experiment.start}-{seed}")
        gold = test_set(experiment.tests[0])
        record = {"commit": commit(), "own_starts": scored(gold, decode(gold))}
        return record, lambda text: from_teachers_starts(pointer, text)
    record = read_record(out)
    if "scores" not in record:
        flags = arguments(experiment, seed, out)
        run = open_run(out, resume=True, **flags)
        if experiment.method == "joined":  # as in the built-in corpus, keep them all
            run.source.train = read_source(str(flags["data"]), {}).train
        run_training(run, experiment.make)
        record = run.record
    model = load_model(out, experiment.make).to(choose_device(None))
    return record, lambda text: predict(model, text)


def reproduce(name: str, seed: int, runs: Path, again: bool = False) -> None:
    """Run it unless it has a record. With `again`, run it beside that, which stays."""
    experiment = plan()[name]
    tests = [test for test in experiment.tests if present(test)]
    if not all(map(present, experiment.settings.get("data", []))):
        log.info("%s-%d: its corpus is not in %s", name, seed, data_folder())
        return
    old = (read_result(f"{name}-{seed}") or {}).get("tests", {})
    recorded = set(tests) <= old.keys()
    if recorded and not again:
        log.info("%s-%d has a record; --again runs it beside that", name, seed)
        return
    log.info("== %s, seed %d", name, seed)
    record, system = trained(name, seed, runs)
    scores = {}
    for test in tests:
        gold = test_set(str(write_joined(runs)) if test == JOINED else test)
        scores[test] = scored(gold, system(gold))
    if not recorded:
        write_result(f"{name}-{seed}", record | {"tests": scores})
    for test, score in scores.items():
        beside = f" (the record has {100 * old[test]['f1']:.2f})" if recorded else ""
        print(f"{name}-{seed} on {test}: F1 {100 * score['f1']:.2f}{beside}")
