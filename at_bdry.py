"""AT-Bdry (Li, Ye and Shang), sections 3.4 and 3.5. Equation numbers are this paper's.

A discriminator learns to tell source sentences from target ones by the encoder's
states. The encoder learns to make that impossible, while still serving the pointer.
"""

import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bdry import BdryBot
from data import Batch, Found, Sentence
from support.adaptation.alignment import (
    MOST_MENTIONS,
    SURE,
    aligned,
    by_length,
    like_in_length,
    mention_count,
    mention_rate,
    mentions_to_hide,
    outside_mentions,
    weights_by_count,
)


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


def ramp(progress: float) -> float:
    """From 0 to nearly 1 over training, since an untrained discriminator misleads.

    Paper: gives no lambda. This schedule is Ganin and Lempitsky's (2015).
    """
    return 2 / (1 + math.exp(-10 * progress)) - 1


class Adversary(nn.Module):
    """The discriminator with the target's text, and AT-Bdry's objective.

    Paper: `alignment="literal"`. Ours are in support/adaptation/alignment.py.
    """

    def __init__(
        self, width: int, target: Sequence[Sentence], weight: float, alignment: str
    ) -> None:
        super().__init__()
        if not target:
            raise ValueError("the target is empty; it needs text to adapt to")
        self.discriminator, self.target = Discriminator(width), by_length(target)
        self.weight, self.current_weight, self.alignment = weight, 0.0, alignment
        self.shares = [1.0] * (MOST_MENTIONS + 1)
        self.spared: list[Sentence] = []  # target sentences whose mentions are hidden
        self.log: list[Tensor] = []

    def loss(
        self, model: BdryBot, source: Batch, target: Batch, progress: float
    ) -> Tensor:
        """One loss whose gradient moves towards the saddle point of eq. (14), (15).

        With E = tag loss - lambda * domain loss, the shared layers and the decoder
        lower E, and the discriminator raises it. Paper: section 3.5 mixes up the three.
        """
        weight = self.current_weight = self.weight * ramp(progress)  # lambda
        x, h = model.encode(source)
        tag_loss = model.tag_loss(source, x, h)  # eq. (12)
        h_source = reverse_gradient(h, weight)
        h_target = reverse_gradient(model.encode(target)[1], weight)
        return tag_loss + self.domain_loss(source, h_source, target, h_target)

    def domain_loss(
        self, source: Batch, h_source: Tensor, target: Batch, h_target: Tensor
    ) -> Tensor:
        # Under "literal" these are source.mask, target.mask and ones.
        source_mask, target_mask, shares = aligned(self, source, target)
        s = self.discriminator(h_source, source_mask)
        t = self.discriminator(h_target, target_mask)
        loss = domain_loss(s, t, shares)  # eq. (13)
        accuracy = ((s < 0).float().mean() + (t > 0).float().mean()) / 2
        self.log.append(torch.stack([loss.detach(), accuracy]))
        return loss

    # -------------------------------------------------------------- Ours, from here on

    def draw(self, source: Batch, rng: random.Random) -> list[Sentence]:
        """Target sentences like these in length, which would give their domain away."""
        return like_in_length(self.spared or self.target, source, rng)

    def balance(self, source: Sequence[Sentence], found: list[list[Found]]) -> None:
        """Weight k-mention source sentences by how common they seem in the target."""
        self.shares = weights_by_count(source, found)

    def spare(
        self,
        source: Sequence[Sentence],
        probe: Sequence[Sentence],
        found: list[list[Found]],
    ) -> None:
        """Hide the target's mentions from the discriminator too, if it has many."""
        self.spared = mentions_to_hide(self.alignment, source, probe, found)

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


def objective(
    model: BdryBot,
    source: Batch,
    target: Batch,
    weight: float,
    judge: Callable[[Batch, Tensor, Batch, Tensor], Tensor],
) -> Tensor:
    """Adversary.loss, with a function of your own in place of its domain_loss."""
    x, h = model.encode(source)
    tag_loss, h_source = model.tag_loss(source, x, h), reverse_gradient(h, weight)
    h_target = reverse_gradient(model.encode(target)[1], weight)
    return tag_loss + judge(source, h_source, target, h_target)
