"""--adapt: a trained model goes on learning from noisy source text and its own labels.

Neither paper has this. Each strength is measured from the target's text, so a target
that is as tidy as the source, or as full of names, is treated gently.
"""

import logging
import random
import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise

import torch

from bdry import BdryBot
from data import Sentence, group_by_length, pad, teacher_steps
from support.inference.tagger import BATCH
from support.training.noise import insert, names_in, rename, shout, whisper

log = logging.getLogger("bdrybot")

SAMPLE = 3000  # sentences of each domain in one round
HIGHEST_BAR = 0.9
SLOWEST_PACE = 0.1
# Handles, hashtags, links, emoticons and contractions left whole.
ODD_TOKEN = re.compile(
    r"[@#]\w+|https?://.*|\W+|[:;=]-?\w|&\w+;|\w+['’](?i:m|t|d|ll|re|ve)"
)


def sample(sentences: Sequence[Sentence], rng: random.Random) -> list[Sentence]:
    return rng.sample(sentences, min(len(sentences), SAMPLE))


def mention_share(sentences: Sequence[Sentence]) -> float:
    """The share of tokens that lie inside a mention."""
    inside = sum(last - first + 1 for s in sentences for first, last in s.spans)
    return inside / sum(len(sentence.tokens) for sentence in sentences)


def shouting_share(source: Sequence[Sentence], target: Sequence[Sentence]) -> float:
    """The share of target sentences with capitals that cannot all mark names."""
    named = {t.lower() for s in source for i, j in s.spans for t in s.tokens[i : j + 1]}
    everyday = {t for s in source for t in s.tokens if t.islower() and t[2:]} - named

    def shouts(sentence: Sentence) -> bool:
        words = [token for token in sentence.tokens if token.isalpha()]
        headline = len(words) > 4 and not any(word.islower() for word in words)
        return headline or any(w.isupper() and w.lower() in everyday for w in words)

    return sum(map(shouts, target)) / len(target)


def whispering_share(target: Sequence[Sentence]) -> float:
    """The share of target sentences without a capital."""
    return sum("".join(s.tokens).islower() for s in target) / len(target)


def odd_tokens(source: Sequence[Sentence], target: Sequence[Sentence]) -> set[str]:
    """Target tokens that are no names, though the source model may think so."""
    counts = Counter(token for sentence in target for token in sentence.tokens)
    new = counts.keys() - {token for sentence in source for token in sentence.tokens}
    odd = {token for token in new if ODD_TOKEN.fullmatch(token)}
    # A new token that nearly always leads up to one is markup too, like "RT".
    leads = Counter(a for s in target for a, b in pairwise(s.tokens) if b in odd)
    return odd | {t for t in new if counts[t] >= 10 and leads[t] > 0.75 * counts[t]}


def label(model: BdryBot, text: Sequence[Sentence], bar: float) -> list[Sentence]:
    """The text with the mentions whose odds against the sentinel reach `bar`.

    The pointer's own probability would also drop sure names with an unsure end.
    """
    model.eval()
    labelled = []
    for group in group_by_length([len(s.tokens) for s in text], *BATCH):
        with torch.inference_mode():
            batch = model.inputs.batch([text[i] for i in group])
            pairs = zip(batch.sentences, model.decode(batch), strict=True)
            found = [Sentence(s.tokens, [m[:2] for m in row]) for s, row in pairs]
            steps = [teacher_steps(sentence) for sentence in found]
            starts = pad(
                [[start for start, _ in row] for row in steps], batch.words.device
            )
            log_p = model.point(batch, *model.encode(batch), starts)
            sureness = (log_p[..., :-1].amax(-1) - log_p[..., -1]).sigmoid().tolist()
        for sentence, row, sure in zip(found, steps, sureness, strict=True):
            kept = [step for step, p in zip(row, sure, strict=False) if p >= bar]
            spans = [(start, end) for start, end in kept if end is not None]
            labelled.append(Sentence(sentence.tokens, spans))
    return labelled


class SelfTraining:
    """Chooses each round's sentences. `model` is the one trained on the source."""

    def __init__(
        self, model: BdryBot, source: Sequence[Sentence], target: Sequence[Sentence]
    ) -> None:
        self.source, self.target = source, target
        names = [name for sentence in source for name in names_in(sentence)]
        self.names = [name for name in names if not name[0].isupper()] or names
        self.shouting = min(4 * shouting_share(source, target), 0.5)
        self.whispering = max(whispering_share(target), self.shouting / 2)
        self.odd = odd_tokens(source, target)
        runs = [
            [
                list(run)
                for is_odd, run in groupby(s.tokens, self.odd.__contains__)
                if is_odd
            ]
            for s in target
        ]
        self.runs = [run for row in runs for run in row]
        self.inserting = sum(map(bool, runs)) / len(target) / 2

        # Doubtful mentions are mostly false where text is untidy and names are rare.
        probe = label(model, sample(target, random.Random(0)), HIGHEST_BAR)
        rare = 2 * (1 - mention_share(probe) / mention_share(source))
        untidy = 2 * (self.shouting + self.inserting)
        self.bar = 0.5 + (HIGHEST_BAR - 0.5) * max(min(rare, untidy, 1), 0)
        # Tidy text has little to teach, and full-sized steps only make the model drift.
        self.pace = min(max(untidy + 2 * self.whispering, SLOWEST_PACE), 1)
        log.info(
            "adapting: capitals added to %.0f%% of sentences and taken from %.0f%%, "
            "odd tokens in %.0f%%; bar for a target mention %.2f; pace %.2f",
            100 * self.shouting,
            100 * self.whispering * (1 - self.shouting),
            100 * self.inserting,
            self.bar,
            self.pace,
        )

    def __call__(
        self, model: BdryBot, round_: int, rng: random.Random
    ) -> list[Sentence]:
        sentences = []
        for sentence in sample(self.source, rng):
            if rng.random() < self.shouting:
                sentence = shout(sentence, rng)
            elif rng.random() < self.whispering:
                sentence = whisper(sentence)
            if rng.random() < self.inserting:
                sentence = insert(sentence, rng.choice(self.runs), rng)
            sentences.append(sentence)
        if round_ == 0:  # noise alone at first, so that the first labels are better
            return sentences
        for s in label(model, sample(self.target, rng), self.bar):
            spans = [
                (i, j) for i, j in s.spans if not self.odd >= {*s.tokens[i : j + 1]}
            ]
            sentences.append(Sentence(s.tokens, spans))
            # Its own labels only ever teach the model to find less. A copy with another
            # name in the same place teaches it where this domain puts names.
            if spans:
                sentences.append(rename(sentences[-1], rng.choice(self.names), rng))
        return sentences
