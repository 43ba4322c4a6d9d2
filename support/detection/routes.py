"""What each route of the server answers, given its request's JSON."""

import copy
from collections.abc import Callable
from itertools import islice
from typing import Any

from support.detection.detecting import FLOOR, Detecting, annotate, probability
from support.readers.tokeniser import sentences, split_sentences

Json = dict[str, Any]


def text_of(request: Json) -> str:
    if not isinstance(text := request.get("text"), str):
        raise ValueError('send an object such as {"text": "Ada lived in London."}')
    return text


def number(name: str, value: Any) -> float:
    if type(value) not in (int, float):
        raise ValueError(f'"{name}" must be a number from 0 to 1')
    return probability(name, value)


def detect(detector: Detecting, request: Json) -> Json:
    if (threshold := request.get("threshold")) is not None:
        detector = copy.copy(detector)
        detector.threshold = number("threshold", threshold)
    floor, wanted = None, request.get("candidates")
    if wanted is not False and isinstance(wanted, int | float | str):
        floor = FLOOR if wanted is True else number("candidates", wanted)
    if "text" in request or "texts" not in request:
        return request | annotate(detector, [{"text": text_of(request)}], floor)[0]
    texts = request["texts"]
    if not isinstance(texts, list) or not all(isinstance(t, str) for t in texts):
        raise ValueError('"texts" must be a list of strings')
    return request | {
        "results": annotate(detector, [{"text": t} for t in texts], floor)
    }


def split(detector: Detecting, request: Json) -> Json:
    found = split_sentences(text_of(request))
    return {"sentences": [{"start": start, "end": end} for start, end in found]}


def heat_map(detector: Detecting, request: Json) -> Json:
    text, index = text_of(request), request.get("sentence", 0)
    if type(index) is not int or not 0 <= index <= len(text):
        raise ValueError('"sentence" must be the number of one, counted from 0')
    if not (offsets := next(islice(sentences(text), index, None), [])) and index:
        raise ValueError(f"the text has no sentence {index}")
    result = detector.heat_map_tokens([text[start:end] for start, end in offsets])
    return vars(result) | {"svg": result.svg()}


ROUTES: dict[str, Callable[[Detecting, Json], Json]] = {
    "/detect": detect,
    "/sentences": split,
    "/heatmap": heat_map,
}
