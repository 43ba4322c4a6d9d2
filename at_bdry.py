"""AT-Bdry (Li, Ye and Shang), sections 3.4 and 3.5. Equation numbers are this paper's.

A discriminator learns to tell source sentences from target ones by the encoder's
states. The encoder learns to make that impossible, while still serving the pointer.
Under the divider are our changes to what the discriminator is shown.
"""

import math
import random
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bdry import BdryBot
from data import Batch, Found, Sentence, to_tensor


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


def domain_loss(source: Tensor, target: Tensor) -> Tensor:
    """Eq. (13) from the discriminator's log-odds, each domain counting for half."""
    return -(F.logsigmoid(-source).mean() + F.logsigmoid(target).mean()) / 2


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

    def __init__(self, width: int, target: Sequence[Sentence], weight: float) -> None:
        super().__init__()
        if not target:
            raise ValueError("the target is empty; it needs text to adapt to")
        self.discriminator = Discriminator(width)
        self.target = sorted(target, key=size)
        self.weight = weight  # lambda, at the end of its ramp
        self.current_weight = 0.0
        self.log: list[Tensor] = []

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
        self.current_weight = self.weight * ramp(progress)  # lambda
        return objective(model, source, target, self.current_weight, self.judge)

    def judge(
        self, source: Batch, h_source: Tensor, target: Batch, h_target: Tensor
    ) -> Tensor:
        s = self.discriminator(h_source, source.mask)
        t = self.discriminator(h_target, target.mask)
        return self.logged(domain_loss(s, t), s, t)  # eq. (13)

    def logged(self, loss: Tensor, s: Tensor, t: Tensor) -> Tensor:
        accuracy = ((s < 0).float().mean() + (t > 0).float().mean()) / 2
        self.log.append(torch.stack([loss.detach(), accuracy]))
        return loss

    def report(self) -> dict[str, float]:
        """Means over the steps since the last report."""
        loss, accuracy = torch.stack(self.log).mean(0).tolist()
        self.log.clear()
        return {
            "lambda": self.current_weight,
            "domain_loss": loss,
            "discriminator_accuracy": accuracy,
        }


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
        self, width: int, target: Sequence[Sentence], weight: float, alignment: str
    ) -> None:
        super().__init__(width, target, weight)
        if alignment not in ALIGNMENTS:
            raise ValueError(f"alignment is one of {ALIGNMENTS}, not {alignment!r}")
        self.alignment = alignment
        self.whole_target = self.target
        self.shares = [1.0] * (MOST_MENTIONS + 1)  # by a source sentence's mentions
        self.spared: list[Sentence] = []  # target sentences whose mentions are hidden

    def judge(
        self, source: Batch, h_source: Tensor, target: Batch, h_target: Tensor
    ) -> Tensor:
        if self.alignment == "literal":
            return super().judge(source, h_source, target, h_target)
        hide = self.alignment in HIDING
        source_mask = outside_mentions(source) if hide else source.mask
        target_mask = outside_mentions(target) if self.spared else target.mask
        s = self.discriminator(h_source, source_mask)
        t = self.discriminator(h_target, target_mask)
        # Eq. (13), with a share for each source sentence.
        counts = [mention_count(sentence.spans) for sentence in source.sentences]
        weighted = self.alignment in WEIGHTING
        shares = np.array([self.shares[k] if weighted else 1 for k in counts], "f4")
        from_source = to_tensor(shares, s.device) * F.logsigmoid(-s)
        return self.logged(-(from_source.mean() + F.logsigmoid(t).mean()) / 2, s, t)

    def report(self) -> dict[str, float]:
        spared = sum(len(sentence.spans) for sentence in self.spared)
        return super().report() | {"target_mentions_hidden": spared}

    def balance(self, source: Sequence[Sentence], found: list[list[Found]]) -> None:
        """Weight k-mention source sentences by how common they seem in the target."""
        there = Counter(mention_count(sure(row)) for row in found)
        here = Counter(mention_count(sentence.spans) for sentence in source)
        self.shares = [
            (there[k] + 1) / (here[k] + 1) * len(source) / len(found)
            for k in range(MOST_MENTIONS + 1)
        ]

    def spare(
        self,
        source: Sequence[Sentence],
        probe: Sequence[Sentence],
        found: list[list[Found]],
    ) -> None:
        """Hide the target's mentions too, if it has over half as many as the source.

        They are then mostly true, and must not be made to look like ordinary words.
        """
        pairs = zip(probe, found, strict=True)
        text = [Sentence(s.tokens, [m[:2] for m in sure(row)]) for s, row in pairs]
        hide = self.alignment in HIDING
        many = hide and mention_rate(text) > mention_rate(source) / 2
        self.spared = sorted(text, key=size) if many else []
        self.target = self.spared or self.whole_target


def sure(found: list[Found]) -> list[Found]:
    return [mention for mention in found if mention[2] > SURE]


def mention_count(mentions: Sequence[object]) -> int:
    return min(len(mentions), MOST_MENTIONS)


def mention_rate(text: Sequence[Sentence]) -> float:
    return sum(len(sentence.spans) for sentence in text) / sum(map(size, text))


def outside_mentions(batch: Batch) -> Tensor:
    """A mask of the other words, (B, N)."""
    outside = np.ones(batch.words.shape, bool)
    for row, sentence in zip(outside, batch.sentences, strict=True):
        for first, last in sentence.spans:
            row[first : last + 1] = False
    return batch.mask & to_tensor(outside, batch.words.device)
