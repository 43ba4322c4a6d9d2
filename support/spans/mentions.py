"""From spans of tokens back to the characters of the user's text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from support.readers.tags import Found
from support.readers.tokeniser import read

Tokens = Iterable[Sequence[str]]  # sentences that are already split


@dataclass(frozen=True)
class Mention:
    """`text` is always the document's [start:end]. `score` is p of eq. (9)."""

    text: str
    start: int
    end: int
    score: float = field(compare=False)  # its last digit can vary with the batch


def checked(texts: Iterable[str]) -> Iterator[str]:
    if isinstance(texts, str):
        raise TypeError("detect_many takes many texts; for one, call detect")
    for text in texts:
        if not isinstance(text, str):
            raise TypeError(
                f"a text is a str, not {type(text).__name__}; "
                "see detect_many for texts and detect_tokens for tokens"
            )
        yield text


def in_characters(
    texts: Iterable[str],
    find: Callable[[Tokens], list[list[Found]]],
    markup: str | None = None,
) -> list[list[Mention]]:
    """Split the texts, find spans among their tokens, and go back to characters."""
    texts = list(checked(texts))
    parts = [(i, words) for i, text in enumerate(texts) for words in read(text, markup)]
    mentions: list[list[Mention]] = [[] for _ in texts]
    for (i, words), found in zip(
        parts, find([w.tokens for _, w in parts]), strict=True
    ):
        for first, last, p in found:
            start, end = words.offsets[first][0], words.offsets[last][1]
            mentions[i].append(Mention(texts[i][start:end], start, end, round(p, 4)))
    return mentions
