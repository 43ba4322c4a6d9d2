"""Turns a labelled corpus back into raw text, to measure the F1 lost in tokenising."""

import re
from collections.abc import Sequence

from data import Sentence
from detect import Detector
from metrics import Score

NO_SPACE_BEFORE = re.compile(r"[.,;:!?%)\]]|\.\.\.|(?i:'s|n't|'re|'ve|'ll|'d|'m|')")
NO_SPACE_AFTER = frozenset("([$")


def untokenise(sentences: Sequence[Sentence]) -> tuple[str, set[tuple[int, int]]]:
    """Join the sentences into one text. Return it and its mentions' offsets.

    A sentence without final punctuation, such as a headline, ends its paragraph.
    """
    text = ""
    mentions = set()
    for sentence in sentences:
        starts = []
        quoting = False
        glue = True
        for token in sentence.tokens:
            closes = NO_SPACE_BEFORE.fullmatch(token) or (token == '"' and quoting)
            text += "" if glue or closes else " "
            starts.append(len(text))
            text += token
            quoting ^= token == '"'
            glue = token in NO_SPACE_AFTER or (token == '"' and quoting)
        for first, last in sentence.spans:
            mentions.add((starts[first], starts[last] + len(sentence.tokens[last])))
        text += " " if text.rstrip('")')[-1:] in ".!?" else "\n\n"
    return text, mentions


def f1_as_text(detector: Detector, gold: Sequence[Sentence]) -> float:
    text, mentions = untokenise(gold)
    found = {(mention.start, mention.end) for mention in detector.detect(text)}
    return Score(len(found & mentions), len(found), len(mentions)).f1
