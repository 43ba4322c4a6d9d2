"""Finds the mentions in raw text, and gives their positions in characters."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

from data import Found
from support.detection.known import KnownNames
from support.detection.spans import Rows, Tokens
from support.text.tokeniser import Offsets, Words, split
from support.text.view import View, check_markup

SENTENCES = 10_000  # the most held in memory at once; even a short one takes 1 kB


@dataclass(frozen=True)
class Mention:
    """One occurrence of a name. `text` is always the document's text[start:end].

    `score` is the probability of eq. (9), which is raised for a known name. `name` is
    `text` cleaned up as the model read it: without markup, line breaks and the like.
    """

    text: str
    start: int
    end: int
    score: float = field(compare=False)  # its last digit can vary with the batch
    name: str = field(compare=False)


Mentions = list[list[Mention]]  # one list for each text
# A function like Detector.tokens_with_candidates. It takes sentences of tokens and a
# floor (or None), and returns their mentions and their candidates.
Find = Callable[[Tokens, float | None], tuple[Rows, Rows]]


def checked(texts: Iterable[str]) -> Iterator[str]:
    """Yield the texts, but raise a helpful TypeError for anything that is not a str."""
    if isinstance(texts, str):
        raise TypeError("detect_many takes many texts; for one, call detect")
    if isinstance(texts, Mapping):
        raise TypeError("a dict would give its keys; pass its values(), or one of them")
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
    """The known names that begin or end inside a token, as "Chile" in "Chile-based".

    Their positions are in characters. Each gets the probability that `found` has for
    the whole tokens around it, or 0 if it has none.
    """
    scores = {(first, last): p for first, last, p in found}
    places = words.offsets
    return [
        (places[i][0] + a, places[j][0] + b, scores.get((i, j), 0.0))
        for (i, a), (j, b) in known.matches(words.tokens)
        if a or b < len(words.tokens[j])
    ]


def without_stops(words: Words, found: list[Found], known: KnownNames) -> Offsets:
    """The tokens' offsets, changed to leave a final full stop out of some mentions.

    If the model found "Acme Inc." but only "Acme Inc" is a known name, the mention's
    last token is made to end before the full stop.
    """
    places = list(words.offsets)
    for first, last, _ in found:
        *name, word = words.tokens[first : last + 1]
        stuck = word.endswith(".") and word != "." and [*name, word] not in known
        if stuck and [*name, word[:-1]] in known:
            places[last] = places[last][0], places[last][1] - 1
    return places


def sentences_of(view: View, known: KnownNames | None) -> Iterator[Words]:
    """The text's sentences. A full stop inside a known name does not end one."""
    held = Words([], [])
    for places in split(view):
        words = Words([view.text[a:b] for a, b in places], places)
        inside = known and held.tokens and known.spans_break(held.tokens, words.tokens)
        if inside and "\n" not in view.text[held.offsets[-1][1] : places[0][0]]:
            held.tokens.extend(words.tokens)
            held.offsets.extend(places)
        else:
            if held.tokens:
                yield held
            held = words
    if held.tokens:
        yield held


def in_characters(places: Offsets, found: list[Found]) -> list[Found]:
    return [(places[first][0], places[last][1], p) for first, last, p in found]


def mention_at(text: str, view: View, a: int, b: int, p: float) -> Mention:
    start, end = view.starts[a], view.ends[b - 1]
    name = " ".join(view.text[a:b].split())
    return Mention(text[start:end], start, end, round(p, 4), name)


def find_mentions(
    texts: Iterable[str],
    markup: str | None,
    known: KnownNames | None,
    find: Find,
    floor: float | None,
) -> tuple[Mentions, Mentions]:
    """Each text's mentions and, given a floor, its candidates."""
    check_markup(markup)
    texts = list(checked(texts))
    mentions: Mentions = [[] for _ in texts]
    candidates: Mentions = [[] for _ in texts]
    views = enumerate(View(text, markup) for text in texts)
    shown = ((i, v, w.shown()) for i, v in views for w in sentences_of(v, known))
    every = ((i, view, words) for i, view, words in shown if words.tokens)
    while chunk := list(islice(every, SENTENCES)):
        both = find([words.tokens for *_, words in chunk], floor)
        for (i, view, words), found, wider in zip(chunk, *both, strict=True):
            places = without_stops(words, found, known) if known else words.offsets
            for span in in_characters(places, found):
                mentions[i].append(mention_at(texts[i], view, *span))
            if floor is not None:
                inner = inside_tokens(words, wider, known) if known else []
                for span in sorted(in_characters(words.offsets, wider) + inner):
                    candidates[i].append(mention_at(texts[i], view, *span))
    return mentions, candidates
