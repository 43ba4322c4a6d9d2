"""Lets --resume continue a run that an earlier release began.

- Up to version 0.5, a record had no "flags", and a checkpoint had an "optimiser".
- Up to version 0.6, a record had no "left_out", and did not name its adversary.
- In version 0.7, "left_out" held hashes of sentences. It now holds their positions.

Releases also differed in how they split the data. A resumed run must keep its dev set,
so the earlier ways of splitting are kept here.
"""

import logging
import random
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from data import Sentence
from support import UserError
from support.datasets.corpora import is_named
from support.datasets.splits import (
    Splits,
    can_trust_a_tenth,
    distinct,
    divide,
    drop_scored,
    find_seen,
    hash_of,
    join,
    leave_out,
    load_target,
    read_source,
    reading_options,
    wording,
)
from support.readers.lines import reporting_once
from support.training.checkpoint import weights_of
from support.training.fingerprints import (
    READ_DIFFERENTLY,
    files_of,
    of_files,
    of_sentences,
    target_files,
)
from support.training.resolve import of_model
from support.training.self_training import SelfTraining
from support.training.settings import Settings, Values

log = logging.getLogger("bdrybot")


def upgrade_record(record: Values, folder: Path) -> Values:
    """The record in today's format.

    An earlier release's record gains the entry "split": the version whose way of
    splitting the data the run must keep.
    """
    if record.get("version") == "0.7.0":
        if "adversary" in record:  # its lambda was not always the recorded one
            record["adversary_has"] = {"alignment": record["settings"]["alignment"]}
        return {"split": "0.7"} | record
    if "left_out" in record:
        return record
    record["precision"] = "float32"
    if record["settings"].get("adversarial"):
        record["adversary"] = "at_bdry.Adversary"
        record["discriminator"] = "at_bdry.Discriminator"
    if "flags" in record:
        return {"split": "0.6"} | record
    settings = {"toll": False} | record["settings"]
    split = "0.5" if settings.pop("screen_data", False) else "0.4"
    origins = record.pop("origins", {})
    flags = {
        k: v for k, v in settings.items() if origins.get(k) in ("given", "resumed")
    }
    flags.pop("fall_back", None)
    falls_back = settings.pop("fall_back", False)
    settings["reject_worse"] = falls_back and settings.get("keep_last", False)
    if settings.get("partial"):  # its dev labels included the model's own predictions
        settings |= {"keep_last": True, "reject_worse": False}
    if settings.get("init") and not origins and (folder / "model.pt").exists():
        # Such a record has the recipe's sizes, so we read the true ones from the model.
        own = of_model(str(folder))
        settings |= own | {"bert": settings["init"] if own["bert"] else None}
    record.setdefault("directory", str(Path.cwd()))
    return record | {"settings": settings, "flags": flags, "split": split}


def deal_tenth(corpus: Splits, copies_together: bool) -> None:
    """Hold out a tenth of the training set as the dev set, as up to version 0.5.

    The sentences are shuffled with a fixed seed, those with mentions are moved to the
    front, and every tenth is taken. `copies_together` keeps duplicates in the same
    split.
    """
    text = corpus.train
    keys = [wording(s) if copies_together else i for i, s in enumerate(text)]
    pairs = list(zip(keys, text, strict=True))
    distinct = list(dict.fromkeys(keys))
    named = {key for key, sentence in pairs if sentence.spans}
    order = random.Random(0).sample(distinct, len(distinct))
    held = set(sorted(order, key=lambda key: key not in named)[1::10])
    tenth = [sentence for key, sentence in pairs if key in held]
    corpus.add("dev", tenth, f"a held-out tenth of {corpus.source}")
    corpus.train = [sentence for key, sentence in pairs if key not in held]


def check_one_fingerprint(
    folder: Path, record: Values, settings: Settings, read: list[Sentence]
) -> None:
    """Check for changed data in a run of version 0.4 or earlier.

    Such a run has a single fingerprint for all the sentences that training reads.
    """
    if record.get("data_fingerprint") == of_sentences(read):
        return
    paths = files_of(settings, "train", "dev") + target_files(settings)[0]
    if "files_fingerprint" not in record:  # version 0.2 or earlier
        log.warning(
            f"{folder} does not record its files, and their sentences are not as they "
            "were. Unless you changed them, this release only splits them differently"
        )
    elif record["files_fingerprint"] == of_files(paths, settings):
        log.warning(READ_DIFFERENTLY)
    else:
        raise UserError(f"the data changed since {folder} began; use a new --out")


def divide_as_in_0_7(
    corpora: list[Splits], target: Splits, record: Values, settings: Settings
) -> Splits:
    """Split the data as version 0.7 did.

    That version dropped duplicates from the user's dev and test sets. It also dropped
    the sentences that the starting model had trained on from the user's test sets.
    """
    listed = set(record["left_out"])  # hashes, or positions if it has been resumed

    def seen(text: list[Sentence]) -> list[int]:
        return [i for i, s in enumerate(text) if i in listed or hash_of(s) in listed]

    positions, wordings = find_seen([*corpora, target], seen)
    count = len(distinct(s for corpus in corpora for s in corpus.train))
    tenth = can_trust_a_tenth(count, settings.init, settings.partial)
    divide(corpora, target, tenth, set())
    for corpus in [*corpora, target]:
        if not is_named(corpus.source):
            corpus.dev, corpus.test = distinct(corpus.dev), distinct(corpus.test)
            leave_out(corpus, "test", wordings)
        leave_out(corpus, "dev", wordings)
    return replace(join(corpora), left_out=positions)


def reopen_earlier_run(
    folder: Path, record: Values, settings: Settings
) -> tuple[Settings, Splits, Splits]:
    """An earlier release's run: its settings, source and target, split as then."""
    version = record["split"]
    screened = version != "0.4"
    options = reading_options(vars(settings))
    # The run's release accepted these files, so today's stricter checks are off.
    options |= {"split_long": screened, "strict": False}
    with reporting_once():
        corpora = [read_source(name, options) for name in settings.data]
    target = load_target(settings.target, **options) if settings.target else Splits()
    if version == "0.7":
        return settings, divide_as_in_0_7(corpora, target, record, settings), target
    if version == "0.6":  # it counted duplicates in the size of the training set
        count = sum(len(corpus.train) for corpus in corpora)
        tenth = can_trust_a_tenth(count, settings.init, settings.partial)
        divide(corpora, target, tenth, set())
        return settings, join(corpora), target
    for corpus in corpora:
        if "dev" not in corpus.names:
            deal_tenth(corpus, copies_together=screened)
    for corpus in corpora if screened else ():
        drop_scored(corpus, [other for other in corpora if other is not corpus])
    source = join(corpora)
    if "fingerprints" not in record:
        read = source.train + source.dev + target.train
        check_one_fingerprint(folder, record, settings, read)
    if settings.adapt and "rate_scale" not in record["settings"]:
        scale = SelfTraining(source.train, target.train).rate_scale
        settings = replace(settings, rate_scale=scale)
    return settings, source, target


def upgrade_added(added: Values, text: list[Sentence]) -> Values:
    """The spans that --partial added, keyed by their sentence's position.

    Version 0.7 keyed them by the sentence's hash, and earlier versions by its CRC32.
    """
    if all(key.isdecimal() and int(key) < len(text) for key in added):
        return added
    upgraded = {}
    for i, s in enumerate(text):
        crc = str(zlib.crc32(ascii((s.tokens, s.spans)).encode()))
        if spans := added.get(of_sentences([s])) or added.get(crc):
            upgraded[str(i)] = spans
    return upgraded


def one_adam(dense: Values, sparse: Values) -> Values:
    """Merge the states of two Adam optimisers into one.

    Up to version 0.4, the word vectors had a sparse Adam of their own.
    """
    groups = dense["param_groups"]
    index = sum(len(group["params"]) for group in groups)
    # The new group copies the options of the transformer's group, which has no L2 term.
    groups.append(groups[-1] | {"params": [index]})
    if moments := sparse["state"].get(0):
        dense["state"][index] = moments | {"step": torch.tensor(float(moments["step"]))}
    return dense


def by_name(module: Any, tensors: list[torch.Tensor]) -> Values:
    """The module's state_dict, with its parameters popped in order from `tensors`."""
    named = {name: tensors.pop(0) for name, _ in module.named_parameters()}
    return weights_of(module) | named


def upgrade_checkpoint(state: Values, learner: Any, settings: Settings) -> Values:
    """The checkpoint in today's format.

    The learner must hold the model that was saved in the run's folder, because an old
    checkpoint lacks the weights of the best epoch.
    """
    if "optimiser" not in state:
        return state
    old, history = state["optimiser"], state["history"]
    tensors = list(old["tensors"])
    new = {name: by_name(module, tensors) for name, module in learner.parts().items()}
    new["steps"] = old["steps"]
    new["adam"] = old.get("adam") or one_adam(old["dense"], old["sparse"])

    f1s = [epoch["dev"]["f1"] for epoch in history]
    kept = len(f1s) if settings.keeps_last or not any(f1s) else 1 + f1s.index(max(f1s))
    best = {"epoch": kept, "f1": f1s[kept - 1], "weights": weights_of(learner.average)}
    kept = history[kept - 1].get("fell_back_to", kept)
    start = None
    if fallback := state.get("fallback"):
        weights = by_name(learner.average, list(fallback["tensors"]))
        best = {"epoch": fallback["epoch"], "f1": fallback["f1"], "weights": weights}
        start = torch.tensor(fallback["start"], device="cpu")
    return dict(learner=new, history=history, best=best, kept=kept, start=start)
