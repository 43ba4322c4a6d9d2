"""What each route of the server answers, given its request's JSON.

A request may carry fields of its own, under any name. So a field is an option only if
its value is one that the option takes.
"""

import copy
from collections.abc import Callable
from itertools import islice
from typing import Any

from support.detection.detecting import FLOOR, Detecting, annotate
from support.detection.heat_map import sentence_of
from support.text.tokeniser import read, split_sentences

Json = dict[str, Any]
LARGEST_REPLY = 50_000_000  # characters of candidates, with a floor below the default
PIECE = 240  # tokens of a sentence whose candidates are measured at once


def text_of(request: Json) -> str:
    if not isinstance(text := request.get("text"), str):
        raise ValueError('send an object such as {"text": "Ada lived in London."}')
    return text


def markup_of(request: Json) -> str | None:
    markup = str(request.get("markup")).lower()
    return markup if markup in ("html", "markdown") else None


def is_probability(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value <= 1


def check_reply_size(
    detector: Detecting, texts: list[str], floor: float, markup: str | None
) -> None:
    """A word is in up to 1 / floor candidates. Measure them without keeping them."""
    pieces = (
        (tokens[i : i + PIECE], offsets[i : i + PIECE])
        for text in texts
        for tokens, offsets in read(text, markup)
        for i in range(0, len(tokens), PIECE)
    )
    size = 0
    while batch := list(islice(pieces, 32)):
        rows = detector.candidate_tokens([tokens for tokens, _ in batch], floor)
        for (_, offsets), row in zip(batch, rows, strict=True):
            # Each has its "text" and its "name", and 70 characters of JSON around them.
            size += sum(2 * (offsets[j][1] - offsets[i][0]) + 70 for i, j, _ in row)
        if size > LARGEST_REPLY:
            raise ValueError(
                f"the candidates would pass the limit of {LARGEST_REPLY:,} characters; "
                'send less text, or a higher floor in "candidates"'
            )


def detect(detector: Detecting, request: Json) -> Json:
    many = "texts" in request and "text" not in request
    texts = request["texts"] if many else [text_of(request)]
    if not isinstance(texts, list) or not all(isinstance(t, str) for t in texts):
        raise ValueError('"texts" must be a list of strings')
    if is_probability(request.get("threshold")):
        detector = copy.copy(detector)
        detector.threshold = request["threshold"]
    wanted, markup = request.get("candidates"), markup_of(request)
    floor = FLOOR if wanted is True else wanted if is_probability(wanted) else None
    if floor is not None and floor < FLOOR:
        check_reply_size(detector, texts, floor, markup)
    results = annotate(detector, [{"text": text} for text in texts], floor, markup)
    return request | ({"results": results} if many else results[0])


def split(detector: Detecting, request: Json) -> Json:
    found = split_sentences(text_of(request), markup_of(request))
    return {"sentences": [{"start": start, "end": end} for start, end in found]}


def heat_map(detector: Detecting, request: Json) -> Json:
    index = request["sentence"] if type(request.get("sentence")) is int else 0
    tokens, offsets = sentence_of(text_of(request), markup_of(request), index)
    result = detector.heat_map_tokens(tokens)
    places = offsets[: len(result.tokens)]
    return vars(result) | {"svg": result.svg(), "offsets": places}


ROUTES: dict[str, Callable[[Detecting, Json], Json]] = {
    "/detect": detect,
    "/sentences": split,
    "/heatmap": heat_map,
}
