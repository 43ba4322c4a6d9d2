"""Generates labelled training sentences from the rules in grammar.txt.

Some rules make whole sentences. Others make phrases to insert into real sentences.
"""

import random
import re
from collections.abc import Iterable
from pathlib import Path

from data import Sentence
from support.training.self_training import lower_case, names_in

Typed = dict[str, set[str]]  # the names of each type: PER, ORG and LOC
PHRASES = {"ORG": "organisation", "PER": "person", "LOC": "place"}
# How many phrases of each kind are inserted in an epoch. An "opening" such as "Last
# Monday" goes before a sentence's first name, and an "aside" such as "lol" after its
# last.
COUNTS = {"ORG": 2000, "PER": 1000, "LOC": 900, "opening": 700, "aside": 600}
# How many whole sentences each of these rules makes in an epoch.
OWN_SENTENCES = {"sentence": 3700, "simple": 4500, "citing": 2000, "bare": 800}
USUAL = range(5, 31)  # a phrase is inserted only into a sentence of this many tokens


def read_rules(path: Path) -> dict[str, list[str]]:
    text = re.sub(r"(?m)^#.*", "", path.read_text("utf-8")).replace("\n  ", " | ")
    lines = (line.split(": ", 1) for line in text.splitlines() if line)
    return {symbol: choices.split(" | ") for symbol, choices in lines}


def parse(phrase: str) -> Sentence:
    """Turn a phrase such as "[Ada Lovelace] wrote ." into a Sentence.

    Spaces separate the tokens, and brackets mark the mentions. Braces stand for literal
    square brackets.
    """
    words = phrase.split()
    firsts = [i for i, word in enumerate(words) if word.startswith("[")]
    lasts = [i for i, word in enumerate(words) if word.endswith("]")]
    tokens = [word.strip("[]").replace("{", "[").replace("}", "]") for word in words]
    return Sentence(tokens, list(zip(firsts, lasts, strict=True)))


def with_phrase(sentence: Sentence, start: int, stop: int, new: Sentence) -> Sentence:
    """The sentence with the phrase `new` in place of its tokens [start:stop].

    That range must be a whole mention, or be empty for a plain insertion.
    """
    rest = sentence.tokens[stop:]
    tokens = new.tokens
    if tokens[-1] == "," and not (rest and rest[0][0].isalnum()):
        tokens = tokens[:-1]
    shift = start + len(tokens) - stop
    spans = [(i, j) for i, j in sentence.spans if j < start]
    spans += [(i + start, j + start) for i, j in new.spans]
    spans += [(i + shift, j + shift) for i, j in sentence.spans if i >= stop]
    if rest == ["."] and tokens[-1].endswith("."):  # "Inc." ends the sentence too
        rest = []
    return Sentence(sentence.tokens[:start] + tokens + rest, spans)


def is_prose(sentence: Sentence) -> bool:
    tokens = sentence.tokens
    return len(tokens) in USUAL and 2 * sum(map(str.islower, tokens)) > len(tokens)


class Grammar:
    """Makes an epoch's generated sentences.

    A real mention is replaced only by a phrase of the same type, such as a person by a
    person, so that the sentence still makes sense.
    """

    def __init__(self, typed: Typed, sentences: Iterable[Sentence]) -> None:
        self.rules = read_rules(Path(__file__).with_name("grammar.txt"))
        for kind, names in typed.items():
            plain = (name for name in names if re.fullmatch(r"[^\W\d][\w ]+", name))
            self.rules[kind] = sorted(name for name in plain if name.istitle())
        pairs = [name.split() for name in self.rules["PER"] if name.count(" ") == 1]
        self.rules["given"] = [given for given, _ in pairs]
        self.rules["surname"] = [surname for _, surname in pairs]

        # Each place is a sentence, and the start and stop of what a phrase replaces.
        self.places: dict[str, list[tuple[Sentence, int, int]]] = {
            use: [] for use in COUNTS
        }
        for sentence in filter(is_prose, sentences):
            for (i, j), name in zip(sentence.spans, names_in(sentence), strict=True):
                kinds = [kind for kind in typed if " ".join(name) in typed[kind]]
                if len(kinds) == 1:
                    self.places[kinds[0]].append((sentence, i, j + 1))
                if i == 0 and kinds in (["PER"], ["ORG"]):
                    self.places["opening"].append((sentence, 0, 0))
                if j + 2 >= len(sentence.tokens) and len(sentence.tokens) < 16:
                    short = Sentence(sentence.tokens[: j + 1], sentence.spans)
                    if short.spans[-1][1] == j:
                        self.places["aside"].append((lower_case(short), j + 1, j + 1))

    def expand(self, symbol: str, rng: random.Random) -> str:
        choice = rng.choice(self.rules[symbol])
        return re.sub(r"<(\w+)>", lambda match: self.expand(match[1], rng), choice)

    def sample(self, rng: random.Random) -> list[Sentence]:
        made = [
            parse(self.expand(symbol, rng))
            for symbol, count in OWN_SENTENCES.items()
            for _ in range(count)
        ]
        for use, places in self.places.items():
            for place in rng.choices(places, k=COUNTS[use]) if places else ():
                phrase = parse(self.expand(PHRASES.get(use, use), rng))
                made.append(with_phrase(*place, phrase))
        return made
