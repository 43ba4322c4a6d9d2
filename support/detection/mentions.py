"""From spans of tokens back to the characters of the user's text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from data import Found
from support.detection.known import KnownNames
from support.text.tokeniser import HIDDEN, Offsets, Words, split
from support.text.view import View, check_markup

Tokens = Iterable[Sequence[str]]  # sentences that are already split


@dataclass(frozen=True)
class Mention:
    """`text` is always the document's [start:end]. `score` is p of eq. (9).

    `name` is the text as read: without markup, line breaks and the like.
    """

    text: str
    start: int
    end: int
    score: float = field(compare=False)  # its last digit can vary with the batch
    name: str = field(default="", compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", self.name or self.text)

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, name=state.get("name", state["text"]))  # old pickles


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


def around_emoji(text: str, words: Offsets, found: list[Found]) -> list[Found]:
    """The spans in characters, each cut where an emoji stands between its words."""
    spans: dict[tuple[int, int], float] = {}
    for first, last, p in found:
        start = words[first][0]
        for i in range(first, last + 1):
            end = words[i][1]
            if i == last or HIDDEN.search(text, end, words[i + 1][0]):
                spans[start, end] = max(p, spans.get((start, end), 0))
                start = words[min(i + 1, last)][0]
    return [(start, end, p) for (start, end), p in sorted(spans.items())]


def inside_tokens(
    text: str, words: Offsets, found: list[Found], known: KnownNames
) -> list[Found]:
    """Known names that cut a token, in characters, with the whole tokens' score."""
    scores = {(first, last): p for first, last, p in found}
    return [
        (words[i][0] + a, words[j][0] + b, scores.get((i, j), 0.0))
        for (i, a), (j, b) in known.matches([text[a:b] for a, b in words])
        if a or words[j][0] + b < words[j][1]
        if not HIDDEN.search(text, words[i][0], words[j][1])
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


def in_characters(
    texts: Iterable[str],
    find: Callable[[Tokens], list[list[Found]]],
    markup: str | None = None,
    known: KnownNames | None = None,
    overlaps: bool = True,
) -> list[list[Mention]]:
    """Split the texts, find spans among their tokens, and go back to characters.

    With `overlaps`, the `known` names inside tokens are added to what `find` gives.
    """
    check_markup(markup)
    texts = list(checked(texts))
    views = [View(text, markup) for text in texts]
    shown = (
        (i, Words([view.text[a:b] for a, b in sentence], sentence).shown())
        for i, view in enumerate(views)
        for sentence in split(view)
    )
    parts = [(i, words) for i, words in shown if words.tokens]
    rows = find([words.tokens for _, words in parts])
    mentions: list[list[Mention]] = [[] for _ in texts]
    for (i, words), found in zip(parts, rows, strict=True):
        view, places = views[i], words.offsets
        if known and not overlaps:
            places = without_stops(words, found, known)
        spans = around_emoji(view.text, places, found)
        if known and overlaps:
            spans = sorted(spans + inside_tokens(view.text, places, found, known))
        for a, b, p in spans:
            start, end = view.starts[a], view.ends[b - 1]
            name = " ".join(view.text[a:b].split())
            mention = Mention(texts[i][start:end], start, end, round(p, 4), name)
            mentions[i].append(mention)
    return mentions
