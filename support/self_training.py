"""--adapt: a trained model goes on learning from noisy source text and its own labels.

Neither paper has this. Each strength is measured from the target's text, so a target
that is as tidy and as full of names as the source is left nearly alone.
"""

import logging
import random
import re
from collections import Counter
from collections.abc import Sequence

from data import Sentence
from support.noise import insert, shout
from support.tagger import Tagger, predict

log = logging.getLogger("bdrybot")

SAMPLE = 3000  # sentences of each domain in one round
ODD_TOKEN = re.compile(r"[@#]\w+|https?://.*|\W+|[:;=]-?\w")
MOST_SHOUTING = 0.5
SHOUTING_GAIN = 8
STRICTNESS = 3


def shouting_in(text: Sequence[Sentence], everyday: set[str]) -> float:
    """The share of everyday words, away from a sentence's start, that have capitals."""
    words = [t for s in text for t in s.tokens[1:] if t.lower() in everyday]
    return sum(not word.islower() for word in words) / max(len(words), 1)


class SelfTraining:
    """Chooses each round's sentences. `model` is the one trained on the source."""

    def __init__(
        self, model: Tagger, source: Sequence[Sentence], target: Sequence[Sentence]
    ) -> None:
        self.source, self.target = source, target
        seen = Counter(token for sentence in source for token in sentence.tokens)
        probe = sample(target, random.Random(0))

        # Words that the source never has in a name: capitals on them are mere emphasis.
        named = {
            t.lower() for s in source for i, j in s.spans for t in s.tokens[i : j + 1]
        }
        everyday = {t for t, n in seen.items() if n > 2 and t.islower()} - named
        self.shouting = min(SHOUTING_GAIN * shouting_in(probe, everyday), MOST_SHOUTING)

        # Handles, links and emoticons, which look like names to a model trained on news.
        odd = [
            [t for t in s.tokens if t not in seen and ODD_TOKEN.fullmatch(t)]
            for s in probe
        ]
        self.odd_tokens = [token for row in odd for token in row]
        self.inserting = sum(map(bool, odd)) / len(probe) / 2

        # Where names are rarer, more of the model's doubtful mentions are false.
        found = predict(model, probe)
        labelled = [
            Sentence(s.tokens, [m[:2] for m in f])
            for s, f in zip(probe, found, strict=True)
        ]
        ratio = min(mention_share(labelled) / mention_share(source), 1)
        self.bar = min(1 - ratio**STRICTNESS, 0.95)
        log.info(
            "adapting: capitals in %.0f%% and odd tokens in %.0f%% of source sentences; "
            "target mentions kept from a probability of %.2f",
            100 * self.shouting,
            100 * self.inserting,
            self.bar,
        )

    def __call__(
        self, model: Tagger, round_: int, rng: random.Random
    ) -> list[Sentence]:
        sentences = []
        for sentence in sample(self.source, rng):
            if rng.random() < self.shouting:
                sentence = shout(sentence, rng)
            if rng.random() < self.inserting:
                sentence = insert(sentence, rng.choice(self.odd_tokens), rng)
            sentences.append(sentence)
        if (
            round_
        ):  # the first round is noise alone, so that the first labels are better
            text = sample(self.target, rng)
            for sentence, found in zip(text, predict(model, text), strict=True):
                spans = [(first, last) for first, last, p in found if p >= self.bar]
                sentences.append(Sentence(sentence.tokens, spans))
        return sentences


def sample(sentences: Sequence[Sentence], rng: random.Random) -> list[Sentence]:
    return rng.sample(sentences, min(len(sentences), SAMPLE))


def mention_share(sentences: Sequence[Sentence]) -> float:
    """The share of tokens that lie inside a mention."""
    inside = sum(last - first + 1 for s in sentences for first, last in s.spans)
    return inside / sum(len(sentence.tokens) for sentence in sentences)
