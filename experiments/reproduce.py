"""Runs each experiment whose result file is missing. It can be stopped at any time."""

import argparse
import logging
from collections.abc import Callable
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any

from data import Sentence
from experiments.baselines.shallow import ShallowCrf, capitalised_runs
from experiments.baselines.transfer import prepare
from experiments.lower_case import in_lower_case
from experiments.plan import OPTIONAL, plan
from experiments.records import read_result, scored, write_result
from support.datasets.splits import load_splits, load_test
from support.inference.saved import load_model
from support.inference.tagger import predict
from support.system.command import command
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
    if "scores" not in (record := read_record(out) or {}):
        lessons = None
        if experiment.start:
            trained(experiment.start, seed, runs)
            start = str(runs / f"{experiment.start}-{seed}")
            settings = Settings.of(**experiment.settings, seed=seed, init=start)
        if experiment.method == "lower":
            settings = in_lower_case(settings, runs)
        elif experiment.method:
            settings, lessons = prepare(
                experiment.method, experiment.tests[0], settings, out
            )
        record = train(
            settings, out, resume=True, make=experiment.make, lessons=lessons
        )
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
    scores = {test: scored(test_set(test), system(test_set(test))) for test in tests}
    write_result(f"{name}-{seed}", record | {"tests": scores})
    print(name, seed, *(f"{test} {100 * s['f1']:.2f}" for test, s in scores.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=["*"], help="such as 'adapt-*-1'")
    parser.add_argument(
        "--runs", type=Path, default=Path("runs"), help="for the models"
    )
    flags = parser.parse_args()
    with command("interrupted; the same command goes on from here"):
        flags.runs.mkdir(parents=True, exist_ok=True)
        chosen = [
            (name, seed)
            for name, experiment in plan().items()
            for seed in experiment.seeds
            if any(fnmatch(f"{name}-{seed}", pattern) for pattern in flags.only)
        ]
        if not chosen:
            raise ValueError("no experiment of experiments/plan.py has such a name")
        for name, seed in chosen:
            reproduce(name, seed, flags.runs)


if __name__ == "__main__":
    main()
