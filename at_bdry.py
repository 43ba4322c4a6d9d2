"""AT-Bdry (Li, Ye and Shang), sections 3.4 and 3.5. Equation numbers are this paper's.

A discriminator learns to tell source sentences from target ones by the encoder's
states. The encoder learns to make that impossible, while still serving the pointer.
Under the divider are our changes to what the discriminator is shown.
"""

import math
import random
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bdry import BdryBot
from data import Batch, Found, Sentence, to_tensor

Text = Sequence[Sentence]


class ReverseGradient(torch.autograd.Function):
    """The identity on the way forward, and times -lambda on the way back.

    Negating the loss would not do: the discriminator must still lower it.
    """

    @staticmethod
    def forward(ctx: Any, h: Tensor, weight: float) -> Tensor:
        ctx.weight = weight
        return h.view_as(h)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return -ctx.weight * gradient, None


reverse_gradient: Callable[[Tensor, float], Tensor] = ReverseGradient.apply


class Discriminator(nn.Module):
    """Section 3.4: which domain a sentence is from, by attention over its states."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.P = nn.Linear(width, 1)  # its bias is p
        self.mlp = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1)
        )

    def forward(self, h: Tensor, mask: Tensor) -> Tensor:
        """Log-odds of "target", (B,), from h (B, N, 2H) and a mask (B, N)."""
        h = F.pad(h, (0, 0, 0, 1))  # the sentinel row, (B, N+1, 2H)
        # Paper: silent on padding, which would give away the sentence's length.
        allowed = F.pad(mask, (0, 1), value=True)
        scores = torch.tanh(self.P(h)).squeeze(-1).masked_fill(~allowed, -torch.inf)
        omega = scores.float().softmax(-1)  # eq. (9), (B, N+1)
        c = (omega[:, None] @ h).squeeze(1)  # eq. (10), (B, 2H)
        log_odds: Tensor = self.mlp(c).squeeze(-1)  # eq. (11), before its sigmoid
        return log_odds.float()  # as omega: bfloat16 is too coarse for probabilities


def domain_loss(source: Tensor, target: Tensor, shares: Tensor | float = 1) -> Tensor:
    """Eq. (13) from the discriminator's log-odds. `shares` weight the source's.

    Paper: sums. We average, with each domain as half, so that sizes do not matter.
    """
    return -((shares * F.logsigmoid(-source)).mean() + F.logsigmoid(target).mean()) / 2


def accuracy(source: Tensor, target: Tensor) -> Tensor:
    return ((source < 0).float().mean() + (target > 0).float().mean()) / 2


def ramp(progress: float) -> float:
    """From 0 to nearly 1 over training, since an untrained discriminator misleads.

    Paper: gives no lambda. This schedule is Ganin and Lempitsky's (2015).
    """
    return 2 / (1 + math.exp(-10 * progress)) - 1


def objective(
    model: BdryBot,
    source: Batch,
    target: Batch,
    weight: float,
    judge: Callable[[Batch, Tensor, Batch, Tensor], Tensor],
) -> Tensor:
    """One loss whose gradient moves towards the saddle point of eq. (14), (15).

    `judge` gives the domain loss, and `weight` is lambda. The shared layers and the
    decoder lower E = tag loss - lambda * domain loss, and the discriminator raises it.
    Paper: section 3.5 mixes up the three.
    """
    x, h = model.encode(source)
    tag_loss = model.tag_loss(source, x, h)  # eq. (12)
    h_source = reverse_gradient(h, weight)
    h_target = reverse_gradient(model.encode(target)[1], weight)
    return tag_loss + judge(source, h_source, target, h_target)


def size(sentence: Sentence) -> int:
    return len(sentence.tokens)


class LiteralAdversary(nn.Module):
    """As published: the discriminator, which is trained too, and the target's text."""

    alignment = "literal"

    def __init__(self, width: int, target: Text, weight: float) -> None:
        super().__init__()
        if not target:
            raise ValueError("the target is empty; it needs text to adapt to")
        self.discriminator = Discriminator(width)
        self.target = sorted((Sentence(s.tokens) for s in target), key=size)  # no label
        self.weight = weight  # lambda, at the end of its ramp
        self.current_weight = 0.0
        self.log: dict[str, list[Tensor]] = defaultdict(list)  # a value for each step

    def draw(self, source: Batch, rng: random.Random) -> list[Sentence]:
        """Paper: silent. Target sentences like these in length, with half the words.

        Length would give the domain away, and half keeps the step cheap.
        """
        B, N = source.words.shape
        text = self.target
        middle = bisect_left(text, N, key=size)
        reach = max(B, len(text) // 8)
        near = text[max(middle - reach, 0) : middle + reach]
        drawn = rng.sample(near, min(B, len(near)))
        return drawn[: max(B * N // 2 // max(map(size, drawn)), 1)]

    def loss(
        self, model: BdryBot, source: Batch, target: Batch, progress: float
    ) -> Tensor:
        """`progress` goes from 0 to 1 over the whole of training."""

        def logged_judge(*states: Any) -> Tensor:
            loss = self.judge(*states)
            self.log["domain_loss"].append(loss.detach())
            return loss

        self.current_weight = self.weight * ramp(progress)  # lambda
        return objective(model, source, target, self.current_weight, logged_judge)

    def judge(
        self, source: Batch, h_source: Tensor, target: Batch, h_target: Tensor
    ) -> Tensor:
        s = self.discriminator(h_source, source.mask)
        t = self.discriminator(h_target, target.mask)
        self.log["discriminator_accuracy"].append(accuracy(s, t))
        return domain_loss(s, t)  # eq. (13)

    def follow(self, source: Text, probe: Text, found: list[list[Found]]) -> None:
        """Between epochs, given the mentions found in the target. Paper: needs none."""

    def report(self) -> dict[str, float]:
        """Means over the steps since the last report."""
        means = {name: torch.stack(log).mean().item() for name, log in self.log.items()}
        self.log.clear()
        return {"lambda": self.current_weight} | means


# ------------------------------------------------------------------ Ours, from here on

ALIGNMENTS = ("literal", "balanced", "outside", "both")
WEIGHTING = ("balanced", "both")
HIDING = ("outside", "both")
MOST_MENTIONS = 4  # when weighting, sentences with more count as having this many
SURE = 0.9  # a predicted mention counts if it is more probable


class Adversary(LiteralAdversary):
    """The published adversary if `alignment` is "literal", and otherwise one of ours.

    Shown everything, the discriminator makes a model from news find more mentions in
    tweets, where it already finds too many. So "balanced" weights source sentences to
    have as many as the target seems to, "outside" hides them, and "both" does both.
    """

    def __init__(
        self, width: int, target: Text, weight: float, alignment: str = "both"
    ) -> None:
        super().__init__(width, target, weight)
        if alignment not in ALIGNMENTS:
            raise ValueError(f"alignment is one of {ALIGNMENTS}, not {alignment!r}")
        self.alignment = alignment
        self.whole_target = self.target
        self.shares = [1.0] * (MOST_MENTIONS + 1)  # by a source sentence's mentions

    def judge(
        self, source: Batch, h_source: Tensor, target: Batch, h_target: Tensor
    ) -> Tensor:
        shown = outside_mentions(source) if self.alignment in HIDING else source.mask
        s = self.discriminator(h_source, shown)
        t = self.discriminator(h_target, outside_mentions(target))
        counts = [mention_count(sentence.spans) for sentence in source.sentences]
        shares = to_tensor(np.array(self.shares, "f4")[counts], s.device)  # (B,)
        if s.shape != shares.shape:  # it judges words: all of them, or those shown
            shares = shares[:, None] if s.ndim == 2 else shares[shown.nonzero()[:, 0]]
        self.log["discriminator_accuracy"].append(accuracy(s, t))
        return domain_loss(s, t, shares)  # eq. (13)

    def follow(self, source: Text, probe: Text, found: list[list[Found]]) -> None:
        """Set the shares, and what is hidden of the target, by its sure mentions."""
        pairs = zip(probe, found, strict=True)
        text = [Sentence(s.tokens, [m[:2] for m in sure(row)]) for s, row in pairs]
        if self.alignment in WEIGHTING:  # make k mentions as common here as there
            there = Counter(mention_count(sentence.spans) for sentence in text)
            here = Counter(mention_count(sentence.spans) for sentence in source)
            self.shares = [
                (there[k] + 1) / (here[k] + 1) * len(source) / len(text)
                for k in range(MOST_MENTIONS + 1)
            ]
        # With over half as many as the source, the target's are mostly true, and must
        # not be made to look like ordinary words. Only the probe has them marked.
        many = mention_rate(text) > mention_rate(source) / 2
        hide = many and self.alignment in HIDING
        self.target = sorted(text, key=size) if hide else self.whole_target

    def report(self) -> dict[str, float]:
        hidden = sum(len(sentence.spans) for sentence in self.target)
        return super().report() | {"target_mentions_hidden": hidden}


def sure(found: list[Found]) -> list[Found]:
    return [mention for mention in found if mention[2] > SURE]


def mention_count(mentions: Sequence[object]) -> int:
    return min(len(mentions), MOST_MENTIONS)


def mention_rate(text: Text) -> float:
    return sum(len(sentence.spans) for sentence in text) / sum(map(size, text))


def outside_mentions(batch: Batch) -> Tensor:
    """A mask of the other words, (B, N)."""
    outside = np.ones(batch.words.shape, bool)
    for row, sentence in zip(outside, batch.sentences, strict=True):
        for first, last in sentence.spans:
            row[first : last + 1] = False
    return batch.mask & to_tensor(outside, batch.words.device)
