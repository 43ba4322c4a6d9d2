"""Other capitals and other names for a labelled sentence. Its labels stay true."""

import random
from collections.abc import Iterable

from data import Sentence
from support.training.noise import capitalise, names_in, splice, whisper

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


class Names:
    """The distinct names of some text, by their number of words."""

    def __init__(self, sentences: Iterable[Sentence]) -> None:
        self.by_length: dict[int, list[tuple[str, ...]]] = {}
        for name in sorted({tuple(n) for s in sentences for n in names_in(s)}):
            if name[0][0].isupper() and not name[0].isupper() and name[-1].isalpha():
                self.by_length.setdefault(min(len(name), 4), []).append(name)

    def swap(self, sentence: Sentence, rng: random.Random) -> Sentence:
        """Another name for one of the mentions, most often one that is as long."""
        first, last = rng.choice(sentence.spans)
        length = min(last - first + 1, 4) if rng.random() < 0.7 else rng.randint(1, 4)
        name = list(rng.choice(self.by_length[length]))
        if sentence.tokens[first].islower():
            name = [word.lower() for word in name]
        return splice(sentence, first, last + 1, name)
