"""--partial: where a file marks only some of its names, the starting model's stand."""

from collections.abc import Sequence

from at_bdry import sure
from data import Found, Sentence
from support import UserError
from support.datasets.splits import distinct
from support.models.tagger import Tagger, predict
from support.training.fingerprints import of_sentences

Added = dict[str, list[list[int]]]  # spans by their sentence's hash, for a record
PROBE = 1000  # sentences, at most, that decide whether to ask
FEWEST, SHARE = 5, 0.4  # of the model's sure mentions: with so many unmarked, we ask


def unmarked(sentence: Sentence, found: list[Found]) -> list[Found]:
    return [m for m in found if all(m[1] < i or j < m[0] for i, j in sentence.spans)]


def missing_mentions(model: Tagger, text: Sequence[Sentence]) -> Added:
    return {
        of_sentences([sentence]): [[first, last] for first, last, _ in spans]
        for sentence, found in zip(text, predict(model, text), strict=True)
        if (spans := unmarked(sentence, found))
    }


def completed(text: Sequence[Sentence], added: Added) -> list[Sentence]:
    pairs = ((s, [(i, j) for i, j in added.get(of_sentences([s]), [])]) for s in text)
    return [Sentence(s.tokens, sorted(s.spans + more)) for s, more in pairs]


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
