"""The target data and the starting weights of AT-Bdry's transfer baselines."""

import random
from pathlib import Path
from typing import Any

from data import Sentence
from experiments.baselines import neural
from experiments.records import write_sentences
from support.datasets.splits import load_splits, load_target
from support.models.saved import load_model, save_model
from support.training.run import Lessons


def allowance(target: str, out: Path) -> str:
    """The labels that the paper allows, as a file: a fifth of train, and all of dev."""
    splits = load_splits([target])
    path = out.with_name(f"{out.name}-labels.jsonl")
    fifth = random.Random(0).sample(splits.train, len(splits.train) // 5)
    write_sentences(path, fifth + splits.dev)
    return str(path)


def both_domains(target: list[Sentence]) -> Lessons:
    """Each epoch has all of CoNLL-2003 and as many sentences of the target."""
    source = load_splits(["conll03"]).train
    marked = [neural.TargetSentence(s.tokens, s.spans) for s in target]
    return lambda model, epoch, rng: source + rng.choices(marked, k=len(source))


def prepare(method: str, target: str, init: str | None, out: Path) -> dict[str, Any]:
    """The arguments of `train` that the method adds to its settings."""
    if method == "tje":
        return {"lessons": both_domains(load_target(target).train)}
    data = allowance(target, out)
    if method == "trant":
        return {"data": data, "lessons": both_domains(load_splits([data]).train)}
    if method == "cdma":
        start = out.with_name(f"{out.name}-start")
        if not (start / "model.pt").exists():
            source = load_model(str(init), neural.bilstm_crf)
            save_model(neural.cdma_around(source), start)
        return {"data": data, "init": start}
    return {"data": data}
