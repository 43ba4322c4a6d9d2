"""--adapt: a trained model goes on learning from noisy source text and its own labels.

Neither paper has this. The noise is as frequent as the target's own untidiness, and a
step of those pseudo-labels that the model is unsure of is masked in the loss.
"""

import logging
import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from bdry import BdryBot
from data import Batch, Sentence
from support.models.tagger import in_batches

log = logging.getLogger("bdrybot")

Text = Sequence[Sentence]
SAMPLE = 3000  # sentences of each domain in one round
RATE_ALONE = 0.1  # of the learning rate, with no source to hold the model steady
# A step is masked if its likeliest answer is less probable than this. Most words open
# no mention and are very sure of it, so "none" has the higher bar.
SURE_NAME, SURE_NONE = 0.8, 0.93
# Handles, hashtags, links, emoticons and contractions left whole.
ODD_TOKEN = re.compile(
    r"[@#]\w+|https?://.*|\W+|[:;=]-?\w|&\w+;|\w+['’](?i:m|t|d|ll|re|ve)"
)


@dataclass(frozen=True)
class PseudoLabelled(Sentence):
    masked: frozenset[int] = frozenset()  # words whose step is left out of the loss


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


def sample(text: Text, share: float, rng: random.Random) -> list[Sentence]:
    return rng.sample(text, round(share * min(len(text), SAMPLE)))


def stray_capitals_share(source: Text, target: Text) -> float:
    """The share of target sentences with capitals that cannot all mark names."""
    named = {t.lower() for s in source for i, j in s.spans for t in s.tokens[i : j + 1]}
    everyday = {t for s in source for t in s.tokens if t.islower() and t[2:]} - named

    def has_stray_capitals(sentence: Sentence) -> bool:
        words = [token for token in sentence.tokens if token.isalpha()]
        headline = len(words) > 4 and not any(word.islower() for word in words)
        return headline or any(w.isupper() and w.lower() in everyday for w in words)

    return sum(map(has_stray_capitals, target)) / len(target)


def lower_case_share(target: Text) -> float:
    """The share of target sentences without a capital."""
    return sum("".join(s.tokens).islower() for s in target) / len(target)


def odd_tokens(source: Text, target: Text) -> set[str]:
    """Target tokens that are no names, though the source model may think so."""
    counts = Counter(token for sentence in target for token in sentence.tokens)
    new = counts.keys() - {token for sentence in source for token in sentence.tokens}
    odd = {token for token in new if ODD_TOKEN.fullmatch(token)}
    # A new token that nearly always leads up to one is markup too, like "RT".
    leads = Counter(a for s in target for a, b in pairwise(s.tokens) if b in odd)
    return odd | {t for t in new if counts[t] >= 10 and leads[t] > 0.75 * counts[t]}


def answers(model: BdryBot, text: Text) -> list[list[tuple[int, float]]]:
    """Each word's likeliest end and its probability. The sentinel is past the end."""

    def read(batch: Batch) -> list[list[tuple[int, float]]]:
        log_p, ends = model(batch).max(-1)
        rows = zip(ends.tolist(), log_p.exp().tolist(), strict=True)
        return [list(zip(*row, strict=True)) for row in rows]

    return in_batches(model, text, read)


def label(
    tokens: list[str], row: list[tuple[int, float]], odd: set[str], strict: bool
) -> PseudoLabelled:
    """The model's answers as pseudo-labels, with the unsure steps masked.

    `strict` labels an unsure mention as none. Among stray capitals it mostly is.
    """
    spans = []
    masked = set()
    word = 0
    while word < len(tokens):
        end, p = row[word]
        name = tokens[word : end + 1] if end < len(tokens) else []
        unsure = p < (SURE_NAME if name else SURE_NONE)
        suspect = unsure or not odd.isdisjoint(name)
        if (strict and suspect) or odd.issuperset(name or [tokens[word]]):
            name = []
        elif unsure:
            masked.add(word)
        spans += [(word, end)] if name else []
        word += len(name) or 1
    return PseudoLabelled(tokens, spans, frozenset(masked))


class SelfTraining:
    """Chooses each round's sentences. With no source there is only the target."""

    def __init__(self, source: Text, target: Text) -> None:
        self.source = source
        self.target = target
        names = [name for sentence in source for name in names_in(sentence)]
        self.names = [name for name in names if not name[0].isupper()] or names
        # Only a few of the sentences with stray capitals give themselves away.
        self.strict = min(8 * stray_capitals_share(source, target), 1) if source else 0
        self.capitalising = self.strict / 2
        self.lowering = max(lower_case_share(target), self.capitalising / 2)
        self.odd = odd_tokens(source, target) if source else set()
        groups = (groupby(s.tokens, self.odd.__contains__) for s in target)
        runs = [[list(run) for is_odd, run in group if is_odd] for group in groups]
        self.runs = [run for row in runs for run in row]
        self.inserting = sum(map(bool, runs)) / len(target) / 2
        # On text as tidy as the source, a model's own labels only fix its mistakes in
        # place. So there it takes few of them, and far smaller steps.
        untidy = min(self.strict + self.inserting + self.lowering, 1)
        self.share = untidy if source else 1.0
        self.rate_scale = untidy**2 if source else RATE_ALONE

    def announce(self) -> None:
        log.info(
            f"adapting: capitals added to {self.capitalising:.0%} of source sentences "
            f"and taken from {self.lowering * (1 - self.capitalising):.0%}, odd tokens "
            f"in {self.inserting:.0%}; learning at {self.rate_scale:.1%} "
            "of the full rate"
        )

    def noisy(self, sentence: Sentence, rng: random.Random) -> Sentence:
        if rng.random() < self.capitalising:
            sentence = add_capitals(sentence, rng)
        elif rng.random() < self.lowering:
            sentence = lower_case(sentence)
        sentence = lower_names(sentence, self.lowering / 2, rng)
        if rng.random() < self.inserting:
            sentence = insert(sentence, rng.choice(self.runs), rng)
        return sentence

    def __call__(
        self, model: BdryBot, round_: int, rng: random.Random
    ) -> list[Sentence]:
        sentences = [self.noisy(s, rng) for s in sample(self.source, 1, rng)]
        if sentences and round_ == 0:  # noise alone at first, for better first labels
            return sentences
        text = sample(self.target, self.share, rng)
        for sentence, row in zip(text, answers(model, text), strict=True):
            s = label(sentence.tokens, row, self.odd, rng.random() < self.strict)
            # A copy with another name in the same place shows where names go here.
            if s.spans and self.names and not s.masked:
                renamed = rename(s, rng.choice(self.names), rng)
                sentences.append(lower_names(renamed, self.lowering / 2, rng))
            if rng.random() < self.capitalising:
                s = replace(s, tokens=add_capitals(s, rng).tokens)
            sentences.append(s)
        return sentences
