"""From settings to the runs that carry them out, with their data and first model."""

import logging
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from bdry import Config, InputLayer
from data import Sentence
from support.datasets.splits import Splits, layout_of, load_splits, load_target
from support.inference.saved import load_model
from support.inference.tagger import Tagger
from support.system.files import locked
from support.system.machine import choose_device
from support.training.inputs import build_inputs
from support.training.run import Run
from support.training.self_training import SelfTraining
from support.training.settings import Settings

log = logging.getLogger("bdrybot")

Make = Callable[[Config, InputLayer], Tagger]  # a model's class
# Chooses an epoch's sentences, given the model so far, the epoch and its randomness.
Lessons = Callable[[Any, int, random.Random], Sequence[Sentence]]


class Stage(NamedTuple):
    run: Run
    data: Splits
    target: Splits
    lessons: Lessons


def departures(settings: Settings) -> str:
    """How a run of --adversarial differs from the paper's."""
    hides = "the discriminator is not shown mentions"
    weighs = "source sentences are weighted to have as many mentions as the target"
    ours = {
        hides: settings.alignment in ("outside", "both"),
        weighs: settings.alignment in ("balanced", "both"),
        f"the recipe is {settings.recipe}": settings.recipe != "paper",
        "mentions pay a toll": settings.toll,
    }
    if not any(ours.values()):
        return "AT-Bdry as published"
    return (
        f"AT-Bdry, unlike the paper in that {', '.join(filter(ours.get, ours))}; "
        "--alignment literal --recipe paper gives the published method"
    )


@contextmanager
def stages(
    settings: Settings,
    out: Path,
    resume: bool,
    device: str | None,
    lessons: Lessons | None,
) -> Iterator[list[Stage]]:
    """The run, after one on the source alone if it has to adapt a model that it lacks.

    Their folders are locked until the block ends.
    """
    Run(out, settings, resume)  # a wrong folder is refused before any download
    where, layout = choose_device(device), layout_of(settings)
    if settings.adversarial:
        log.info("%s", departures(settings))
    data = load_splits(settings.data, **layout) if settings.data else Splits()
    target = load_target(settings.target, **layout) if settings.target else Splits()

    def labelled(*_: object) -> list[Sentence]:
        return data.train

    with ExitStack() as stack:

        def begin(folder: Path, settings: Settings, text: Splits, resume: bool) -> Run:
            stack.enter_context(locked(folder))
            run = Run(folder, settings, resume)
            run.settings = run.settings.sized_for(data.train, data.dev)
            run.begin(data.train + data.dev + text.train, where)
            return run

        run = begin(out, settings, target, resume)
        if not settings.adapt:
            yield [Stage(run, data, target, lessons or labelled)]
            return
        adapting = SelfTraining(data.train, target.train)
        run.pace, todo = adapting.pace, [Stage(run, data, target, adapting)]
        if not (settings.init or run.checkpoint.exists()):
            log.info("first, training on the source alone")
            alone = replace(run.settings, adapt=False, target=None)
            first = begin(out / "source", alone, Splits(), resume=True)
            todo.insert(0, Stage(first, data, Splits(), labelled))
        yield todo


def starting_model(
    run: Run, text: list[Sentence], make: Make, device: str | None
) -> Tagger:
    """The resumed run's, the one that it goes on from, or a new one for this text."""
    if run.checkpoint.exists():
        model = load_model(run.folder, make)
    elif run.start:
        log.info("taking the weights, sizes and vectors from %s", run.start)
        model = load_model(run.start, make)
    else:
        model = make(run.settings.config, build_inputs(run.settings, text))
    run.adopt(model)
    model.to(choose_device(device) if device else run.device)
    return model
