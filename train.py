"""The training loop (BdryBot, sections 3.5 and 4.1), and the command that runs it.

One loop serves BdryBot, AT-Bdry, self-training and the neural baselines.
"""

import logging
import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from at_bdry import Adversary
from bdry import BdryBot, Config, InputLayer
from data import Sentence, group_by_length
from metrics import Score, count, summary
from support.datasets.splits import Splits, load_splits, load_target
from support.inference.saved import BUNDLED, load_model
from support.inference.tagger import Tagger, predict
from support.system.command import command
from support.system.machine import choose_device
from support.system.progress import Progress
from support.training.flags import parse_flags
from support.training.inputs import build_inputs
from support.training.optimiser import Optimiser
from support.training.run import Run
from support.training.self_training import SelfTraining
from support.training.settings import Settings

log = logging.getLogger("bdrybot")

Make = Callable[[Config, InputLayer], Tagger]  # a model's class
# Chooses an epoch's sentences, given the model so far, the epoch and its randomness.
Lessons = Callable[[Any, int, random.Random], Sequence[Sentence]]
PROBE = 3000  # at most this many target sentences are looked at after each epoch
WORDS_A_SENTENCE = 64  # a batch of longer sentences than this has fewer of them


def train_epoch(
    optimiser: Optimiser[Any],
    sentences: Sequence[Sentence],
    adversary: Adversary | None,
    epoch: int,
    rng: random.Random,
) -> dict[str, float]:
    """One pass over the sentences, in batches of similar length."""
    model, settings = optimiser.model, optimiser.settings
    lengths = [len(sentence.tokens) for sentence in sentences]
    size = settings.batch_size
    groups = group_by_length(lengths, size, size * WORDS_A_SENTENCE, rng)
    model.train()
    total = torch.zeros((), device=model.inputs.vectors.device)
    with Progress(f"epoch {epoch + 1}", sum(lengths), "words") as progress:
        for step, group in enumerate(groups):
            done = epoch + step / len(groups)
            batch = model.inputs.batch([sentences[i] for i in group])
            if adversary:
                target = model.inputs.batch(adversary.draw(batch, rng))
                loss = adversary.loss(model, batch, target, done / settings.epochs)
            else:
                loss = model.loss(batch)
            optimiser.step(loss, done)
            total += loss.detach()  # reading it at each step would make a GPU wait
            progress.advance(sum(lengths[i] for i in group))
    if not math.isfinite(mean := total.item() / len(groups)):
        raise FloatingPointError(
            f"the loss is {mean} in epoch {epoch + 1}; the best model so far is kept. "
            "Try a lower --learning-rate"
        )
    report = {"loss": mean, "words_a_second": round(sum(lengths) / progress.seconds)}
    return report | (adversary.report() if adversary else {})


def fit(
    model: Tagger,
    lessons: Lessons,
    dev: Sequence[Sentence],
    run: Run,
    adversary: Adversary | None = None,
    target: Sequence[Sentence] = (),
) -> None:
    """Train until dev F1 stops improving. The run's folder keeps the best model."""
    settings = run.settings
    pace = lessons.pace if isinstance(lessons, SelfTraining) else 1
    optimiser = Optimiser(model, settings, adversary, pace)
    run.restore(optimiser)
    epochs = settings.rounds if settings.adapt else settings.epochs
    probe = target[:: 1 + len(target) // PROBE]
    found = predict(optimiser.average, probe) if run.history else []
    for epoch in range(len(run.history), epochs):
        if epoch - run.best_epoch >= settings.patience:
            log.info("no better dev F1 for %d epochs: stopping", settings.patience)
            break
        # Seeding each epoch afresh lets a resumed run repeat an unbroken one exactly.
        rng = random.Random(f"{settings.seed}/{epoch}")
        torch.manual_seed(rng.getrandbits(63))
        began = time.monotonic()
        sentences = lessons(optimiser.average, epoch, rng)
        if adversary and found:
            adversary.balance(sentences, found)
        report = train_epoch(optimiser, sentences, adversary, epoch, rng)
        score = Score.of(count(dev, predict(optimiser.average, dev)))
        if found := predict(optimiser.average, probe):
            rate = sum(map(len, found)) / sum(len(s.tokens) for s in probe)
            report["mentions_per_100_target_tokens"] = 100 * rate
        report["seconds"] = round(time.monotonic() - began, 1)
        run.end_epoch(optimiser, report | {"dev": score.as_dict()})
        shown = (f"{k.replace('_', ' ')} {round(v, 3):g}" for k, v in report.items())
        log.info("epoch %d: dev %s (%s)", epoch + 1, score, ", ".join(shown))


def starting_model(
    run: Run, text: list[Sentence], make: Make, device: str | None
) -> Tagger:
    """The resumed run's, the one given to --init, or a new one for this text."""
    settings, resuming = run.settings, run.checkpoint.exists()
    if resuming and not settings.adapt:
        return load_model(run.folder, make)
    if settings.init:
        log.info("taking the weights, sizes and vectors from %s", settings.init)
        return load_model(
            BUNDLED if settings.init == "bundled" else Path(settings.init), make
        )
    if settings.adapt:
        source = run.folder / "source"
        if not resuming:
            log.info("first, training on the source alone")
            train(
                replace(settings, adapt=False, target=None), source, True, device, make
            )
        return load_model(source, make)
    return make(settings.config, build_inputs(settings, text))


def final_score(model: Tagger, gold: Sequence[Sentence]) -> dict[str, Any]:
    return summary(count(gold, predict(model, gold)))


def train(
    settings: Settings,
    out: Path,
    resume: bool = False,
    device: str | None = None,
    make: Make = BdryBot,
    lessons: Lessons | None = None,
) -> dict[str, Any]:
    """Read the data, train a model into `out`, and return the run's record."""
    run, where = Run(out, settings, resume), choose_device(device)
    settings = run.settings
    data, target = load_splits(settings.data, **settings.layout), Splits()
    if settings.target:
        target = load_target(settings.target, **settings.layout)
    run.begin(data.train + data.dev + target.train, where)

    torch.manual_seed(settings.seed)
    model = starting_model(run, data.train + target.train, make, device)
    model.to(where)
    adversary = None
    if settings.adversarial:
        width, weight = 2 * model.config.hidden, settings.domain_weight
        adversary = Adversary(width, target.train, weight, settings.alignment).to(where)
    if settings.adapt:
        assert isinstance(model, BdryBot)
        lessons = SelfTraining(model, data.train, target.train)
    fit(
        model,
        lessons or (lambda *_: data.train),
        data.dev,
        run,
        adversary,
        target.train,
    )
    if run.best_epoch == settings.epochs and not settings.adapt:
        log.info("the last epoch was the best: more --epochs may help")

    # Only now, with the model chosen, is any test set scored.
    model = load_model(out, make)
    model.to(where)
    parts = {"dev": data.dev, "test": data.test, "target": target.test}
    run.finish(
        model, {k: final_score(model, gold) for k, gold in parts.items() if gold}
    )
    return run.record


def main(argv: Sequence[str] | None = None) -> None:
    with command("interrupted; add --resume to go on from the last finished epoch"):
        settings, out, resume, device = parse_flags(argv)
        record = train(settings, out, resume, device)
        print(f"model of epoch {record['best_epoch']}, saved in {out}")
        for name, score in record["scores"].items():
            print(f"{name:6} {Score(score['correct'], score['found'], score['gold'])}")


if __name__ == "__main__":
    main()
