"""Other capitals and other names for a labelled sentence. Its labels stay true."""

import random

from data import Sentence
from support.training.noise import capitalise, whisper

SMALL_WORDS = frozenset(
    "a an and as at but by for from in of on or the to with 's ’s n't n’t".split()
)


def headline(sentence: Sentence, rng: random.Random) -> Sentence:
    """In Title Case, with no full stop."""
    small = SMALL_WORDS if rng.random() < 0.7 else {"'s", "’s", "n't", "n’t"}
    tokens = [t if t in small else capitalise(t) for t in sentence.tokens]
    return unstopped(Sentence(tokens, sentence.spans))


def unstopped(sentence: Sentence) -> Sentence:
    tokens, spans = sentence.tokens, sentence.spans
    if (
        len(tokens) < 2
        or tokens[-1] != "."
        or any(j + 2 > len(tokens) for _, j in spans)
    ):
        return sentence
    return Sentence(tokens[:-1], spans)


def recase(sentence: Sentence, rng: random.Random) -> Sentence:
    chance = rng.random()
    if chance < 0.12:
        return whisper(unstopped(sentence) if rng.random() < 0.5 else sentence)
    if chance < 0.14:
        return Sentence([token.upper() for token in sentence.tokens], sentence.spans)
    if chance < (0.26 if len(sentence.tokens) <= 14 else 0.16):
        return headline(sentence, rng)
    return sentence
