"""The training loop (BdryBot, sections 3.5 and 4.1), and the command that runs it.

`train_epoch` takes the steps, `Learner` holds what they change, and `fit` chooses the
model to keep. One loop serves BdryBot, AT-Bdry and the neural baselines. For a whole
run on one page, with no flags or folders, read docs/minimal.py first.
"""

import logging
import math
import random
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn

from at_bdry import LiteralAdversary
from bdry import BdryBot
from data import Sentence, group_by_length
from metrics import Score, count
from support import UserError
from support import training as plumbing
from support.detection.scoring import count_test
from support.training import load_model, load_splits, new_model, predict, save_model

__all__ = ["load_model", "load_splits", "new_model", "predict", "save_model", "train"]
log = logging.getLogger("bdrybot")

# A batch has at most this many words for each sentence of --batch-size. So a batch of
# very long sentences has fewer sentences, which limits the memory that it needs.
WORDS_A_SENTENCE = 64


def train_epoch(
    learner: "Learner", sentences: Sequence[Sentence], epoch: int, rng: random.Random
) -> dict[str, float]:
    """One pass over the sentences, in batches of similar length."""
    model, adversary, settings = learner.model, learner.adversary, learner.settings
    lengths = [len(sentence.tokens) for sentence in sentences]
    size = settings.batch_size
    groups = group_by_length(lengths, size, size * WORDS_A_SENTENCE, rng)
    model.train()
    device = model.inputs.vectors.device
    total = torch.zeros((), device=device)
    label, words = f"epoch {epoch + 1}", sum(lengths)
    with plumbing.Progress(label, words, "words", logged=epoch == 0) as progress:
        for step, group in enumerate(groups):
            done = epoch + step / len(groups)
            learner.set_rates(done)
            batch = model.inputs.batch([sentences[i] for i in group])
            with plumbing.autocast(device, learner.precision):  # weights stay float32
                if adversary:
                    target = model.inputs.batch(adversary.draw(batch, rng))
                    loss = adversary.loss(model, batch, target, done / settings.epochs)
                else:
                    loss = model.loss(batch)  # eq. (10), with teacher forcing
            learner.adam.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(learner.weights, settings.clip)  # section 4.1
            learner.adam.step()
            if settings.average:
                learner.update_average()
            total += loss.detach()  # reading it at each step would make a GPU wait
            progress.advance(sum(lengths[i] for i in group))
    if not math.isfinite(mean := total.item() / len(groups)):
        raise UserError(
            f"the loss is {mean} in epoch {epoch + 1}; the best model so far is kept. "
            "Try a lower --learning-rate"
        )
    report = {"loss": mean, "words_a_second": round(sum(lengths) / progress.seconds)}
    report["seconds_in_steps"] = round(progress.seconds, 2)
    return report | (adversary.report() if adversary else {})


WARM_UP = 0.3  # epochs over which a transformer's learning rate rises from zero
VECTOR_RATE = 0.1  # of the learning rate, for pretrained word vectors


class Learner:
    """Everything that training changes: the model, its adversary and the optimiser.

    `average` is the model that is scored and saved. For the paper's method it is the
    model itself. With our setting --average, it is a second model whose weights are a
    moving average of the trained weights.
    """

    def __init__(
        self,
        model: plumbing.Tagger,
        settings: plumbing.Settings,
        adversary: LiteralAdversary | None = None,
        precision: str = "float32",
    ) -> None:
        self.model: Any = model  # with an adversary, a BdryBot
        self.settings = settings
        self.adversary = adversary
        self.precision = precision
        self.average = plumbing.copy_of(model) if settings.average else model
        self.steps = 0
        self.weights = list(model.parameters())
        self.weights += adversary.parameters() if adversary else []
        inputs = model.inputs
        bert = list(inputs.context.parameters()) if inputs.context else []
        apart = {inputs.shifts, *bert}
        ours = [weight for weight in self.weights if weight not in apart]
        # Paper: the L2 term of eq. (10) covers every weight. We leave out the
        # pretrained weights, which are the transformer's and the word vectors.
        groups: list[dict[str, Any]] = [
            {"params": ours, "weight_decay": settings.l2},
            {"params": bert},
            {"params": [inputs.shifts]},
        ]
        self.adam = torch.optim.Adam(groups, fused=True)
        # Paper: has one learning rate. We lower it for pretrained word vectors. Adam's
        # momentum moves a vector for many steps after its word occurs, so at the full
        # rate a rare word's vector would lose what pretraining taught it.
        self.vector_rate = VECTOR_RATE if inputs.vectors.any() else 1

    def set_rates(self, epochs_done: float) -> None:
        settings = self.settings
        # Paper: says only "decay rate 0.09". We divide by (1 + 0.09 * epochs done).
        scale = settings.rate_scale / (1 + settings.decay * int(epochs_done))
        ours, bert, vectors = self.adam.param_groups
        ours["lr"] = settings.learning_rate * scale
        vectors["lr"] = ours["lr"] * self.vector_rate
        bert["lr"] = settings.bert_learning_rate * scale * min(epochs_done / WARM_UP, 1)

    @torch.no_grad()
    def update_average(self) -> None:
        """Move the averaged weights a little towards the trained ones."""
        self.steps += 1
        # Early on we keep less of the average, to forget the random first weights.
        keep = min(self.settings.average, self.steps / (self.steps + 9))
        pairs = zip(self.average.parameters(), self.model.parameters(), strict=True)
        for mean, weight in pairs:
            mean.lerp_(weight, 1 - keep)
        # Buffers, such as BatchNorm's statistics, are not learned but simply copied.
        pairs = zip(self.average.buffers(), self.model.buffers(), strict=True)
        for copy, buffer in pairs:
            if copy is not buffer:  # the two share their table of vectors
                copy.copy_(buffer)

    def parts(self) -> dict[str, Any]:
        """The modules that have weights of their own."""
        parts = {"model": self.model}
        if self.adversary:
            parts["adversary"] = self.adversary
        if self.average is not self.model:
            parts["average"] = self.average
        return parts

    def state_dict(self) -> dict[str, Any]:
        state = {name: plumbing.weights_of(part) for name, part in self.parts().items()}
        return {**state, "adam": self.adam.state_dict(), "steps": self.steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self.parts().items():
            plumbing.load_weights(part, state[name])
        self.adam.load_state_dict(state["adam"])
        self.steps = state["steps"]


def fit(learner: Learner, run: plumbing.Run) -> None:
    """Train until dev F1 stops improving. The run's folder keeps the best model."""
    model, adversary, settings = learner.average, learner.adversary, learner.settings
    best = run.restore(learner)  # in fine-tuning, the starting model is epoch 0
    sample = run.target_sample()  # after each epoch, we find the mentions in these
    found = predict(model, sample) if run.history else []
    for epoch in range(len(run.history), settings.passes):
        if epoch - best.epoch >= settings.patience and not settings.keeps_last:
            log.info("no better dev F1 for %d epochs: stopping", settings.patience)
            break
        # Seeding each epoch afresh lets a resumed run repeat an unbroken one exactly.
        rng = random.Random(f"{settings.seed}/{epoch}")
        torch.manual_seed(rng.getrandbits(63))
        began = time.monotonic()
        sentences = run.sentences(model, epoch, rng)  # as a rule, the training set
        if adversary and found:
            adversary.follow(sentences, sample, found)
        report = train_epoch(learner, sentences, epoch, rng)
        dev = count(run.source.dev, predict(model, run.source.dev))
        if found := predict(model, sample):
            rate = sum(map(len, found)) / sum(len(s.tokens) for s in sample)
            report["mentions_per_100_target_tokens"] = 100 * rate
        report["seconds"] = round(time.monotonic() - began, 1)

        weights = plumbing.weights_of(model)
        last = plumbing.Snapshot(epoch + 1, Score.of(dev).f1, weights)
        # Section 4.1: keep the best model on the dev set. Early epochs may find no
        # mentions at all, so while the best F1 is 0 we keep the latest.
        if last.f1 > best.f1 or best.f1 == 0:
            best = last
        # With too small a dev set to choose an epoch, we keep the last one, unless the
        # dev set shows that fine-tuning has made the model significantly worse.
        take_last = settings.keeps_last and not run.has_done_harm(dev)
        run.keep(model, last if take_last else best)
        run.end_epoch(learner, best, report, dev)


def run_training(
    run: plumbing.Run,
    make: plumbing.Make,
    make_adversary: plumbing.MakeAdversary = None,
) -> None:
    """Train the run's model to the end, and score it."""
    if make_adversary and not run.settings.adversarial:
        raise UserError("make_adversary needs adversarial=True and a target")
    with plumbing.locked(run.folder):
        run.begin()
        if first := plumbing.source_run(
            run
        ):  # --adapt first trains on the source alone
            run_training(first, make)
        model = plumbing.starting_model(run, make, count_test)
        adversary = plumbing.adversary_of(run, model, make_adversary)
        fit(Learner(model, run.settings, adversary, run.precision), run)
        plumbing.finish(run, make, count_test)


def train(
    out: str | Path | None = None,
    *,
    make: plumbing.Make = BdryBot,
    make_adversary: plumbing.MakeAdversary = None,
    **flags: Any,
) -> dict[str, Any]:
    """The command as a function: train a model into `out`, and return the run's record.

    `make` is the model's class, and `make_adversary(width, target, weight)` the
    adversary's. The other keywords are the flags of the command. One more keyword,
    `sample_epoch`, takes a function of (model, epoch, rng) that returns the sentences
    to train on in that epoch.
    """
    with plumbing.showing_progress():
        run = plumbing.open_run(out, **flags)
        run_training(run, make, make_adversary)
    return run.record


def main(argv: Sequence[str] | None = None) -> None:
    plumbing.run_command(train, argv)


if __name__ == "__main__":
    main()
