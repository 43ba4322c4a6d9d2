"""From flags to a run that is ready for train.py's loop, and its end after that."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from support import UserError
from support.datasets.splits import Splits, load_splits, load_target, reading_options
from support.models.folder import read_description
from support.models.identity import name_of
from support.models.saved import load_model, read_tensors, rebuild
from support.models.tagger import Make, Tagger
from support.system.files import locked
from support.system.machine import choose_device, choose_precision
from support.training.inputs import build_inputs
from support.training.partial import completed, missing_mentions, refuse_if_partial
from support.training.report import advise, departures, scored_on, scores
from support.training.resolve import (
    DROPOUTS,
    MAY_CHANGE,
    new_settings,
    recipe_settings,
    recorded,
    resumed_settings,
)
from support.training.run import Run, SampleEpoch, read_record, record_to_resume
from support.training.self_training import SelfTraining
from support.training.settings import Settings, normalised
from support.training.upgrade import reopen_earlier_run

log = logging.getLogger("bdrybot")

Train = Callable[[Run, Make], None]


def default_folder(settings: Settings) -> Path:
    parts = [Path(source).name for source in settings.data or ["bundled"]]
    parts.append(settings.recipe)
    if settings.target:
        parts.append("adapt" if settings.adapt else "adversarial")
        parts.append(Path(settings.target).name)
    return Path("runs", re.sub(r"[^\w.-]", "_", "-".join(parts)))


def read_data(asked: Settings) -> tuple[Splits, Splits]:
    """The source and the target."""
    options = reading_options(vars(asked))
    target = load_target(asked.target, **options) if asked.target else Splits()
    options |= {"target": target, "init": asked.init, "partial": asked.partial}
    return load_splits(asked.data, **options), target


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
    folder = Path(out).expanduser() if out else default_folder(recipe_settings(**flags))
    where = choose_device(device)
    precision = choose_precision(precision, where)
    if record := record_to_resume(folder, resume):
        settings = resumed_settings(flags, record, folder)
        flags = recorded(record, "flags")
        if "split" in record:  # as upgrade.py has marked it
            settings, source, target = reopen_earlier_run(folder, record, settings)
        else:
            source, target = read_data(settings)
    else:
        if resume and (untrained := read_record(folder)):
            flags = recorded(untrained, "flags") | flags
        elif resume and out and flags.keys() <= {*MAY_CHANGE}:
            raise UserError(f"{folder}: no run here to resume; check --out")
        elif resume:
            log.warning("%s holds no run to resume, so a new one begins", folder)
        source, target = read_data(recipe_settings(**flags))
        settings = new_settings(flags, source, target)

    if settings.adversarial:
        log.info("%s", departures(settings))
    if settings.adapt:
        if sample_epoch:
            raise UserError("adapt chooses its own sentences; leave sample_epoch out")
        sample_epoch = adapting = SelfTraining(source.train, target.train)
        if source.train:
            adapting.announce()
    log.info("training on %s, in %s", where, precision)
    return Run(
        folder, record, flags, settings, where, precision, source, target, sample_epoch
    )


def source_run(run: Run) -> Run:
    """The first stage of --adapt, which trains on the source alone."""
    folder = run.folder / "source"
    record = record_to_resume(folder, resume=True)
    alone = replace(run.settings, adapt=False, target=None, rate_scale=1.0)
    return Run(folder, record, {}, alone, run.device, run.precision, run.source)


def starting_model(run: Run, make: Make, train_source: Train) -> Any:
    """The resumed run's, the one that it goes on from, or a new one for this text."""
    settings = run.settings
    start = run.folder if run.checkpoint.exists() else settings.init
    if settings.adapt and not start:
        log.info("first, training on the source alone")
        first = source_run(run)
        train_source(first, make)
        start = first.folder
    if not start:
        inputs = build_inputs(settings, run.source.train + run.target.train)
        return make(settings.config, inputs)
    log.info("taking the weights, sizes and vectors from %s", start)
    path, description = read_description(start)
    description["config"] |= {name: getattr(settings, name) for name in DROPOUTS}
    return rebuild(description, read_tensors(path), make, path)


def note_the_start(run: Run, model: Tagger) -> None:
    """What is needed of the starting model, before training changes it."""
    settings, source = run.settings, run.source
    if settings.partial:
        run.write(added=missing_mentions(model, source.train))
    elif settings.init and settings.partial is None and not run.sample_epoch:
        # The whole is asked about too, since each file may be too small to show it.
        texts = source.files | {" ".join(settings.data): source.train}
        for name, text in texts.items():
            refuse_if_partial(model, name, text)
    if settings.init or settings.adapt:
        run.write(scores_before=scores(model, source, run.target, settings))


def finish(run: Run, make: Make) -> None:
    """Score the model that was kept."""
    model = load_model(run.folder, make).to(run.device)
    run.write(
        history=run.history,
        model=asdict(model.config),
        scores=scores(model, run.source, run.target, run.settings),
        scores_before=run.record.get("scores_before", {}),
        scored_on=scored_on(run.source, run.target),
    )
    advise(run.record, run.settings)


@contextmanager
def started(run: Run, make: Make, train_source: Train) -> Iterator[Any]:
    """Lock the folder and give the model to train. Afterwards, score the kept one.

    `train_source(run, make)` trains the model that --adapt starts from, if it has none.
    """
    with locked(run.folder):
        run.begin()
        torch.manual_seed(run.settings.seed)
        model = starting_model(run, make, train_source).to(run.device)
        run.record["class"] = name_of(type(model))
        if not run.checkpoint.exists():
            note_the_start(run, model)
        if run.settings.partial:
            run.source.train = completed(run.source.train, run.record.get("added", {}))
        yield model
        finish(run, make)
