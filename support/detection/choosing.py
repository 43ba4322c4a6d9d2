"""detect.py --to-label: the sentences that are most worth correcting, in brackets."""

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

FLOOR = 0.05  # a less probable span adds no doubt
# In tokens. A heading of a word or two teaches little, and a long sentence is much
# work, so both are chosen last.
USUAL = range(4, 51)
SHORT = 15  # a shorter sentence takes up a line too, so it counts as this long
POOL = 2000  # sentences that are held beyond those wanted, at most
NEIGHBOUR = "[Ada] came, saw, and left."  # stands for the other lines of a file


class Doubted(NamedTuple):
    line: str
    length: int
    doubts: dict[str, float]  # for each possible name: min(p, 1 - p)

    def rank(self, settled: set[str]) -> tuple[bool, float]:
        """Lowest first. A name that a chosen sentence has counts no more."""
        doubt = sum(p for name, p in self.doubts.items() if name not in settled)
        return self.length not in USUAL, -doubt / math.sqrt(max(self.length, SHORT))


class Chooser:
    """Takes any number of sentences, and holds only the most doubted ones."""

    def __init__(
        self, detector: Detecting, wanted: int, usable: Callable[[str], bool] = bool
    ) -> None:
        self.detector = detector
        self.wanted = wanted
        self.usable = usable
        self.pool: dict[str, Doubted] = {}  # by wording, so that copies count once

    def add(self, sentences: dict[str, list[str]]) -> None:
        """Each sentence's text, with the tokens that a model is shown."""
        rows = self.detector.candidate_tokens(sentences.values(), FLOOR)
        for (line, tokens), found in zip(sentences.items(), rows, strict=True):
            doubts: dict[str, float] = {}
            for first, last, p in found:
                name = " ".join(tokens[first : last + 1]).casefold()
                doubts[name] = max(min(p, 1 - p), doubts.get(name, 0))
            self.pool.setdefault("".join(tokens), Doubted(line, len(tokens), doubts))
            if len(self.pool) >= 2 * (self.wanted + POOL):
                kept = self.best(self.wanted + POOL)
                self.pool = {key: self.pool[key] for key in kept}

    def best(self, count: int) -> list[str]:
        """One at a time. A rank can only worsen, so only the best's is taken anew."""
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
                settled.update(pool[key].doubts)
        return chosen

    def lines(self) -> list[str]:
        return [self.pool[key].line for key in self.best(self.wanted)]


def sentences_in(
    texts: Iterable[str], markup: str | None, known: KnownNames | None
) -> dict[str, list[str]]:
    """Each sentence as one line of text, with the tokens that a model is shown."""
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
    """Whether the line would be read back unchanged. A line of JSON would not be."""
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
