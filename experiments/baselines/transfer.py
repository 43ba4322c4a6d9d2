"""The target data and the starting weights of AT-Bdry's transfer baselines."""

import random
from pathlib import Path
from typing import Any

from data import Sentence
from experiments.baselines import neural
from experiments.records import write_sentences
from support.datasets.splits import in_tenth, load_splits, load_target
from support.models.saved import load_model, save_model
from support.training.run import SampleEpoch


def allowance(target: str, out: Path) -> Path:
    """Write the target's labels that the AT-Bdry paper lets a baseline use.

    These are a fifth of the training set and all of the dev set. A tenth of those
    sentences is held out to choose the best epoch. Return the folder that holds them.
    """
    splits = load_splits([target])
    fifth = random.Random(0).sample(splits.train, len(splits.train) // 5)
    labelled = fifth + splits.dev
    folder = out.with_name(f"{out.name}-labels")
    write_sentences(folder / "train.jsonl", (s for s in labelled if not in_tenth(s)))
    write_sentences(folder / "dev.jsonl", filter(in_tenth, labelled))
    # Training leaves out any sentence that is also in the folder's test set.
    write_sentences(folder / "test.jsonl", splits.test)
    return folder


def both_domains(target: str, text: list[Sentence]) -> SampleEpoch:
    """Each epoch has all of CoNLL-2003 and as many sentences of the target's `text`."""
    source = load_splits(["conll03"], target=load_target(target)).train
    marked = [neural.TargetSentence(s.tokens, s.spans) for s in text]
    return lambda model, epoch, rng: source + rng.choices(marked, k=len(source))


def prepare(method: str, target: str, init: str | None, out: Path) -> dict[str, Any]:
    """The extra arguments that this transfer method passes to `train`."""
    if method == "tje":
        return {"sample_epoch": both_domains(target, load_target(target).train)}
    data = allowance(target, out)
    if method == "trant":
        labelled = load_splits([str(data)]).train
        return {"data": data, "sample_epoch": both_domains(target, labelled)}
    if method == "cdma":
        start = out.with_name(f"{out.name}-start")
        if not (start / "model.pt").exists():
            source = load_model(str(init), neural.bilstm_crf)
            save_model(neural.cdma_around(source), start)
        return {"data": data, "init": start}
    return {"data": data}
