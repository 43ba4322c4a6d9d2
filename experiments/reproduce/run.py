"""Trains and scores one experiment of the plan, for one seed."""

import logging
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from bdry import BdryBot
from data import Sentence
from experiments.baselines.shallow import ShallowCrf, capitalised_runs
from experiments.baselines.transfer import prepare
from experiments.records import read_result, scored, write_result
from experiments.reproduce.dev_sets import watching, with_more_dev
from experiments.reproduce.joined import JOINED, write_joined
from experiments.reproduce.lower_case import in_lower_case
from experiments.reproduce.plan import OPTIONAL, plan
from experiments.reproduce.sentinel import best_penalty, with_penalty
from support.datasets.splits import load_splits, load_test
from support.models.saved import load_model
from support.models.tagger import predict
from support.system.download import data_folder
from support.system.machine import choose_device
from support.training.run import commit, read_record
from support.training.settings import Settings
from train import train

log = logging.getLogger("bdrybot")

System = Callable[[list[Sentence]], list[Any]]
test_set = cache(load_test)


def present(corpus: str) -> bool:
    return corpus not in OPTIONAL or (data_folder() / corpus).is_dir()


def trained(name: str, seed: int, runs: Path) -> tuple[dict[str, Any], System]:
    """The experiment's record and its system, trained now unless `runs` holds it."""
    experiment, out = plan()[name], runs / f"{name}-{seed}"
    settings = Settings.of(**experiment.settings, seed=seed)
    if experiment.method == "regex":
        return {"commit": commit()}, lambda text: list(map(capitalised_runs, text))
    if experiment.method == "shallow_crf":
        crf = ShallowCrf(load_splits(settings.data).train, out.with_suffix(".crfsuite"))
        return {"commit": commit()}, lambda text: list(map(crf, text))
    if experiment.method == "sentinel":
        trained(str(experiment.start), seed, runs)
        pointer = load_model(runs / f"{experiment.start}-{seed}", BdryBot)
        penalty = best_penalty(pointer, test_set(f"{settings.data[0]}:dev"))
        record = {"commit": commit(), "sentinel_penalty": penalty}
        return record, lambda text: with_penalty(pointer, text, penalty)
    if experiment.resumes and not out.exists():
        trained(experiment.resumes, seed, runs)
        shutil.copytree(runs / f"{experiment.resumes}-{seed}", out)
    record = read_record(out) or {}
    if "scores" not in record or experiment.resumes:
        sampler = None
        watch: AbstractContextManager[None] = nullcontext()
        if experiment.start:
            first = min(seed, max(plan()[experiment.start].seeds))
            trained(experiment.start, first, runs)
            start = str(runs / f"{experiment.start}-{first}")
            settings = Settings.of(**experiment.settings, seed=seed, init=start)
        if experiment.method == "lower":
            settings = in_lower_case(settings, runs)
        elif experiment.method == "joined":
            settings = replace(settings, data=(str(write_joined(runs)),))
        elif experiment.method == "more_dev":
            settings = with_more_dev(settings, out)
        elif experiment.method == "watch":
            watch = watching(experiment.tests[0])
        elif experiment.method:
            settings, sampler = prepare(
                experiment.method, experiment.tests[0], settings, out
            )
        with watch:
            record = train(settings, out, True, make=experiment.make, lessons=sampler)
    model = load_model(out, experiment.make)
    model.to(choose_device(None))
    return record, lambda text: predict(model, text)


def reproduce(name: str, seed: int, runs: Path) -> None:
    experiment, result = plan()[name], read_result(f"{name}-{seed}")
    tests = [test for test in experiment.tests if present(test)]
    if not all(map(present, experiment.settings.get("data", []))):
        return
    if result and set(tests) <= result["tests"].keys():
        return
    log.info("== %s, seed %d", name, seed)
    record, system = trained(name, seed, runs)
    scores = {}
    for test in tests:
        gold = test_set(str(write_joined(runs)) if test == JOINED else test)
        scores[test] = scored(gold, system(gold))
    write_result(f"{name}-{seed}", record | {"tests": scores})
    print(name, seed, *(f"{test} {100 * s['f1']:.2f}" for test, s in scores.items()))
