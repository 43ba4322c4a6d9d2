"""AT-Bdry (Li, Ye and Shang), sections 3.4 and 3.5. Equation numbers are this paper's.

The source domain is text with labels, and the target domain is another kind of text,
without labels. A discriminator learns to tell the two apart by the encoder's states.
The encoder learns to make that impossible, while still serving the pointer. The aim is
that a pointer trained on the source then works on the target too.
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
    """Section 3.5: the layer between the encoder and the discriminator.

    It lets one backward pass train the discriminator to lower the domain loss, and the
    encoder to raise that loss. `ctx` carries values from `forward` to `backward`.
    """

    @staticmethod
    def forward(ctx: Any, h: Tensor, weight: float) -> Tensor:
        """What the discriminator gets of the states h. `weight` is lambda."""
        ctx.weight = weight
        return h.view_as(h)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        """A gradient for each argument of `forward`: one for h, and None for lambda."""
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
        """Eq. (9)-(11): the log-odds (B,) that each sentence is from the target.

        The log-odds are the MLP's output, with no sigmoid. The attention covers the
        words where `mask` (B, N) is True, and also the sentinel. The sentinel is a row
        of zeros, which is not yet part of h (B, N, 2H).

        Paper: does not mention padding. We give it no attention, because it would
        reveal the sentence's length.
        """
        h = F.pad(h, (0, 0, 0, 1))  # the sentinel row, (B, N+1, 2H)
        allowed = F.pad(mask, (0, 1), value=True)
        scores = torch.tanh(self.P(h)).squeeze(-1) + torch.where(allowed, 0, -torch.inf)
        omega = scores.softmax(-1)  # eq. (9), (B, N+1)
        c = (omega[:, None] @ h).squeeze(1)  # eq. (10), (B, 2H)
        log_odds: Tensor = self.mlp(c).squeeze(-1)  # eq. (11), before its sigmoid
        return log_odds


def domain_loss_terms(source: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Eq. (13) before its sum: a loss for each source and each target sentence.

    The arguments are the discriminator's log-odds of "target" for those sentences, and
    the results have the same shapes. They must stay finite for log-odds such as 200.
    """
    return -F.logsigmoid(-source), -F.logsigmoid(target)  # eq. (13)


def domain_loss(source: Tensor, target: Tensor, weights: Tensor | float = 1) -> Tensor:
    """Eq. (13). `weights` can make some source sentences count more than others.

    Paper: sums the terms, with no weights. We average within each domain and then over
    the two, so that the domain with more sentences does not count for more.
    """
    # We use 32 bits, because bfloat16 is too coarse for probabilities.
    of_source, of_target = domain_loss_terms(source.float(), target.float())
    return ((weights * of_source).mean() + of_target.mean()) / 2


def accuracy(source: Tensor, target: Tensor) -> Tensor:
    """How often the log-odds name the right domain, averaged over the two domains."""
    return ((source < 0).float().mean() + (target > 0).float().mean()) / 2


def ramp(progress: float) -> float:
    """The schedule of lambda, which rises from 0 to nearly 1 over training.

    Paper: gives no lambda. We use the schedule of Ganin and Lempitsky (2015), which
    starts low because an untrained discriminator would mislead the encoder.
    """
    return 2 / (1 + math.exp(-10 * progress)) - 1


def objective(
    model: BdryBot,
    source: Batch,
    target: Batch,
    weight: float,
    judge: Callable[[Batch, Tensor, Batch, Tensor], Tensor],
) -> Tensor:
    """Eq. (12)-(15) as one loss, for an ordinary optimiser to lower.

    `weight` is lambda, and `judge(source, h_source, target, h_target)` gives the domain
    loss from each batch and its encoder states. The result is the tag loss plus the
    domain loss. Thanks to the reversal, lowering it makes the model lower the paper's
    E = tag loss - lambda * domain loss. The discriminator lowers the domain loss, and
    its gradient is not scaled by lambda.

    Paper: the prose of section 3.5 swaps the names of the decoder's and the
    discriminator's parameters. We follow the equations.
    """
    x, h = model.encode(source)
    tag_loss = model.tag_loss(source, x, h)  # eq. (12)
    h_source = reverse_gradient(h, weight)
    h_target = reverse_gradient(model.encode(target)[1], weight)
    return tag_loss + judge(source, h_source, target, h_target)


def size(sentence: Sentence) -> int:
    return len(sentence.tokens)


class LiteralAdversary(nn.Module):
    """The paper's method. It holds the discriminator and the target's sentences.

    Give its parameters to the optimiser together with the model's.
    """

    alignment = "literal"

    def __init__(self, width: int, target: Text, weight: float) -> None:
        super().__init__()
        if not target:
            raise ValueError("the target is empty; it needs text to adapt to")
        self.discriminator = Discriminator(width)
        self.target = sorted((Sentence(s.tokens) for s in target), key=size)  # no label
        self.weight = weight  # the value that lambda rises to
        self.current_weight = 0.0
        self.log: dict[str, list[Tensor]] = defaultdict(list)  # a value for each step

    def draw(self, source: Batch, rng: random.Random) -> list[Sentence]:
        """Choose the target sentences that go with a batch of source sentences.

        Paper: does not say how. We draw sentences of a similar length, so that length
        cannot reveal the domain. To save time, the target batch has only about half as
        many words as the source batch.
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
        """The loss of one training step. `progress` goes from 0 to 1 over training."""
        if getattr(model.loss, "__func__", None) is not BdryBot.loss:
            raise ValueError(
                f"{type(model).__name__} overrides `loss`, which an adversary never "
                "calls. Override `tag_loss` instead"
            )

        def logged_judge(*states: Any) -> Tensor:
            loss = self.judge(*states)
            self.log["domain_loss"].append(loss.detach())
            return loss

        self.current_weight = self.weight * ramp(progress)  # lambda
        return objective(model, source, target, self.current_weight, logged_judge)

    def judge(
        self, source: Batch, h_source: Tensor, target: Batch, h_target: Tensor
    ) -> Tensor:
        """The domain loss. The encoder gets its gradient reversed, and so raises it."""
        s = self.discriminator(h_source, source.mask)
        t = self.discriminator(h_target, target.mask)
        self.log["discriminator_accuracy"].append(accuracy(s, t))
        return domain_loss(s, t)  # eq. (13)

    def follow(self, source: Text, sample: Text, found: list[list[Found]]) -> None:
        """A hook for subclasses, which train.py calls between epochs.

        `sample` is a sample of the target's sentences, and `found` has the mentions
        that the model finds in them. The paper's method has no use for these.
        """

    def report(self) -> dict[str, float]:
        """Lambda, and the means of the logged values since the last report."""
        means = {name: torch.stack(log).mean().item() for name, log in self.log.items()}
        self.log.clear()
        return {"lambda": self.current_weight} | means


# ------------------------------------------------------------------ Ours, from here on

ALIGNMENTS = ("literal", "balanced", "outside", "both")
WEIGHTING = ("balanced", "both")
HIDING = ("outside", "both")
MOST_MENTIONS = 4  # when weighting, sentences with more count as having this many
SURE = 0.9  # we rely on a predicted mention only if its probability is above this


class Adversary(LiteralAdversary):
    """Our variants, which change what the discriminator compares: the "alignment".

    News has more mentions than tweets have, and the discriminator can tell them apart
    by that. To fool it, a model trained on news finds even more mentions in tweets,
    where it already finds too many. "balanced" gives more weight to the source
    sentences whose number of mentions is typical of the target. "outside" hides the
    mentions from the discriminator. "both" does both, and "literal" is the paper's.
    """

    # Set this in a subclass whose discriminator judges single words, as in h[mask].
    judges_words = False

    def __init__(
        self, width: int, target: Text, weight: float, alignment: str = "both"
    ) -> None:
        super().__init__(width, target, weight)
        if alignment not in ALIGNMENTS:
            raise ValueError(f"alignment is one of {ALIGNMENTS}, not {alignment!r}")
        self.alignment = alignment
        self.whole_target = self.target
        # Entry k is the importance weight of a source sentence with k mentions.
        self.importance = [1.0] * (MOST_MENTIONS + 1)

    def judge(
        self, source: Batch, h_source: Tensor, target: Batch, h_target: Tensor
    ) -> Tensor:
        shown = source.mask
        if self.alignment in HIDING:
            h_source, shown = hide_mentions(source, h_source)
        s = self.discriminator(h_source, shown)
        t = self.discriminator(*hide_mentions(target, h_target))
        self.log["discriminator_accuracy"].append(accuracy(s, t))
        if self.alignment not in WEIGHTING:
            return domain_loss(s, t)
        counts = [mention_count(sentence.spans) for sentence in source.sentences]
        weights = to_tensor(np.array(self.importance, "f4")[counts], s.device)  # (B,)
        if self.judges_words:  # each word gets the weight of its sentence
            weights = weights.repeat_interleave(shown.sum(1))
        if s.shape != weights.shape:
            raise ValueError(
                f"the discriminator's output has the shape {tuple(s.shape)}, but the "
                f"importance weights have {tuple(weights.shape)}. Return one value for "
                "each sentence, or one for each shown word with judges_words = True"
            )
        return domain_loss(s, t, weights)

    def follow(self, source: Text, sample: Text, found: list[list[Found]]) -> None:
        """Update the importance weights, and choose whether to hide target mentions."""
        pairs = zip(sample, found, strict=True)
        text = [Sentence(s.tokens, [m[:2] for m in sure(row)]) for s, row in pairs]
        # With these weights, sentences with k mentions are as common in both domains.
        if self.alignment in WEIGHTING:
            in_target = Counter(mention_count(sentence.spans) for sentence in text)
            in_source = Counter(mention_count(sentence.spans) for sentence in source)
            self.importance = [
                (in_target[k] + 1) / (in_source[k] + 1) * len(source) / len(text)
                for k in range(MOST_MENTIONS + 1)
            ]
        # If the target is rich in names, we hide its predicted mentions too. Otherwise
        # the encoder would learn to make them look like the source's ordinary words.
        # Only the sample has predictions, so it then replaces the whole target.
        rich = mention_rate(text) > mention_rate(source) / 2
        hide = rich and self.alignment in HIDING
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


def hide_mentions(batch: Batch, h: Tensor) -> tuple[Tensor, Tensor]:
    """The states h (B, N, 2H), and a mask (B, N) of the words outside any mention.

    A sentence that is all mentions shows a single state of zeros. With nothing shown,
    a discriminator that averages over the words would divide by zero.
    """
    outside = np.ones(batch.words.shape, bool)
    for row, sentence in zip(outside, batch.sentences, strict=True):
        for first, last in sentence.spans:
            row[first : last + 1] = False
    shown = batch.mask & to_tensor(outside, h.device)
    blank = ~shown.any(1, keepdim=True) & (batch.positions == 0)  # (B, N)
    return h.masked_fill(blank[..., None], 0), shown | blank
