"""The work before and after train.py's loop: set up a run, and score it at the end."""

import logging
import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from at_bdry import Adversary, LiteralAdversary
from data import UNKNOWN, Sentence
from support import UserError
from support.datasets.seen import TrainedOn
from support.datasets.splits import (
    Seen,
    Splits,
    load_splits,
    load_target,
    reading_options,
)
from support.models.folder import read_description
from support.models.identity import class_in, name_of
from support.models.saved import load_model, read_tensors, rebuild
from support.models.tagger import Make, MakeAdversary, Tagger
from support.system.machine import (
    PRECISIONS,
    choose_device,
    choose_precision,
    keep_few_kernels,
)
from support.training.inputs import build_inputs
from support.training.partial import completed, missing_mentions, refuse_if_partial
from support.training.report import CountTest, advise, departures, evaluate
from support.training.resolve import (
    DROPOUTS,
    MAY_CHANGE,
    new_settings,
    recorded,
    resumed_settings,
)
from support.training.run import Run, SampleEpoch, read_record, record_to_resume
from support.training.self_training import SelfTraining
from support.training.settings import Settings, Values, normalised
from support.training.upgrade import reopen_earlier_run, upgrade_added

log = logging.getLogger("bdrybot")

LARGE = 200  # from this H on, a model trains faster in bfloat16
# The record's entries that describe the model's class and the adversary. Resuming must
# not change them.
CLASSES = ("class", "adversary", "discriminator", "adversary_has")


def default_folder(settings: Settings) -> Path:
    parts = [Path(source).name for source in settings.data or ["bundled"]]
    parts.append(settings.recipe)
    if settings.target:
        parts.append("adapt" if settings.adapt else "adversarial")
        parts.append(Path(settings.target).name)
    return Path("runs", re.sub(r"[^\w.-]", "_", "-".join(parts)))


def read_data(asked: Settings, seen: Seen | None) -> tuple[Splits, Splits]:
    """Read the source and the target. `seen` finds what the --init model trained on."""
    options = reading_options(vars(asked))
    target = load_target(asked.target, **options) if asked.target else Splits()
    options |= {"target": target, "init": asked.init, "partial": asked.partial}
    return load_splits(asked.data, seen=seen, **options), target


def open_run(
    out: str | Path | None,
    sample_epoch: SampleEpoch | None = None,
    resume: bool = False,
    device: str | None = None,
    precision: str | None = None,
    **flags: Any,
) -> Run:
    """Check the flags and the folder, read the data, and build the settings."""
    flags = normalised(flags)
    folder = Path(out).expanduser() if out else default_folder(new_settings(flags))
    if precision not in (None, *PRECISIONS):
        raise UserError(f"--precision must be one of {', '.join(PRECISIONS)}")
    keep_few_kernels()
    where = choose_device(device)
    untrained = {}  # the record of a run that was stopped in its first epoch
    if record := record_to_resume(folder, resume):
        settings = resumed_settings(flags, record, folder)
        flags = recorded(record, "flags")
        if "split" in record:  # upgrade.py knows how this run's data was split
            settings, source, target = reopen_earlier_run(folder, record, settings)
        else:
            source, target = read_data(settings, lambda _: record["left_out"])
    else:
        if resume and (untrained := read_record(folder)):
            flags = recorded(untrained, "flags") | flags
            if not flags.get("init"):  # $BDRY_VECTORS may have changed since then
                flags.setdefault("vectors", recorded(untrained, "settings")["vectors"])
        elif resume and out and flags.keys() <= {*MAY_CHANGE}:
            raise UserError(f"{folder}: no run here to resume; check --out")
        elif resume:
            log.warning("%s holds no run to resume, so a new one begins", folder)
        asked = new_settings(flags)  # reports a wrong flag before the data is read
        seen = None
        if asked.init:
            seen = TrainedOn.read(read_description(asked.init)[1]).among
        source, target = read_data(asked, seen)
        settings = new_settings(flags, source, target)

    if settings.adapt:
        if sample_epoch:
            raise UserError("adapt chooses its own sentences; leave sample_epoch out")
        sample_epoch = adapting = SelfTraining(source.train, target.train)
        if source.train:
            adapting.announce()
    large = settings.hidden >= LARGE or bool(settings.bert)
    earlier = record or untrained
    precision = choose_precision(precision, earlier.get("precision"), where, large)
    log.info("training on %s, in %s", where, precision)
    run = Run(folder, record, flags, settings, where, precision, source, target)
    run.sample_epoch = sample_epoch
    run.classes = {key: earlier[key] for key in CLASSES if key in earlier}
    return run


def source_run(run: Run) -> Run | None:
    """The run for the first stage of --adapt, which trains on the source alone.

    The result is None if no such stage is needed, because the run does not adapt or
    already has a model.
    """
    if not run.settings.adapt or run.settings.init or run.checkpoint.exists():
        return None
    log.info("first, training on the source alone")
    folder = run.folder / "source"
    record = record_to_resume(folder, resume=True)
    alone = replace(run.settings, adapt=False, target=None, rate_scale=1.0)
    return Run(folder, record, {}, alone, run.device, run.precision, run.source)


def refuse_unknown_script(model: Tagger, text: list[Sentence]) -> None:
    """Raise an error if most of the text is in an alphabet that the model cannot read.

    Fine-tuning adds no words or characters to the vocabulary, so the model could never
    tell such words apart.
    """
    vocabulary = model.inputs.vocabulary
    words = [word for sentence in text for word in sentence.tokens if word[0].isalpha()]
    # A character counts as familiar only if it also occurs in a word of the vocabulary.
    # Otherwise a few stray Greek letters, say, would pass for a knowledge of Greek.
    familiar = set(vocabulary.chars) & set("".join(vocabulary.words))
    foreign = filter(familiar.isdisjoint, set(words))
    unspelled = (word for word in foreign if UNKNOWN in vocabulary.spell(word))
    unknown = {word for word in unspelled if vocabulary.rows(word) == [0]}
    strange = [word for word in words if word in unknown]
    if 2 * len(strange) > len(words) and not model.inputs.context:
        raise UserError(
            f"the starting model knows neither the words nor the characters of "
            f"{len(strange) / len(words):.0%} of the training text, such as "
            f"{strange[0]!r}. Train a new model: leave --init out, and pass --recipe "
            "compact with --vectors none, or with a file of vectors for this language"
        )


def note_the_start(run: Run, model: Tagger, counter: CountTest) -> None:
    """Check that the starting model suits the data, and record its scores.

    With --partial, also record the mentions that it adds to the labels. All this must
    happen before training changes the model.
    """
    settings, source = run.settings, run.source
    if settings.init:
        refuse_unknown_script(model, source.train + run.target.train)
    if settings.partial:
        run.write(added=missing_mentions(model, source.train))
    elif settings.init and settings.partial is None and not run.sample_epoch:
        # We check the whole training set too, since a single file may be too small to
        # show that its labels are partial.
        texts = source.files | {" ".join(settings.data): source.train}
        for name, text in texts.items():
            refuse_if_partial(model, name, text)
    if settings.init or settings.adapt:
        before = evaluate(model, source, run.target, settings, counter)
        run.write(scores_before=before["scores"])


def starting_model(run: Run, make: Make, counter: CountTest) -> Any:
    """The model to train, either loaded or newly built for the training text.

    It is loaded from the run's own folder on resuming, and otherwise from --init or
    from the first stage of --adapt.
    """
    settings = run.settings
    first_stage = run.folder / "source" if settings.adapt else None
    start = run.folder if run.checkpoint.exists() else settings.init or first_stage
    torch.manual_seed(settings.seed)
    if start:
        log.info("taking the weights, sizes and vectors from %s", start)
        path, description = read_description(start)
        description["config"] |= {name: getattr(settings, name) for name in DROPOUTS}
        model = rebuild(description, read_tensors(path), make, path)
    else:
        inputs = build_inputs(settings, run.source.train + run.target.train)
        model = make(settings.config, inputs)
    model.to(run.device)
    now = name_of(type(model))
    if class_in(then := run.record.get("class", now)) != class_in(now):
        raise UserError(
            f"{run.folder} was trained as {then}, not as {now}; resume it from Python, "
            "with the same make="
        )
    run.trained_on = model.trained_on if start else TrainedOn(complete=True)
    if not run.checkpoint.exists():
        note_the_start(run, model, counter)
    run.write(**{"class": now})
    if settings.partial:
        run.write(added=upgrade_added(run.record.get("added", {}), run.source.train))
        run.source.train = completed(run.source.train, run.record["added"])
    return model


def adversary_of(
    run: Run, model: Tagger, make: MakeAdversary
) -> LiteralAdversary | None:
    """The adversary for --adversarial, built by `make` if given, or None without it.

    A resumed run must get the same kind of adversary that it began with.
    """
    settings = run.settings
    if not settings.adversarial:
        return None
    width, text = 2 * model.config.hidden, run.target.train
    if make:  # we pass the requested lambda, but the user's class may set its own
        asked = run.flags.get("domain_weight", Settings.domain_weight)
        adversary = make(width, text, asked)
    else:
        adversary = Adversary(width, text, settings.domain_weight, settings.alignment)
    has: Values = {"alignment": adversary.alignment}
    has["domain_weight"] = float(adversary.weight)
    now = [name_of(type(part)) for part in (adversary, adversary.discriminator)]
    then = [
        run.record.get("adversary", now[0]),
        run.record.get("discriminator", now[1]),
    ]
    had = run.record.get("adversary_has", has)
    if [*map(class_in, then)] != [*map(class_in, now)] or has | had != has:
        raise UserError(
            f"{run.folder} was trained with {' and '.join(then)} {had}, not with "
            f"{' and '.join(now)} {has}; resume it from Python, with the same "
            "make_adversary="
        )
    for name, value in has.items():
        if run.flags.get(name, value) != value and not run.checkpoint.exists():
            cause = f"{name} has no effect on {now[0]}"
            raise UserError(f"{cause}, which has {value!r}; leave it out")
    run.settings = replace(settings, **has)
    names = {"adversary": now[0], "discriminator": now[1], "adversary_has": has}
    run.write(settings=vars(run.settings), **names)
    log.info("%s", departures(run.settings, own_adversary=bool(make)))
    return adversary.to(run.device)


def finish(run: Run, make: Make, counter: CountTest) -> None:
    """Score the model that was kept, and write the scores into the record."""
    model = load_model(run.folder, make).to(run.device)
    run.write(
        history=run.history,
        model=asdict(model.config),
        scores_before=run.record.get("scores_before", {}),
        **evaluate(model, run.source, run.target, run.settings, counter),
    )
    advise(run.record, run.settings)
