"""--partial: fine-tuning on text in which only some of the names are marked.

Training would teach the model that the unmarked names are not names. To prevent that,
we add the starting model's predictions to the labels, wherever they overlap no marked
mention.
"""

from collections.abc import Sequence

from at_bdry import sure
from data import Found, Sentence
from support import UserError
from support.datasets.splits import distinct
from support.models.tagger import Tagger, predict

# The spans to add, keyed by their sentence's position in the training set. They are
# saved in metrics.json, so the key must not reveal the sentence's text.
Added = dict[str, list[list[int]]]
SAMPLE = 1000  # `refuse_if_partial` checks at most this many sentences
# Labels look partial if they omit at least this many of the mentions that the model is
# sure of, and also at least this share of them.
FEWEST, SHARE = 5, 0.4


def unmarked(sentence: Sentence, found: list[Found]) -> list[Found]:
    """The predicted mentions that overlap none of the sentence's labelled mentions."""
    return [m for m in found if all(m[1] < i or j < m[0] for i, j in sentence.spans)]


def missing_mentions(model: Tagger, text: Sequence[Sentence]) -> Added:
    """The mentions that the model finds in the text and that its labels lack."""
    return {
        str(i): [[first, last] for first, last, _ in spans]
        for i, found in enumerate(predict(model, text))
        if (spans := unmarked(text[i], found))
    }


def completed(text: Sequence[Sentence], added: Added) -> list[Sentence]:
    """The text with the spans of `added` among its labels."""
    more = ([(a, b) for a, b in added.get(str(i), [])] for i in range(len(text)))
    pairs = zip(text, more, strict=True)
    return [Sentence(s.tokens, sorted(s.spans + spans)) for s, spans in pairs]


def refuse_if_partial(model: Tagger, name: str, text: Sequence[Sentence]) -> None:
    """Raise an error if the labels omit many mentions that the model is sure of.

    Only the user knows whether the model should unlearn those mentions, so the error
    asks for --partial or --no-partial.
    """
    text = distinct(text)
    text = text[:: 1 + len(text) // SAMPLE]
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
            "others are not names and the model should unlearn them"
        )
