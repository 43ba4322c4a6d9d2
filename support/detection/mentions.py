"""From spans of tokens back to the characters of the user's text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from data import Found
from support.detection.known import KnownNames
from support.text.tokeniser import Offsets, Words, split
from support.text.view import View, check_markup

Tokens = Iterable[Sequence[str]]  # sentences that are already split


@dataclass(frozen=True)
class Mention:
    """`text` is always the document's [start:end].

    `score` is p of eq. (9), unless a known name raised it. `name` is the text as read:
    without markup, line breaks and the like.
    """

    text: str
    start: int
    end: int
    score: float = field(compare=False)  # its last digit can vary with the batch
    name: str = field(compare=False)


def checked(texts: Iterable[str]) -> Iterator[str]:
    if isinstance(texts, str):
        raise TypeError("detect_many takes many texts; for one, call detect")
    if hasattr(texts, "columns"):
        raise TypeError('pass one column of the table, as in frame["text"]')
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            missing = text is None or isinstance(text, float) or str(text) == "<NA>"
            raise TypeError(
                f'row {row} (from 0) is {text}, not a str; fill it, as with fillna("")'
                if missing
                else f"a text is a str, and row {row} is {type(text).__name__}; "
                "see detect_many for texts and detect_tokens for tokens"
            )
        yield text


def inside_tokens(words: Words, found: list[Found], known: KnownNames) -> list[Found]:
    """Known names that cut a token, in characters, with the whole tokens' score."""
    scores = {(first, last): p for first, last, p in found}
    places = words.offsets
    return [
        (places[i][0] + a, places[j][0] + b, scores.get((i, j), 0.0))
        for (i, a), (j, b) in known.matches(words.tokens)
        if a or b < len(words.tokens[j])
    ]


def without_stops(words: Words, found: list[Found], known: KnownNames) -> Offsets:
    """A mention that is a known name but for a stop stuck to it ends before that."""
    places = list(words.offsets)
    for first, last, _ in found:
        *name, word = words.tokens[first : last + 1]
        stuck = word.endswith(".") and word != "." and [*name, word] not in known
        if stuck and [*name, word[:-1]] in known:
            places[last] = places[last][0], places[last][1] - 1
    return places


class SplitTexts:
    """Texts as the `tokens` that a model is shown, and the way back to characters."""

    def __init__(self, texts: Iterable[str], markup: str | None = None) -> None:
        check_markup(markup)
        self.texts = list(checked(texts))
        self.views = [View(text, markup) for text in self.texts]
        shown = (
            (i, Words([view.text[a:b] for a, b in sentence], sentence).shown())
            for i, view in enumerate(self.views)
            for sentence in split(view)
        )
        self.sentences = [(i, words) for i, words in shown if words.tokens]
        self.tokens = [words.tokens for _, words in self.sentences]

    def mentions(
        self,
        rows: list[list[Found]],
        known: KnownNames | None = None,
        overlaps: bool = True,
    ) -> list[list[Mention]]:
        """Each text's, from each sentence's spans.

        With `overlaps`, the `known` names inside tokens are added to those.
        """
        mentions: list[list[Mention]] = [[] for _ in self.texts]
        for (i, words), found in zip(self.sentences, rows, strict=True):
            text, view = self.texts[i], self.views[i]
            places = words.offsets
            if known and not overlaps:
                places = without_stops(words, found, known)
            spans = [(places[first][0], places[last][1], p) for first, last, p in found]
            if known and overlaps:
                spans = sorted(spans + inside_tokens(words, found, known))
            for a, b, p in spans:
                start, end = view.starts[a], view.ends[b - 1]
                name = " ".join(view.text[a:b].split())
                mention = Mention(text[start:end], start, end, round(p, 4), name)
                mentions[i].append(mention)
        return mentions
