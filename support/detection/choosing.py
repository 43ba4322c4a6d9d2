"""detect.py --to-label: choose the sentences that are most worth labelling by hand.

These are the sentences on which the model is least confident. They are written with the
model's mentions in brackets, for the user to correct and then fine-tune on.
"""

import argparse
import heapq
import logging
import math
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from data import Sentence
from support import UserError
from support.detection.detecting import Detecting, text_of, trained_on
from support.detection.documents import Document, as_brackets, read_all
from support.detection.known import KnownNames
from support.detection.mentions import sentences_of
from support.readers.formats import find_form
from support.readers.read_inline import NEVER_A_NAME, read_brackets
from support.readers.records import Notes, Reading
from support.text.view import View

log = logging.getLogger("bdrybot")

FLOOR = 0.05  # a less probable span is ignored in ranking the sentences
# The usual lengths of a sentence, in tokens. Other sentences are chosen last: a heading
# of a word or two teaches little, and a long sentence is much work to correct.
USUAL = range(4, 51)
# A sentence's uncertainty is divided by the square root of its length. A shorter
# sentence counts as this many tokens, since even a short line takes time to check.
SHORT = 15
POOL = 2000  # how many spare sentences are kept when the pool is pruned
NEIGHBOUR = "[Ada] came, saw, and left."  # a typical line, used by reads_back


class Uncertain(NamedTuple):
    """A sentence, and how uncertain the model is of each possible name in it."""

    line: str
    length: int
    uncertainty: dict[str, float]  # min(p, 1 - p) of each name, largest at p = 0.5

    def rank(self, settled: set[str]) -> tuple[bool, float]:
        """A sort key, which is lowest for the sentence that is most worth labelling.

        `settled` holds the names in the sentences that are already chosen. The user
        will label those names there, so they add nothing to this sentence's worth.
        """
        total = sum(p for name, p in self.uncertainty.items() if name not in settled)
        return self.length not in USUAL, -total / math.sqrt(max(self.length, SHORT))


class Chooser:
    """Finds the `wanted` sentences on which the model is least confident.

    Any number of sentences may be added, since the pool is pruned as it grows. A
    sentence is chosen only if `usable` accepts its text.
    """

    def __init__(
        self, detector: Detecting, wanted: int, usable: Callable[[str], bool] = bool
    ) -> None:
        self.detector = detector
        self.wanted = wanted
        self.usable = usable
        # The key is a sentence's tokens joined together, so duplicates count once.
        self.pool: dict[str, Uncertain] = {}

    def add(self, sentences: dict[str, list[str]]) -> None:
        """Add sentences to the pool. `sentences` maps each one's text to its tokens."""
        rows = self.detector.candidate_tokens(sentences.values(), FLOOR)
        for (line, tokens), found in zip(sentences.items(), rows, strict=True):
            uncertainty: dict[str, float] = {}
            for first, last, p in found:
                name = " ".join(tokens[first : last + 1]).casefold()
                uncertainty[name] = max(min(p, 1 - p), uncertainty.get(name, 0))
            self.pool.setdefault(
                "".join(tokens), Uncertain(line, len(tokens), uncertainty)
            )
            if len(self.pool) >= 2 * (self.wanted + POOL):
                kept = self.best(self.wanted + POOL)
                self.pool = {key: self.pool[key] for key in kept}

    def best(self, count: int) -> list[str]:
        """The keys of the `count` sentences that are most worth labelling, best first.

        Choosing a sentence settles its names, which can only worsen the ranks of the
        other sentences. So it is enough to recompute the rank at the head of the queue:
        if that rank is unchanged, its sentence is still the best.
        """
        settled: set[str] = set()
        chosen: list[str] = []
        pool = self.pool
        queue = [(pool[key].rank(settled), i, key) for i, key in enumerate(pool)]
        heapq.heapify(queue)
        while queue and len(chosen) < count:
            rank, i, key = heapq.heappop(queue)
            if (now := pool[key].rank(settled)) != rank:
                heapq.heappush(queue, (now, i, key))
            elif len(chosen) >= self.wanted or self.usable(pool[key].line):
                chosen.append(key)
                settled.update(pool[key].uncertainty)
        return chosen

    def lines(self) -> list[str]:
        return [self.pool[key].line for key in self.best(self.wanted)]


def sentences_in(
    texts: Iterable[str], markup: str | None, known: KnownNames | None
) -> dict[str, list[str]]:
    """Map each sentence's text, on one line, to the tokens that the model reads."""
    found = {}
    for text in texts:
        view = View(text, markup)
        for words in sentences_of(view, known):
            tokens = words.shown().tokens
            if any(map(str.isalnum, "".join(tokens))):
                sentence = view.text[words.offsets[0][0] : words.offsets[-1][1]]
                found[" ".join(sentence.split())] = tokens
    return found


def visible(text: str) -> str:
    return "".join(filter(str.isprintable, text)).replace(" ", "")


def reads_back(line: str) -> bool:
    """Whether training would read this line, in a file of labels, as the same text.

    A sentence that looks like JSON, for example, would be read in the wrong format.
    """
    lines = [(1, as_brackets({"text": line, "mentions": []})), (2, NEIGHBOUR)]
    try:
        _, reading = find_form(iter(lines), Path("labels.txt"), Reading("labels"))
        if reading.form != "brackets" or reading.table:
            return False
        *records, _ = read_brackets(lines, reading, Notes())
    except UserError:
        return False
    return visible("".join("".join(tokens) for tokens, _ in records)) == visible(line)


def write_to_label(detector: Detecting, flags: argparse.Namespace) -> bool:
    """Print the chosen sentences. Return False if an input file could not be read."""
    usable = lru_cache(maxsize=2 * flags.to_label + POOL)(reads_back)
    chooser = Chooser(detector, flags.to_label, usable)
    seen = trained_on(detector)

    def consider(documents: list[Document], markup: str | None) -> None:
        found = sentences_in(map(text_of, documents), markup, detector.known_names)
        lines = list(found)
        for i in seen.among([Sentence(line.split()) for line in lines]):
            del found[lines[i]]  # labelling it again would teach the model nothing
        chooser.add(found)

    all_read = read_all(flags, consider)
    lines = chooser.lines()
    for line, found in zip(lines, detector.detect_together(lines), strict=True):
        mentions = [vars(m) for m in found if not NEVER_A_NAME.fullmatch(m.text)]
        print(as_brackets({"text": line, "mentions": mentions}))
    if len(lines) < flags.to_label:
        log.info(
            f"the text has only {len(lines)} distinct sentences to label, not counting "
            "any that the model has trained on"
        )
    return all_read
