"""What AT-Bdry's discriminator is shown. The paper's way is "literal": everything.

That makes a model from news find more mentions in tweets, where it already finds too
many. Two departures avoid it. "balanced" weights source sentences to have as many
mentions as the target seems to, "outside" hides the source's mentions from the
discriminator, and "both" does both.
"""

import random
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from data import Batch, Found, Sentence, pad
from support.readers.tags import spans_to_tags
from support.system.machine import to_device

ALIGNMENTS = ("literal", "balanced", "outside", "both")
WEIGHTING, HIDING = ("balanced", "both"), ("outside", "both")
MOST_MENTIONS = 4  # when weighting, sentences with more count as having this many
SURE = 0.9  # a predicted mention counts if it is more probable
Text = Sequence[Sentence]


def mention_count(mentions: Sequence[object]) -> int:
    return min(len(mentions), MOST_MENTIONS)


def mention_rate(text: Text) -> float:
    return sum(len(s.spans) for s in text) / sum(len(s.tokens) for s in text)


def by_length(text: Text) -> list[Sentence]:
    return sorted(text, key=lambda sentence: len(sentence.tokens))


def outside_mentions(batch: Batch) -> Tensor:
    """A mask of the other words, (B, N)."""
    tags = [spans_to_tags(len(s.tokens), s.spans) for s in batch.sentences]
    return pad([[tag == "O" for tag in row] for row in tags], batch.words.device) > 0


def weights_by_count(source: Text, found: list[list[Found]]) -> list[float]:
    """For each k, how much more common k mentions seem in a target sentence."""
    there = Counter(mention_count([m for m in row if m[2] > SURE]) for row in found)
    here = Counter(mention_count(sentence.spans) for sentence in source)
    return [
        (there[k] + 1) / (here[k] + 1) * len(source) / len(found)
        for k in range(MOST_MENTIONS + 1)
    ]


def mentions_to_hide(
    alignment: str, source: Text, probe: Text, found: list[list[Found]]
) -> list[Sentence]:
    """The pseudo-labelled target, if it has over half as many mentions as the source.

    They are then mostly true, and must not be made to look like ordinary words.
    """
    text = [
        Sentence(s.tokens, [m[:2] for m in mentions if m[2] > SURE])
        for s, mentions in zip(probe, found, strict=True)
    ]
    rich = alignment in HIDING and mention_rate(text) > mention_rate(source) / 2
    return by_length(text) if rich else []


def realign(
    adversary: Any, source: Text, probe: Text, found: list[list[Found]]
) -> None:
    """Before an epoch, follow what the model has `found` in a sample of the target."""
    adversary.balance(source, found)
    adversary.spare(source, probe, found)


def aligned(
    adversary: Any, source: Batch, target: Batch
) -> tuple[Tensor, Tensor, Tensor]:
    """The words of each batch that are shown, and each source sentence's weight."""
    weighted, hidden = (adversary.alignment in kinds for kinds in (WEIGHTING, HIDING))
    counts = [mention_count(sentence.spans) for sentence in source.sentences]
    shares = [adversary.shares[k] if weighted else 1.0 for k in counts]
    return (
        outside_mentions(source) if hidden else source.mask,
        outside_mentions(target) if adversary.spared else target.mask,
        to_device(torch.tensor(shares), source.words.device),
    )


def like_in_length(text: Text, source: Batch, rng: random.Random) -> list[Sentence]:
    """Of text sorted by length, some near the source's, with half as many words."""
    B, N = source.words.shape
    middle = bisect_left(text, N, key=lambda sentence: len(sentence.tokens))
    reach = max(B, len(text) // 8)
    near = text[max(middle - reach, 0) : middle + reach]
    drawn = rng.sample(near, min(B, len(near)))
    return drawn[: max(B * N // 2 // max(len(s.tokens) for s in drawn), 1)]
