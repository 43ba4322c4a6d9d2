"""Data augmentation: vary a sentence's letter case and names, with correct labels."""

import random
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from data import Sentence
from support.training.self_training import capitalise, names_in, splice

SMALL_WORDS = frozenset(
    "a an and as at but by for from in of on or the to with 's ’s n't n’t".split()
)
# Common nouns that contracts, judgments and filings write with a capital.
DEFINED_TERMS = frozenset(
    """account agent agreement applicant application assets borrower building business
    buyer client committee company consultant content contract contractor customer
    defendant deposit developer director employee employer equipment fee fund goods
    guest information lease lender licence manager meeting member notice offer officer
    order owner parties party payment period plan policy price product project property
    provider purchaser report schedule seller service services shares site software
    supplier system term terms transaction user vehicle website work""".split()
)


def recased(sentence: Sentence, tokens: Iterable[str], stop: bool = True) -> Sentence:
    """The sentence with new `tokens`. `stop=False` also drops a final full stop.

    The full stop is kept if it is part of a labelled span.
    """
    new = list(tokens)
    ends = getattr(sentence, "probable", sentence.spans)
    if not stop and new[1:][-1:] == ["."] and all(s[1] < len(new) - 1 for s in ends):
        new.pop()
    return replace(sentence, tokens=new)


def recase(sentence: Sentence, rng: random.Random) -> Sentence:
    """Put about one sentence in five in lower case, upper case or headline case."""
    chance = rng.random()
    tokens = sentence.tokens
    if chance < 0.12:
        return recased(sentence, map(str.lower, tokens), stop=rng.random() >= 0.5)
    if chance < 0.14:
        return recased(sentence, map(str.upper, tokens))
    if chance < (0.26 if len(tokens) <= 14 else 0.16):
        small = SMALL_WORDS if rng.random() < 0.7 else {"'s", "’s", "n't", "n’t"}
        title = (t if t in small else capitalise(t) for t in tokens)
        return recased(sentence, title, stop=False)
    return sentence


class Names:
    """The distinct names in some sentences, from which `swap` draws replacements."""

    def __init__(self, sentences: Iterable[Sentence]) -> None:
        self.by_length: dict[int, list[tuple[str, ...]]] = {}
        names: set[tuple[str, ...]] = set()
        words: Counter[str] = Counter()
        for sentence in sentences:
            names.update(map(tuple, names_in(sentence)))
            words.update(sentence.tokens[i] for i in outside(sentence))
        for name in sorted(names):
            if name[0][0].isupper() and not name[0].isupper() and name[-1].isalpha():
                self.by_length.setdefault(min(len(name), 4), []).append(name)
        # Names that are also ordinary words, such as "Long". Each occurs as a whole
        # name, as the end of a two-word name, and often in lower case outside any name.
        ends = {name[-1] for name in self.by_length.get(2, [])}
        self.also_words = [
            word
            for (word,) in self.by_length.get(1, [])
            if word in ends and word[2:] and words[word.lower()] > 2 + 5 * words[word]
        ]
        self.ambiguous = {word.lower() for word in self.also_words}

    def swap(self, sentence: Sentence, rng: random.Random) -> Sentence:
        """Replace one mention with a random name, usually of as many words."""
        first, last = rng.choice(sentence.spans)
        length = min(last - first + 1, 4) if rng.random() < 0.7 else rng.randint(1, 4)
        name = list(rng.choice(self.by_length.get(length) or self.by_length[1]))
        if sentence.tokens[first].islower():
            name = [word.lower() for word in name]
        elif len(name) < 3 and self.also_words and rng.random() < 0.15:
            name[-1] = rng.choice(self.also_words)
        return splice(sentence, first, last + 1, name)


def outside(sentence: Sentence) -> list[int]:
    """The positions of the words that are in no mention."""
    inside = {i for first, last in sentence.spans for i in range(first, last + 1)}
    return [i for i in range(len(sentence.tokens)) if i not in inside]


def begun_at(sentence: Sentence, start: int) -> Sentence:
    """The sentence from the word `start` on, with that word capitalised.

    The word must be outside any mention.
    """
    first, *rest = sentence.tokens[start:]
    spans = [(i - start, j - start) for i, j in sentence.spans if i > start]
    return Sentence([capitalise(first), *rest], spans)


def vary(sentence: Sentence, names: Names, rng: random.Random) -> Sentence:
    """Apply `recase`, or sometimes capitalise a word that is not a name.

    Examples are "Long" at the start of a sentence, and "the Buyer" as in a contract.
    They teach the model that a capital does not always mean a name.
    """
    chance = rng.random()
    tokens = sentence.tokens
    if chance < 0.04:
        starts = [i for i in outside(sentence)[:-3] if tokens[i] in names.ambiguous]
        if starts:
            return begun_at(sentence, rng.choice(starts))
    elif chance < 0.2:
        terms = {i for i in outside(sentence) if i and tokens[i] in DEFINED_TERMS}
        if terms := {i for i in terms if tokens[i - 1].lower() in ("the", "this")}:
            new = (capitalise(t) if i in terms else t for i, t in enumerate(tokens))
            return recased(sentence, new)
    return recase(sentence, rng)
