"""The target data and the starting weights of AT-Bdry's transfer baselines."""

import json
import random
from dataclasses import replace
from pathlib import Path

from data import Sentence
from experiments.baselines import neural
from support.datasets.splits import load_splits, load_target
from support.models.saved import load_model, save_model
from support.training.settings import Settings
from support.training.stages import Lessons


def allowance(target: str, out: Path) -> str:
    """The labels that the paper allows, as a file: a fifth of train, and all of dev."""
    splits, path = load_splits([target]), out.with_name(f"{out.name}-labels.jsonl")
    fifth = random.Random(0).sample(splits.train, len(splits.train) // 5)
    path.write_text("".join(json.dumps(vars(s)) + "\n" for s in fifth + splits.dev))
    return str(path)


def both_domains(target: list[Sentence]) -> Lessons:
    """Each epoch has all of CoNLL-2003 and as many sentences of the target."""
    source = load_splits(["conll03"]).train
    marked = [neural.TargetSentence(s.tokens, s.spans) for s in target]
    return lambda model, epoch, rng: source + rng.choices(marked, k=len(source))


def prepare(
    method: str, target: str, settings: Settings, out: Path
) -> tuple[Settings, Lessons | None]:
    if method == "tje":
        return settings, both_domains(load_target(target).train)
    settings = replace(settings, data=(allowance(target, out),))
    if method == "trant":
        return settings, both_domains(load_splits(settings.data).train)
    if method == "cdma":
        start = out.with_name(f"{out.name}-start")
        if not (start / "model.pt").exists():
            source = load_model(Path(str(settings.init)), neural.bilstm_crf)
            save_model(neural.cdma_around(source), start)
        settings = replace(settings, init=str(start))
    return settings, None
