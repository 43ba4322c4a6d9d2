"""The pointer's distributions for one sentence, and their picture as SVG."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from data import Sentence, greedy
from support import UserError
from support.detection.known import KnownNames
from support.detection.mentions import sentences_of
from support.detection.spans import CORE, MARGIN, point
from support.models.tagger import in_batches
from support.text.tokeniser import Words
from support.text.view import View

CELL, LETTER = 26, 8  # pixels
LONGEST_LABEL = 18


def label(token: str) -> str:
    """The token as a label in the picture: shortened, and escaped for XML."""
    shown = token if len(token) <= LONGEST_LABEL else token[: LONGEST_LABEL - 1] + "…"
    return escape("".join(c if c.isprintable() else "\ufffd" for c in shown))


@dataclass(frozen=True)
class HeatMap:
    """For each start word, the probability that its mention ends at each word.

    The last column, "inactive", is the sentinel: no mention starts at this word.
    """

    tokens: list[str]
    starts: list[int]  # the words that decoding reads; it skips a mention's later words
    probabilities: list[list[float]]  # one row for each start
    cut: bool = False  # True if the sentence was too long to show all of its tokens

    def svg(self) -> str:
        columns = [*self.tokens, "inactive"]
        margin = 16 + LETTER * min(max(map(len, columns)), LONGEST_LABEL)
        width = margin + CELL * len(columns) + 40
        height = margin + CELL * len(self.starts) + 8
        parts = [
            '<svg xmlns="http://www.w3.org/2000/svg" '
            f'width="{width}" height="{height}" '
            'font-family="sans-serif" font-size="13" role="img">',
            "<title>The pointer: from each start (row) to its end (column)</title>",
            f'<rect width="{width}" height="{height}" fill="#fff"/>',
        ]
        for j, word in enumerate(columns):
            x = margin + CELL * j + CELL // 2 + 2
            place = f"translate({x},{margin - 6}) rotate(-55)"
            style = ' font-style="italic"' if j == len(self.tokens) else ""
            parts.append(f'<text transform="{place}"{style}>{label(word)}</text>')
        for m, row in enumerate(self.probabilities):
            start = self.starts[m]
            y = margin + CELL * m
            word = label(self.tokens[start])
            parts.append(
                f'<text x="{margin - 6}" y="{y + 17}" text-anchor="end">{word}</text>'
            )
            for j in range(start, len(columns)):  # an end cannot precede its start
                pairs = zip((238, 242, 247), (8, 64, 140), strict=True)
                fill = "".join(f"{round(a + (b - a) * row[j]):02x}" for a, b in pairs)
                parts.append(
                    f'<rect x="{margin + CELL * j}" y="{y}" width="{CELL - 1}" '
                    f'height="{CELL - 1}" fill="#{fill}">'
                    f"<title>{row[j]:.3f}</title></rect>"
                )
        return "\n".join([*parts, "</svg>\n"])


def sentence_of(
    text: str, markup: str | None, known: KnownNames | None, index: int = 0
) -> Words:
    """The tokens that the model reads in sentence number `index`, counted from 0."""
    view = View(text, markup)
    for i, (tokens, places) in enumerate(sentences_of(view, known)):
        if i == index:
            return Words(tokens, view.places(places)).shown()
    if index:
        raise UserError(f"the text has no sentence {index}; they are counted from 0")
    return Words([], [])


def pointer_map(model: Any, tokens: list[str]) -> HeatMap:
    """The heat map of a sentence. A long one is cut to what the model reads at once."""
    shown = tokens[: CORE + 2 * MARGIN]

    def visit(batch: Any) -> list[list[tuple[int, list[float]]]]:
        log_p = point(model, batch)
        inside = {n for i, j, _ in greedy(log_p)[0] for n in range(i + 1, j + 1)}
        rows = enumerate(np.exp(log_p[0]).tolist())
        return [[(n, row) for n, row in rows if n not in inside]]

    rows = dict(in_batches(model, [Sentence(shown)], visit)[0])
    return HeatMap([*map(str, shown)], [*rows], [*rows.values()], tokens != shown)
