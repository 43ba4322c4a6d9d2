"""Tags to spans and back. One decoder serves every scheme and every reader."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

Span = tuple[int, int]
Record = tuple[list[str], list[Span]]  # a sentence's tokens and mentions

# BILOU's and BMES's letters, as BIOES spells them.
ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}


@lru_cache(maxsize=4096)
def parse_tag(tag: str) -> tuple[str, str]:
    """A tag's role (B, I, O, E or S) and type. A bare type has the role ""."""
    letter = tag[:1].upper()
    if tag in ("O", "o"):
        return "O", ""
    if letter in ROLES and (len(tag) == 1 or tag[1] in "-_"):
        return ROLES[letter], tag[2:].upper()
    return "", tag.upper()


def tags_to_spans(tags: Iterable[str]) -> list[Span]:
    """Types only tell neighbours apart: I-MISC I-ORG is two mentions.

    As in conlleval, an I with nothing to continue opens a mention.
    """
    spans: list[Span] = []
    open_type = None
    for i, tag in enumerate(tags):
        role, kind = parse_tag(tag)
        if role in ("I", "E", "") and kind == open_type:
            spans[-1] = (spans[-1][0], i)
        elif role != "O":
            spans.append((i, i))
        open_type = None if role in ("O", "E", "S") else kind
    return spans


def spans_to_tags(length: int, spans: Sequence[Span]) -> list[str]:
    """IOB2 with the one type ENT, which outside scorers and spaCy all accept."""
    tags = ["O"] * length
    for first, last in spans:
        tags[first : last + 1] = ["B-ENT"] + ["I-ENT"] * (last - first)
    return tags
