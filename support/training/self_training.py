"""--adapt: adapts a trained model to unlabelled text. Neither paper has this method.

Each round (an epoch of --adapt) trains on two kinds of sentences:

- Labelled source sentences with noise added: wrong capitals, and "odd tokens" such as
  @handles and links. Each kind of noise is about as frequent as it is in the target.
- Target sentences with the model's own predictions as labels ("pseudo-labels"). This is
  self-training. Predictions that the model is unsure of are left out of the loss.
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
# With no source, no true labels correct the model, so we scale its learning rate down.
RATE_ALONE = 0.1
# A prediction is unsure if its probability is below these. "No mention starts here" has
# the higher threshold, because the model is very sure of that for most words.
SURE_NAME, SURE_NONE = 0.8, 0.93
# Handles, hashtags, links, symbols, emoticons, HTML escapes and words such as "don't".
ODD_TOKEN = re.compile(
    r"[@#]\w+|https?://.*|\W+|[:;=]-?\w|&\w+;|\w+['’](?i:m|t|d|ll|re|ve)"
)


@dataclass(frozen=True)
class PseudoLabelled(Sentence):
    masked: frozenset[int] = frozenset()  # positions of words left out of the loss


def names_in(sentence: Sentence) -> list[list[str]]:
    return [sentence.tokens[first : last + 1] for first, last in sentence.spans]


def add_capitals(sentence: Sentence, rng: random.Random) -> Sentence:
    """Add capitals to a few of the words or to all, as posts and headlines do."""
    share = rng.choice([0.15, 0.3, 1.0])
    change = rng.choice([str.upper, capitalise, capitalise])
    tokens = [change(t) if rng.random() < share else t for t in sentence.tokens]
    return Sentence(tokens, sentence.spans)


def capitalise(token: str) -> str:
    return token[:1].upper() + token[1:]


def lower_case(sentence: Sentence) -> Sentence:
    return Sentence([token.lower() for token in sentence.tokens], sentence.spans)


def lower_names(sentence: Sentence, share: float, rng: random.Random) -> Sentence:
    """Put each mention in lower case with the probability `share`."""
    for (first, last), name in zip(sentence.spans, names_in(sentence), strict=True):
        if rng.random() < share:
            sentence = splice(sentence, first, last + 1, [t.lower() for t in name])
    return sentence


def splice(sentence: Sentence, start: int, stop: int, tokens: list[str]) -> Sentence:
    """Replace the sentence's tokens [start:stop] by `tokens`, and shift its spans.

    The range must be exactly one mention, or be empty and not inside a mention.
    """
    shift = len(tokens) - (stop - start)
    spans = [
        (first + shift * (first >= stop), last + shift * (last >= start))
        for first, last in sentence.spans
    ]
    return Sentence([*sentence.tokens[:start], *tokens, *sentence.tokens[stop:]], spans)


def insert(sentence: Sentence, tokens: list[str], rng: random.Random) -> Sentence:
    """Insert tokens that are not a mention, at either end or outside the mentions."""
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
    """The share of target sentences with "stray" capitals, which do not mark a name.

    We count headlines with no word in lower case, and sentences that have an everyday
    word in capitals, as in "this is GREAT".
    """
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
    """The target's tokens that the source lacks and that cannot be names, like links.

    A model trained on the source has never seen them, and may mistake them for names.
    """
    counts = Counter(token for sentence in target for token in sentence.tokens)
    new = counts.keys() - {token for sentence in source for token in sentence.tokens}
    odd = {token for token in new if ODD_TOKEN.fullmatch(token)}
    # A frequent new token that mostly precedes an odd one is odd too, as in "RT @bob".
    leads = Counter(a for s in target for a, b in pairwise(s.tokens) if b in odd)
    return odd | {t for t in new if counts[t] >= 10 and leads[t] > 0.75 * counts[t]}


def answers(model: BdryBot, text: Text) -> list[list[tuple[int, float]]]:
    """For each word, the likeliest end of a mention starting there, as (end, p).

    p is the probability. An end beyond the sentence's last word is the sentinel, which
    means that no mention starts there.
    """

    def read(batch: Batch) -> list[list[tuple[int, float]]]:
        log_p, ends = model(batch).max(-1)
        rows = zip(ends.tolist(), log_p.exp().tolist(), strict=True)
        return [list(zip(*row, strict=True)) for row in rows]

    return in_batches(model, text, read)


def label(
    tokens: list[str], row: list[tuple[int, float]], odd: set[str], strict: bool
) -> PseudoLabelled:
    """Turn one sentence's `answers` into pseudo-labels, masking the unsure ones.

    Odd tokens alone are never a mention. With `strict`, an unsure answer is labelled
    "no mention" instead of being masked, and so is a mention that contains an odd
    token. In text with stray capitals, most of those are false alarms.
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
    """Chooses each round's sentences. With an empty source, all are from the target.

    `capitalising`, `lowering` and `inserting` are the probabilities of the three kinds
    of noise. `strict` is the probability that `label` treats a sentence strictly.
    """

    def __init__(self, source: Text, target: Text) -> None:
        self.source = source
        self.target = target
        names = [name for sentence in source for name in names_in(sentence)]
        self.names = [name for name in names if not name[0].isupper()] or names
        # We detect only a few of the sentences with stray capitals, hence the factor 8.
        self.strict = min(8 * stray_capitals_share(source, target), 1) if source else 0
        self.capitalising = self.strict / 2
        self.lowering = max(lower_case_share(target), self.capitalising / 2)
        self.odd = odd_tokens(source, target) if source else set()
        groups = (groupby(s.tokens, self.odd.__contains__) for s in target)
        runs = [[list(run) for is_odd, run in group if is_odd] for group in groups]
        self.runs = [run for row in runs for run in row]
        self.inserting = sum(map(bool, runs)) / len(target) / 2
        # On a target as tidy as the source, pseudo-labels only reinforce the model's
        # mistakes. So a tidier target gets fewer of them, and a lower learning rate.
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
        if sentences and round_ == 0:  # learning the noise first improves the labels
            return sentences
        text = sample(self.target, self.share, rng)
        for sentence, row in zip(text, answers(model, text), strict=True):
            s = label(sentence.tokens, row, self.odd, rng.random() < self.strict)
            # A copy with a source name in place of a mention teaches the model the
            # contexts in which the target has names.
            if s.spans and self.names and not s.masked:
                renamed = rename(s, rng.choice(self.names), rng)
                sentences.append(lower_names(renamed, self.lowering / 2, rng))
            if rng.random() < self.capitalising:
                s = replace(s, tokens=add_capitals(s, rng).tokens)
            sentences.append(s)
        return sentences
