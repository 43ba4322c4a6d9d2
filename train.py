"""The training loop (BdryBot, sections 3.5 and 4.1), and the command that runs it.

One loop serves BdryBot, AT-Bdry and the neural baselines.
"""

import logging
import math
import random
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from support.system.command import command

if __name__ == "__main__":
    with command():  # which says in one line if torch is missing
        __import__("torch")

import torch
from torch.nn.utils import clip_grad_norm_

from at_bdry import Adversary
from bdry import BdryBot
from data import Sentence, group_by_length
from metrics import count
from support.datasets.splits import load_splits
from support.models.saved import load_model, save_model
from support.models.tagger import Make, Tagger, copy_of, predict
from support.system.files import locked
from support.system.progress import Progress
from support.training.flags import parse_flags
from support.training.inputs import build_inputs, new_model
from support.training.run import Lessons, Run
from support.training.settings import Settings
from support.training.stages import describe, finish, open_run, prepare, source_run

__all__ = ["load_model", "load_splits", "new_model", "predict", "save_model", "train"]
log = logging.getLogger("bdrybot")

PROBE = 3000  # at most this many target sentences are looked at after each epoch
WORDS_A_SENTENCE = 64  # a batch of longer sentences than this has fewer of them
WARM_UP = 0.3  # epochs over which a transformer's learning rate rises from zero
VECTOR_RATE = 0.1  # of the learning rate, for pretrained word vectors


class Learner:
    """All that training changes: the model, its adversary, Adam and the average.

    Paper: has no `average`. It is the model to score and keep: a moving average of the
    weights if the settings ask for one, and otherwise the model itself.
    """

    def __init__(
        self, model: Tagger, settings: Settings, adversary: Adversary | None = None
    ) -> None:
        self.model: Any = model  # with an adversary, a BdryBot
        self.settings = settings
        self.adversary = adversary
        self.average = copy_of(model) if settings.average else model
        self.steps = 0
        self.weights = list(model.parameters())
        self.weights += adversary.parameters() if adversary else []
        inputs = model.inputs
        bert = list(inputs.context.parameters()) if inputs.context else []
        apart = {inputs.shifts, *bert}
        ours = [weight for weight in self.weights if weight not in apart]
        groups: list[dict[str, Any]] = [
            {"params": ours, "weight_decay": settings.l2},  # the L2 term of eq. (10)
            {"params": bert},
            {"params": [inputs.shifts]},
        ]
        self.adam = torch.optim.Adam(groups, fused=True)
        # Paper: has one rate. Adam goes on moving a vector long after its word has
        # gone by, and at the full rate a rare word loses what pretraining taught it.
        self.vector_rate = VECTOR_RATE if inputs.vectors.any() else 1

    def set_rates(self, epochs_done: float) -> None:
        settings = self.settings
        # Paper: says only "decay rate 0.09". We divide by 1 + 0.09 for each epoch done.
        scale = settings.rate_scale / (1 + settings.decay * int(epochs_done))
        ours, bert, vectors = self.adam.param_groups
        ours["lr"] = settings.learning_rate * scale
        vectors["lr"] = ours["lr"] * self.vector_rate
        bert["lr"] = settings.bert_learning_rate * scale * min(epochs_done / WARM_UP, 1)

    @torch.no_grad()
    def update_average(self) -> None:
        """Its memory is short at first, or the random start would linger."""
        self.steps += 1
        keep = min(self.settings.average, self.steps / (self.steps + 9))
        pairs = zip(self.average.parameters(), self.model.parameters(), strict=True)
        for mean, weight in pairs:
            mean.lerp_(weight, 1 - keep)


def train_epoch(
    learner: Learner, sentences: Sequence[Sentence], epoch: int, rng: random.Random
) -> dict[str, float]:
    """One pass over the sentences, in batches of similar length."""
    model, adversary, settings = learner.model, learner.adversary, learner.settings
    lengths = [len(sentence.tokens) for sentence in sentences]
    size = settings.batch_size
    groups = group_by_length(lengths, size, size * WORDS_A_SENTENCE, rng)
    model.train()
    total = torch.zeros((), device=model.inputs.vectors.device)
    with Progress(f"epoch {epoch + 1}", sum(lengths), "words") as progress:
        for step, group in enumerate(groups):
            done = epoch + step / len(groups)
            learner.set_rates(done)
            batch = model.inputs.batch([sentences[i] for i in group])
            if adversary:
                target = model.inputs.batch(adversary.draw(batch, rng))
                loss = adversary.loss(model, batch, target, done / settings.epochs)
            else:
                loss = model.loss(batch)  # eq. (10), with the teacher's starts
            learner.adam.zero_grad()
            loss.backward()
            clip_grad_norm_(learner.weights, settings.clip)  # section 4.1
            learner.adam.step()
            if settings.average:
                learner.update_average()
            total += loss.detach()  # reading it at each step would make a GPU wait
            progress.advance(sum(lengths[i] for i in group))
    if not math.isfinite(mean := total.item() / len(groups)):
        raise FloatingPointError(
            f"the loss is {mean} in epoch {epoch + 1}; the best model so far is kept. "
            "Try a lower --learning-rate"
        )
    report = {"loss": mean, "words_a_second": round(sum(lengths) / progress.seconds)}
    return report | (adversary.report() if adversary else {})


def fit(learner: Learner, run: Run) -> None:
    """Train until dev F1 stops improving. The run's folder keeps the best model."""
    model, adversary, settings = learner.average, learner.adversary, learner.settings
    run.restore(learner)
    probe = run.target.train[:: 1 + len(run.target.train) // PROBE]
    found = predict(model, probe) if run.history else []
    for epoch in range(len(run.history), settings.passes):
        if epoch - run.best_epoch >= settings.patience:
            log.info("no better dev F1 for %d epochs: stopping", settings.patience)
            break
        # Seeding each epoch afresh lets a resumed run repeat an unbroken one exactly.
        rng = random.Random(f"{settings.seed}/{epoch}")
        torch.manual_seed(rng.getrandbits(63))
        began = time.monotonic()
        sentences = run.lessons(model, epoch, rng) if run.lessons else run.source.train
        if adversary and found:  # ours: the alignment follows the model's mentions
            adversary.balance(sentences, found)
            adversary.spare(sentences, probe, found)
        report = train_epoch(learner, sentences, epoch, rng)
        dev = count(run.source.dev, predict(model, run.source.dev))
        if found := predict(model, probe):
            rate = sum(map(len, found)) / sum(len(s.tokens) for s in probe)
            report["mentions_per_100_target_tokens"] = 100 * rate
        report["seconds"] = round(time.monotonic() - began, 1)
        run.end_epoch(learner, report, dev)


def starting_model(run: Run, make: Make) -> Any:
    """The resumed run's, the one that it goes on from, or a new one for this text."""
    start = run.folder if run.checkpoint.exists() else run.settings.init
    if run.settings.adapt and not start:
        log.info("first, training on the source alone")
        first = source_run(run)
        carry_out(first, make)
        start = first.folder
    if start:
        log.info("taking the weights, sizes and vectors from %s", start)
        return load_model(start, make)
    inputs = build_inputs(run.settings, run.source.train + run.target.train)
    return make(run.settings.config, inputs)


def carry_out(run: Run, make: Make) -> None:
    settings = run.settings
    with locked(run.folder):
        run.begin()
        torch.manual_seed(settings.seed)
        model = starting_model(run, make).to(run.device)
        prepare(run, model)
        adversary = None
        if settings.adversarial:
            adversary = Adversary(
                2 * model.config.hidden,
                run.target.train,
                settings.domain_weight,
                settings.alignment,
            ).to(run.device)
        fit(Learner(model, settings, adversary), run)
        finish(run, make)


def train(
    out: str | Path | None = None,
    *,
    make: Make = BdryBot,
    lessons: Lessons | None = None,
    **flags: Any,
) -> dict[str, Any]:
    """The command as a function: train a model into `out`, and return the run's record.

    `make` is the model's class. `lessons(model, epoch, rng)`, if given, chooses each
    epoch's sentences in place of the training set.
    """
    run = open_run(out, lessons, **flags)
    carry_out(run, make)
    return run.record


def main(argv: Sequence[str] | None = None) -> None:
    with command("interrupted; add --resume to go on from the last finished epoch"):
        print(describe(train(**parse_flags(argv))))


if __name__ == "__main__":
    main()
