"""The server's routes. Each takes a request's JSON and returns the reply's JSON.

A request may have extra fields, such as an id, under any name that is not in OPTIONS.
An option that is null counts as absent.
"""

import copy
import json
from collections.abc import Callable
from itertools import islice
from typing import Any

from support import UserError
from support.detection.detecting import FLOOR, Detecting, annotate
from support.detection.heat_map import sentence_of
from support.detection.mentions import sentences_of
from support.readers.read_json import markup_in
from support.readers.tables import with_fields
from support.text.tokeniser import read
from support.text.view import View

Json = dict[str, Any]
LARGEST_REPLY = 50_000_000  # in characters; checked only if the floor is below FLOOR
PIECE = 240  # check_reply_size cuts a long sentence into pieces of this many tokens


def text_of(request: Json) -> str:
    if not isinstance(text := request.get("text"), str):
        raise UserError('send an object such as {"text": "Ada lived in London."}')
    return text


def is_probability(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value <= 1


# For each option: a test of its value, and the valid values in words, for errors.
OPTIONS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "markup": (
        lambda value: str(value).lower() in ("html", "markdown", "none"),
        '"html", "markdown" or "none"',
    ),
    "threshold": (is_probability, "a number from 0 to 1"),
    "candidates": (
        lambda value: type(value) is bool or is_probability(value),
        "true, false or a minimum probability from 0 to 1",
    ),
    "sentence": (
        lambda value: type(value) is int and value >= 0,
        "a whole number, 0 or more",
    ),
}


def check_options(request: Json, *names: str) -> None:
    for name in names:
        takes, right = OPTIONS[name]
        if (value := request.get(name)) is not None and not takes(value):
            raise UserError(f'"{name}" takes {right}, not {json.dumps(value)[:40]}')
    if request.get("text") is not None and request.get("texts") is not None:
        raise UserError(
            'send either "text" or "texts" (only for /detect), but not both'
        )


def check_reply_size(
    detector: Detecting, texts: list[str], floor: float, markup: str | None
) -> None:
    """Refuse a request whose candidates would make the reply too large.

    A word can be in up to 1 / floor candidates, so a low floor could fill the memory.
    We therefore add up their sizes a batch at a time, without keeping them.
    """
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
            # A candidate's JSON has its words twice ("text" and "name"), and about 70
            # other characters.
            size += sum(2 * (offsets[j][1] - offsets[i][0]) + 70 for i, j, _ in row)
        if size > LARGEST_REPLY:
            raise UserError(
                f"the candidates would pass the limit of {LARGEST_REPLY:,} characters; "
                'send less text, or a higher floor in "candidates"'
            )


def detect(detector: Detecting, request: Json) -> Json:
    check_options(request, "markup", "threshold", "candidates")
    many = request.get("texts") is not None
    texts = request["texts"] if many else [text_of(request)]
    if not isinstance(texts, list) or not all(isinstance(t, str) for t in texts):
        raise UserError('"texts" must be a list of strings')
    if request.get("threshold") is not None:
        detector = copy.copy(detector)
        detector.threshold = request["threshold"]
    markup = markup_in(request)
    wanted = request.get("candidates")
    floor = FLOOR if wanted is True else wanted if is_probability(wanted) else None
    if floor is not None and floor < FLOOR:
        check_reply_size(detector, texts, floor, markup)
    if many:
        results = annotate(detector, [{"text": text} for text in texts], floor, markup)
        return with_fields(request, {"results": results})
    if floor is not None:  # the reply uses this key for the list of candidates
        del request["candidates"]
    return annotate(detector, [request], floor, markup)[0]


def split(detector: Detecting, request: Json) -> Json:
    check_options(request, "markup")
    view = View(text_of(request), markup_in(request))
    found = (view.places(s.offsets) for s in sentences_of(view, detector.known_names))
    return {"sentences": [{"start": s[0][0], "end": s[-1][1]} for s in found]}


def heat_map(detector: Detecting, request: Json) -> Json:
    check_options(request, "markup", "sentence")
    index = request.get("sentence") or 0
    known = detector.known_names
    tokens, offsets = sentence_of(text_of(request), markup_in(request), known, index)
    result = detector.heat_map_tokens(tokens)
    places = offsets[: len(result.tokens)]
    return vars(result) | {"svg": result.svg(), "offsets": places}


ROUTES: dict[str, Callable[[Detecting, Json], Json]] = {
    "/detect": detect,
    "/sentences": split,
    "/heatmap": heat_map,
}
