"""The training loop (BdryBot, sections 3.5 and 4.1), and the command that runs it.

One loop serves BdryBot, AT-Bdry and the neural baselines.
"""

import copy
import logging
import math
import random
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic

from support.system.command import command

if __name__ == "__main__":
    with command():  # which says in one line if torch is missing
        __import__("torch")

import torch
from torch import Tensor, nn

from at_bdry import Adversary
from bdry import BdryBot, Config
from data import Sentence, group_by_length
from metrics import Score, count
from support.datasets.splits import Splits, load_splits
from support.models.saved import load_model, save_model
from support.models.tagger import Make, Model, Tagger, predict
from support.system.machine import choose_device
from support.system.progress import Progress
from support.training.flags import parse_flags
from support.training.inputs import build_inputs
from support.training.run import Run
from support.training.settings import Settings
from support.training.stages import Corpora, Lessons, begun, describe, final_score

log = logging.getLogger("bdrybot")

PROBE = 3000  # at most this many target sentences are looked at after each epoch
WORDS_A_SENTENCE = 64  # a batch of longer sentences than this has fewer of them
WARM_UP = 0.3  # epochs over which a transformer's learning rate rises from zero


class Optimiser(Generic[Model]):
    """Section 4.1: Adam, with eq. (10)'s L2 term, clipping and a decaying rate.

    Paper: has no `average`. It is the model to score and keep: a moving average of the
    weights if the settings ask for one, and otherwise the model itself.
    """

    def __init__(
        self, model: Model, settings: Settings, extra: nn.Module | None, pace: float = 1
    ) -> None:
        self.model, self.settings, self.steps = model, settings, 0
        self.pace, inputs = pace, model.inputs  # one more factor of the learning rate
        self.weights = [*model.parameters(), *(extra.parameters() if extra else [])]
        bert = list(inputs.context.parameters()) if inputs.context else []
        apart = {id(weight) for weight in (inputs.shifts, *bert)}
        ours = [weight for weight in self.weights if id(weight) not in apart]
        groups: list[dict[str, Any]] = [{"params": ours}, {"params": bert}]
        groups[0]["weight_decay"] = settings.l2  # the L2 term of eq. (10)
        self.dense = torch.optim.Adam(groups, fused=True)
        # A step touches a few hundred word vectors, so only those rows are updated.
        self.sparse = torch.optim.SparseAdam([inputs.shifts])
        self.average = model
        if settings.average:
            shared = {id(part): part for part in (inputs.vectors, inputs.vocabulary)}
            self.average = copy.deepcopy(model, shared)

    def zero_grad(self) -> None:
        for weight in self.weights:
            weight.grad = None

    def clip(self) -> None:
        """clip_grad_norm_, which does not take sparse gradients."""
        shifts = self.model.inputs.shifts
        if shifts.grad is not None and shifts.grad.is_sparse:
            shifts.grad = shifts.grad.coalesce()
        grads = [weight.grad for weight in self.weights if weight.grad is not None]
        values = [g.values() if g.is_sparse else g for g in grads]
        norm = torch.stack([v.flatten().dot(v.flatten()) for v in values]).sum().sqrt()
        scale = (self.settings.clip / norm).clamp(max=1)
        for value in values:
            value.mul_(scale)

    def update(self, decay: float, epochs_done: float) -> None:
        """One step of Adam, with every learning rate multiplied by `decay`."""
        settings, decay = self.settings, decay * (self.pace * self.settings.rate_scale)
        ours, bert = self.dense.param_groups
        ours["lr"] = self.sparse.param_groups[0]["lr"] = settings.learning_rate * decay
        bert["lr"] = settings.bert_learning_rate * decay * min(epochs_done / WARM_UP, 1)
        self.dense.step()
        self.update_shifts()
        self.steps += 1
        if self.average is not self.model:
            # A short memory at first, or the random start would linger.
            keep = min(settings.average, self.steps / (self.steps + 9))
            pairs = zip(self.average.parameters(), self.model.parameters(), strict=True)
            for mean, weight in pairs:
                mean.detach().lerp_(weight.detach(), 1 - keep)

    def step(self, loss: Tensor, epochs_done: float) -> None:
        """The step of train_epoch, as one call."""
        self.zero_grad()
        loss.backward()
        self.clip()
        self.update(1 / (1 + self.settings.decay * int(epochs_done)), epochs_done)

    @torch.no_grad()
    def update_shifts(self) -> None:
        """A sparse gradient makes a GPU wait, so there a mask picks the rows."""
        shifts = self.model.inputs.shifts
        if (grad := shifts.grad) is None or grad.is_sparse:
            self.sparse.step()
            return
        state, group = self.sparse.state[shifts], self.sparse.param_groups[0]
        mean = state.setdefault("exp_avg", torch.zeros_like(grad))
        square = state.setdefault("exp_avg_sq", torch.zeros_like(grad))
        t = state["step"] = state.get("step", 0) + 1
        (b1, b2), rows = group["betas"], grad.any(1, keepdim=True).to(grad.dtype)
        mean.lerp_(grad, (1 - b1) * rows)
        square.lerp_(grad * grad, (1 - b2) * rows)
        rate = group["lr"] * (1 - b2**t) ** 0.5 / (1 - b1**t)
        shifts.sub_(rate * rows * mean / (square.sqrt() + group["eps"]))

    def tensors(self) -> list[nn.Parameter]:
        averaged = self.average is not self.model
        return [*self.weights, *(self.average.parameters() if averaged else [])]

    def state_dict(self) -> dict[str, Any]:
        """All that training changes, the weights included."""
        return {
            "steps": self.steps,
            "tensors": [tensor.detach() for tensor in self.tensors()],
            "dense": self.dense.state_dict(),
            "sparse": self.sparse.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps = state["steps"]
        for tensor, saved in zip(self.tensors(), state["tensors"], strict=True):
            tensor.detach().copy_(saved)
        self.dense.load_state_dict(state["dense"])
        self.sparse.load_state_dict(state["sparse"])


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
        if adversary and found:  # ours: the alignment follows the model's mentions
            adversary.balance(sentences, found)
            adversary.spare(sentences, probe, found)
        report = train_epoch(optimiser, sentences, adversary, epoch, rng)
        score = Score.of(count(dev, predict(optimiser.average, dev)))
        if found := predict(optimiser.average, probe):
            rate = sum(map(len, found)) / sum(len(s.tokens) for s in probe)
            report["mentions_per_100_target_tokens"] = 100 * rate
        report["seconds"] = round(time.monotonic() - began, 1)
        run.end_epoch(optimiser, report, score)


def starting_model(
    run: Run,
    text: list[Sentence],
    make: Make | None,
    device: str | None,
    source: Splits | None = None,
) -> Tagger:
    """The resumed run's, the one that it goes on from, or a new one for this text."""
    settings = run.settings
    start = run.folder if run.checkpoint.exists() else settings.init
    if settings.adapt and not start:
        log.info("first, training on the source alone")
        alone = replace(settings, adapt=False, target=None, rate_scale=1.0)
        train(alone, start := run.folder / "source", True, device, make, source=source)
    if start:
        log.info("taking the weights, sizes and vectors from %s", start)
        model: Tagger = load_model(start, make)
    else:
        model = (make or BdryBot)(settings.config, build_inputs(settings, text))
    model.to(choose_device(device) if device else run.device)
    return model


def train(
    settings: Settings,
    out: Path,
    resume: bool = False,
    device: str | None = None,
    make: Make | None = None,
    lessons: Lessons | None = None,
    source: Splits | None = None,
) -> dict[str, Any]:
    """Train a model into `out`, and return the run's record.

    `source` is `settings.data`, if that has been read already.
    """
    data = Corpora(source or Splits(), sampler=lessons)
    with begun(settings, Path(out), resume, device, data) as run:
        settings, source, target = run.settings, data.source, data.target
        torch.manual_seed(settings.seed)
        model = starting_model(run, source.train + target.train, make, device, source)
        data.prepare(run, model)
        adversary = None
        if settings.adversarial:
            width, weight = 2 * model.config.hidden, settings.domain_weight
            adversary = Adversary(width, target.train, weight, settings.alignment)
            adversary.to(run.device)
        lessons = data.sampler or (lambda *_: source.train)
        fit(model, lessons, source.dev, run, adversary, target.train)
        data.finish(run, make)
    return run.record


def new_model(
    sentences: Sequence[Sentence], make: Make = BdryBot, **settings: Any
) -> Any:
    """An untrained model for this text, for a loop and an optimiser of your own.

    `settings` are named as this file's flags are, or as the fields of bdry.Config.
    """
    no_flag = vars(Config()).keys() - vars(Settings()).keys()
    sizes = {name: settings.pop(name) for name in no_flag & settings.keys()}
    chosen = Settings.of(**settings)
    if chosen.init:
        raise ValueError("new_model takes no init: use load_model(folder)")
    if "seed" in settings:
        torch.manual_seed(chosen.seed)
    config = replace(chosen.config, **sizes)
    model = make(config, build_inputs(chosen, sentences, config))
    model.inputs.sparse = False
    return model


def main(argv: Sequence[str] | None = None) -> None:
    with command("interrupted; add --resume to go on from the last finished epoch"):
        settings, out, resume, device = parse_flags(argv)
        print(describe(train(settings, out, resume, device), out))


if __name__ == "__main__":
    main()
