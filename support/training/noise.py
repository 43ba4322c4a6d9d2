"""Changes to a labelled sentence that keep its labels true."""

import random

from data import Sentence


def names_in(sentence: Sentence) -> list[list[str]]:
    return [sentence.tokens[first : last + 1] for first, last in sentence.spans]


def add_capitals(sentence: Sentence, rng: random.Random) -> Sentence:
    """Capitals on a few words or on all, as in posts and headlines."""
    share = rng.choice([0.15, 0.3, 1.0])
    change = rng.choice([str.upper, capitalise, capitalise])
    tokens = [change(t) if rng.random() < share else t for t in sentence.tokens]
    return Sentence(tokens, sentence.spans)


def capitalise(token: str) -> str:
    return token[:1].upper() + token[1:]


def lower_case(sentence: Sentence) -> Sentence:
    return Sentence([token.lower() for token in sentence.tokens], sentence.spans)


def lower_names(sentence: Sentence, share: float, rng: random.Random) -> Sentence:
    """Some names without their capitals, as hasty writers type them."""
    for (first, last), name in zip(sentence.spans, names_in(sentence), strict=True):
        if rng.random() < share:
            sentence = splice(sentence, first, last + 1, [t.lower() for t in name])
    return sentence


def splice(sentence: Sentence, start: int, stop: int, tokens: list[str]) -> Sentence:
    """Put `tokens` in place of [start:stop], a whole mention or an empty gap."""
    shift = len(tokens) - (stop - start)
    spans = [
        (first + shift * (first >= stop), last + shift * (last >= start))
        for first, last in sentence.spans
    ]
    return Sentence([*sentence.tokens[:start], *tokens, *sentence.tokens[stop:]], spans)


def insert(sentence: Sentence, tokens: list[str], rng: random.Random) -> Sentence:
    """Add tokens that are no mention, at either end or anywhere outside a mention."""
    inside = {i for first, last in sentence.spans for i in range(first + 1, last + 1)}
    gaps = [i for i in range(len(sentence.tokens) + 1) if i not in inside]
    gap = rng.choice([0, len(sentence.tokens), rng.choice(gaps)])
    return splice(sentence, gap, gap, tokens)


def rename(sentence: Sentence, name: list[str], rng: random.Random) -> Sentence:
    """Replace one of the mentions by another name."""
    first, last = rng.choice(sentence.spans)
    return splice(sentence, first, last + 1, name)
