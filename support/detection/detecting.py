"""The interface of a detector, and helpers that the command and the server share."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from data import Found
from support import UserError
from support.detection.heat_map import HeatMap
from support.detection.known import KnownNames
from support.detection.spans import Tokens
from support.models.forward import NumpyBdryBot
from support.readers.read_json import markup_in
from support.readers.tables import with_fields

if TYPE_CHECKING:
    from support.datasets.seen import TrainedOn

CHUNK = 300_000  # about this many characters of input are processed together
FLOOR = 0.01  # the lowest probability that a candidate may have, by default


class Detecting(Protocol):
    """What this package uses of detect.Detector. It cannot import that class."""

    threshold: float
    known_names: KnownNames | None

    @property
    def active_model(self) -> Any: ...
    def detect_together(
        self, texts: Iterable[str], markup: str | None = None
    ) -> list[list[Any]]: ...
    def with_candidates(
        self, texts: Iterable[str], floor: float, markup: str | None = None
    ) -> tuple[list[list[Any]], list[list[Any]]]: ...
    def tokens_with_candidates(
        self, rows: Tokens, /, floor: float | None
    ) -> tuple[list[list[Found]], list[list[Found]]]: ...
    def candidate_tokens(self, rows: Tokens, /, floor: float) -> list[list[Found]]: ...
    def heat_map_tokens(self, tokens: Sequence[str]) -> HeatMap: ...


def trained_on(detector: Detecting) -> "TrainedOn":
    """The list of the sentences that the detector's model has trained on."""
    from support.datasets.seen import TrainedOn  # slow to import, and seldom needed

    model = detector.active_model
    if isinstance(model, NumpyBdryBot):
        return TrainedOn.read(model.description)
    return getattr(model, "trained_on", TrainedOn())


def probability(name: str, value: float) -> float:
    """Return the value if it lies from 0 to 1. `name` is for the error message."""
    if not 0 <= value <= 1:
        raise UserError(f"the {name} is a probability from 0 to 1, not {value}")
    return value


def chunks(texts: Iterable[str]) -> Iterator[list[str]]:
    """Group the texts into lists of about CHUNK characters.

    The first two lists are much smaller, so that the first results come quickly.
    """
    chunk: list[str] = []
    size = 0
    limit = 1
    for text in texts:
        chunk.append(text)
        size += len(text) + 20
        if size >= limit:
            yield chunk
            chunk = []
            size = 0
            limit = CHUNK if limit > 1 else 2000
    yield chunk


def text_of(document: dict[str, Any]) -> str:
    return document["text"] or ""


def annotate(
    detector: Detecting,
    documents: Sequence[dict[str, Any]],
    floor: float | None = None,
    markup: str | None = None,
) -> list[dict[str, Any]]:
    """Copy each document and add its "mentions" and, given a floor, its "candidates".

    A document is a dict with a "text". The results can be written as JSON.
    """
    texts = list(map(text_of, documents))
    if floor is None:
        found = {"mentions": detector.detect_together(texts, markup)}
    else:
        mentions, candidates = detector.with_candidates(texts, floor, markup)
        found = {"mentions": mentions, "candidates": candidates}
    results = []
    for i, document in enumerate(documents):
        ours: dict[str, Any] = {key: [*map(vars, found[key][i])] for key in found}
        # Record the markup, so that a reader of this output sees the same text.
        if markup_in(document) != markup:
            ours = {"markup": markup or "none"} | ours
        results.append(with_fields(document, ours))
    return results
