"""What the command and the server ask of the detector that they are handed."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from data import Span
from support.detection.heat_map import HeatMap

CHUNK = 300_000  # characters of a stream that are decoded together


class Detecting(Protocol):
    def detect_together(self, texts: Sequence[str]) -> list[list[Any]]: ...
    def detect_tokens(self, sentences: Iterable[Sequence[str]]) -> list[list[Span]]: ...
    def heat_map(self, text: str) -> HeatMap: ...


def annotate(
    detector: Detecting, documents: Sequence[dict[str, Any]]
) -> list[dict[str, Any]]:
    """Each {"text": ...} with its "mentions" added, ready for JSON."""
    found = detector.detect_together([document["text"] for document in documents])
    pairs = zip(documents, found, strict=True)
    return [document | {"mentions": [vars(m) for m in row]} for document, row in pairs]
