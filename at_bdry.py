"""AT-Bdry (Li, Ye and Shang), sections 3.4 and 3.5. Equation numbers are this paper's.

A discriminator learns to tell source sentences from target ones by the encoder's
states. The encoder learns to make that impossible, while still serving the pointer.
"""

import math
import random
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bdry import BdryBot
from data import Batch, Found, Sentence, pad
from support.readers.tags import spans_to_tags
from support.system.machine import to_device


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

    def forward(self, h: Tensor, visible: Tensor) -> Tensor:
        """Log-odds of "target", (B,), from h (B, N, 2H) and a mask (B, N)."""
        h = F.pad(h, (0, 0, 0, 1))  # the sentinel row, (B, N+1, 2H)
        # Paper: silent on padding, which would give away the sentence's length.
        hidden = ~F.pad(visible, (0, 1), value=True)
        scores = torch.tanh(self.P(h)).squeeze(-1).masked_fill(hidden, -torch.inf)
        omega = scores.softmax(-1)  # eq. (9), (B, N+1)
        c = (omega[:, None] @ h).squeeze(1)  # eq. (10), (B, 2H)
        log_odds: Tensor = self.mlp(c).squeeze(-1)  # eq. (11), before its sigmoid
        return log_odds


def domain_loss(source: Tensor, target: Tensor, shares: Tensor | float = 1) -> Tensor:
    """Eq. (13) from the discriminator's log-odds, with each domain counting for half.

    Paper: every source sentence has the same share.
    """
    return -((shares * F.logsigmoid(-source)).mean() + F.logsigmoid(target).mean()) / 2


def objective(
    model: BdryBot,
    source: Batch,
    target: Batch,
    weight: float,
    judge: Callable[[Batch, Tensor, Batch, Tensor], Tensor],
) -> Tensor:
    """One loss whose gradient moves towards the saddle point of eq. (14), (15).

    `judge` takes each batch with its states through the discriminator and eq. (13).
    With E = tag loss - lambda * domain loss, the shared layers and the decoder lower E,
    and the discriminator raises it. Paper: section 3.5 mixes up the three.
    """
    x, h = model.encode(source)
    tag_loss = model.tag_loss(source, x, h)  # eq. (12)
    h_source = reverse_gradient(h, weight)
    h_target = reverse_gradient(model.encode(target)[1], weight)
    return tag_loss + judge(source, h_source, target, h_target)


# ------------------------------------------------------------------ Ours, from here on

MOST_MENTIONS = 4  # when balancing, sentences with more count as having this many
SURE = 0.9  # a predicted mention counts if it is more probable


def ramp(progress: float) -> float:
    """From 0 to nearly 1 over training, since an untrained discriminator misleads.

    Paper: gives no lambda. This schedule is Ganin and Lempitsky's (2015).
    """
    return 2 / (1 + math.exp(-10 * progress)) - 1


def mention_count(mentions: Sequence[object]) -> int:
    return min(len(mentions), MOST_MENTIONS)


def mention_rate(text: Sequence[Sentence]) -> float:
    return sum(len(s.spans) for s in text) / sum(len(s.tokens) for s in text)


def outside_mentions(batch: Batch) -> Tensor:
    """A mask of the other words, (B, N)."""
    tags = [spans_to_tags(len(s.tokens), s.spans) for s in batch.sentences]
    return pad([[tag == "O" for tag in row] for row in tags], batch.words.device) > 0


class Adversary(nn.Module):
    """The discriminator with the target's text, and what it is shown of the source.

    Paper: `alignment="literal"`. News has more mentions than tweets, so states that
    hide the domain must invent mentions in tweets. Two departures avoid that:
    "balanced" weights source sentences to have as many mentions as the target seems to,
    "outside" hides the source's mentions from the discriminator, and "both" does both.
    """

    def __init__(
        self, width: int, target: Sequence[Sentence], weight: float, alignment: str
    ) -> None:
        super().__init__()
        if not target:
            raise ValueError("the target is empty; it needs text to adapt to")
        self.discriminator = Discriminator(width)
        self.target = sorted(target, key=lambda sentence: len(sentence.tokens))
        self.weight, self.alignment = weight, alignment
        self.shares = [1.0] * (MOST_MENTIONS + 1)
        self.spared: list[Sentence] = []  # target sentences whose mentions are hidden
        self.log: list[Tensor] = []
        self.current_weight = 0.0

    def balance(self, source: Sequence[Sentence], found: list[list[Found]]) -> None:
        """Weight k-mention source sentences by how common they seem in the target."""
        confident = [[m for m in mentions if m[2] > SURE] for mentions in found]
        there = Counter(mention_count(mentions) for mentions in confident)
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
        text = [
            Sentence(s.tokens, [m[:2] for m in mentions if m[2] > SURE])
            for s, mentions in zip(probe, found, strict=True)
        ]
        hides = self.alignment in ("outside", "both")
        rich = hides and mention_rate(text) > mention_rate(source) / 2
        self.spared = sorted(text, key=lambda s: len(s.tokens)) if rich else []

    def draw(self, source: Batch, rng: random.Random) -> list[Sentence]:
        """Target sentences as like in length as there are, and half as many words.

        Paper: silent. Otherwise a sentence's length would give its domain away.
        """
        (B, N), text = source.words.shape, self.spared or self.target
        middle = bisect_left(text, N, key=lambda sentence: len(sentence.tokens))
        reach = max(B, len(text) // 8)
        near = text[max(middle - reach, 0) : middle + reach]
        drawn = rng.sample(near, min(B, len(near)))
        return drawn[: max(B * N // 2 // max(len(s.tokens) for s in drawn), 1)]

    def domain_loss(
        self, source: Batch, h_source: Tensor, target: Batch, h_target: Tensor
    ) -> Tensor:
        """Eq. (13) under the chosen alignment."""
        visible, shares = source.mask, h_source.new_ones(len(h_source))
        if self.alignment in ("outside", "both"):
            visible = outside_mentions(source)
        if self.alignment in ("balanced", "both"):
            values = [self.shares[mention_count(s.spans)] for s in source.sentences]
            shares = to_device(torch.tensor(values), visible.device)
        s = self.discriminator(h_source, visible)
        shown = outside_mentions(target) if self.spared else target.mask
        t = self.discriminator(h_target, shown)
        loss = domain_loss(s, t, shares)
        accuracy = ((s < 0).float().mean() + (t > 0).float().mean()) / 2
        self.log.append(torch.stack([loss.detach(), accuracy]))
        return loss

    def loss(
        self, model: BdryBot, source: Batch, target: Batch, progress: float
    ) -> Tensor:
        self.current_weight = self.weight * ramp(progress)
        return objective(model, source, target, self.current_weight, self.domain_loss)

    def report(self) -> dict[str, float]:
        """Means over the steps since the last report."""
        loss, accuracy = torch.stack(self.log).mean(0).tolist()
        self.log.clear()
        return {
            "lambda": self.current_weight,
            "domain_loss": loss,
            "discriminator_accuracy": accuracy,
            "target_mentions_hidden": sum(len(s.spans) for s in self.spared),
        }
