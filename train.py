"""The training loop (BdryBot, sections 3.5 and 4.1), and the command that runs it.

One loop serves BdryBot, AT-Bdry and the neural baselines.
"""

import logging
import math
import random
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from at_bdry import Adversary
from bdry import BdryBot
from data import Sentence, group_by_length
from metrics import Score, count
from support.adaptation.alignment import realign
from support.datasets.splits import load_splits
from support.inference.saved import load_model
from support.inference.tagger import Tagger, predict
from support.system.command import command
from support.system.machine import choose_device
from support.system.progress import Progress
from support.training import Lessons, Make, Optimiser, Run, Settings
from support.training.flags import parse_flags
from support.training.inputs import build_inputs
from support.training.report import describe, final_score, finish, prepare
from support.training.stages import begun

log = logging.getLogger("bdrybot")

PROBE = 3000  # at most this many target sentences are looked at after each epoch
WORDS_A_SENTENCE = 64  # a batch of longer sentences than this has fewer of them


def new_model(sentences: Sequence[Sentence], **settings: Any) -> BdryBot:
    """An untrained model for this text, for a loop and an optimiser of your own.

    `settings` are named as this file's flags are, such as `hidden` and `vectors`.
    """
    chosen = Settings.of(**settings)
    if chosen.init:
        raise ValueError("new_model takes no init: use Detector.load(folder).model")
    if "seed" in settings:
        torch.manual_seed(chosen.seed)
    model = BdryBot(chosen.config, build_inputs(chosen, sentences))
    model.inputs.sparse = False
    return model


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
    # Paper: says only "decay rate 0.09". We divide by 1 + 0.09 for each epoch done.
    decay = 1 / (1 + settings.decay * epoch)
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
                loss = model.loss(batch)  # eq. (10), with the teacher's starts
            optimiser.zero_grad()
            loss.backward()
            optimiser.clip()  # section 4.1: the gradient's norm is at most 5
            optimiser.update(decay, done)  # Adam, at the learning rate times decay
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
    """Train until dev F1 stops improving. The run's folder keeps the best model.

    `lessons(model, epoch, rng)` gives each epoch's training sentences.
    """
    settings = run.settings
    optimiser = Optimiser(model, settings, adversary)
    run.restore(optimiser)
    probe = target[:: 1 + len(target) // PROBE]
    found = predict(optimiser.average, probe) if run.history else []
    for epoch in range(len(run.history), settings.passes):
        if epoch - run.best_epoch >= settings.patience:
            log.info("no better dev F1 for %d epochs: stopping", settings.patience)
            break
        # Seeding each epoch afresh lets a resumed run repeat an unbroken one exactly.
        rng = random.Random(f"{settings.seed}/{epoch}")
        torch.manual_seed(rng.getrandbits(63))
        began = time.monotonic()
        sentences = lessons(optimiser.average, epoch, rng)
        if adversary and found:
            realign(adversary, sentences, probe, found)
        report = train_epoch(optimiser, sentences, adversary, epoch, rng)
        score = Score.of(count(dev, predict(optimiser.average, dev)))
        if found := predict(optimiser.average, probe):
            rate = sum(map(len, found)) / sum(len(s.tokens) for s in probe)
            report["mentions_per_100_target_tokens"] = 100 * rate
        report["seconds"] = round(time.monotonic() - began, 1)
        run.end_epoch(optimiser, report, score)


def starting_model(
    run: Run, text: list[Sentence], make: Make, device: str | None
) -> Tagger:
    """The resumed run's, the one that it goes on from, or a new one for this text."""
    settings = run.settings
    start = run.folder if run.checkpoint.exists() else settings.init
    if settings.adapt and not start:
        log.info("first, training on the source alone")
        alone = replace(settings, adapt=False, target=None, rate_scale=1.0)
        train(alone, start := run.folder / "source", True, device, make)
    if start:
        log.info("taking the weights, sizes and vectors from %s", start)
        model = load_model(start, make)
    else:
        model = make(settings.config, build_inputs(settings, text))
    model.to(choose_device(device) if device else run.device)
    return model


def train(
    settings: Settings,
    out: Path,
    resume: bool = False,
    device: str | None = None,
    make: Make = BdryBot,
    lessons: Lessons | None = None,
) -> dict[str, Any]:
    """Read the data, train a model into `out`, and return the run's record."""
    with begun(settings, out, resume, device, lessons) as (run, data):
        settings, source, target = run.settings, data.source, data.target
        torch.manual_seed(settings.seed)
        model = starting_model(run, source.train + target.train, make, device)
        prepare(run, model, data)
        adversary = None
        if settings.adversarial:
            width, weight = 2 * model.config.hidden, settings.domain_weight
            adversary = Adversary(width, target.train, weight, settings.alignment)
            adversary.to(run.device)
        fit(model, data.sentences, source.dev, run, adversary, target.train)
        finish(run, make, data)
    return run.record


def main(argv: Sequence[str] | None = None) -> None:
    with command("interrupted; add --resume to go on from the last finished epoch"):
        settings, out, resume, device = parse_flags(argv)
        print(describe(train(settings, out, resume, device), out))


if __name__ == "__main__":
    main()
