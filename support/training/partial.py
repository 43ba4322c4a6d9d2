"""--partial: where a file marks only some of its names, the starting model's stand."""

from collections.abc import Sequence

from at_bdry import sure
from data import Found, Sentence
from support import UserError
from support.datasets.splits import distinct
from support.models.tagger import Tagger, predict

# The spans to add, by their sentence's position in the training set. A run's record
# holds them, so the key must reveal nothing of the sentence.
Added = dict[str, list[list[int]]]
PROBE = 1000  # sentences, at most, that decide whether to ask
FEWEST, SHARE = 5, 0.4  # of the model's sure mentions: with so many unmarked, we ask


def unmarked(sentence: Sentence, found: list[Found]) -> list[Found]:
    return [m for m in found if all(m[1] < i or j < m[0] for i, j in sentence.spans)]


def missing_mentions(model: Tagger, text: Sequence[Sentence]) -> Added:
    return {
        str(i): [[first, last] for first, last, _ in spans]
        for i, found in enumerate(predict(model, text))
        if (spans := unmarked(text[i], found))
    }


def completed(text: Sequence[Sentence], added: Added) -> list[Sentence]:
    more = ([(a, b) for a, b in added.get(str(i), [])] for i in range(len(text)))
    pairs = zip(text, more, strict=True)
    return [Sentence(s.tokens, sorted(s.spans + spans)) for s, spans in pairs]


def refuse_if_partial(model: Tagger, name: str, text: Sequence[Sentence]) -> None:
    """Only the user knows whether the unmarked names are meant to be forgotten."""
    text = distinct(text)
    text = text[:: 1 + len(text) // PROBE]
    rows = [sure(found) for found in predict(model, text)]
    missing = [
        " ".join(sentence.tokens[first : last + 1])
        for sentence, found in zip(text, rows, strict=True)
        for first, last, _ in unmarked(sentence, found)
    ]
    total = sum(map(len, rows))
    if len(missing) >= max(FEWEST, SHARE * total):
        raise UserError(
            f"{name}: the labels leave out {len(missing) / total:.0%} of the mentions "
            f"that the starting model is sure of, such as {missing[0]!r}. Pass "
            "--partial if they mark only some of the names, or --no-partial if the "
            "others really are none and the model should unlearn them"
        )
