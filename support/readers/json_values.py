"""JSON records, whether they stand one on each line, in an array or in a wrapper."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from support.readers.lines import BadLine, Lines
from support.readers.tables import Json, with_fields

STRING = r'"(?:[^"\\]|\\.)*"'
PAIR = rf"\[\s*{STRING}\s*,\s*\{{"  # spaCy's: a text, then its entities
JSON = re.compile(
    rf"""\[?\s*(null\s*,\s*)?(\{{\s*({STRING}|'\w+')\s*:|{PAIR})"""
    rf"""|\[\s*({STRING}\s*,\s*"|({STRING}\s*)?\]\s*\Z)"""
)
# A start that prose may have too, as in `[ ]` and `["Heroes"]`.
UNDECIDED = re.compile(rf"[\s\[\]{{}}]{{0,999}}|\[[\s\[]*{STRING}[\s,\]]*")
SPACE = re.compile(r"\s*")
# NaN and Infinity are not JSON, though Python writes them. They become null.
FINITE: Json = {
    "parse_constant": lambda _: None,
    "parse_float": lambda text: value if math.isfinite(value := float(text)) else None,
}
DECODER = json.JSONDecoder(**FINITE)
RECORD = re.compile(r'\s*(\[?\{\s*(?=").*)?"(text|tokens)"\s*:\s*["\[]')


def is_record(line: str) -> bool:
    try:
        return isinstance(DECODER.decode(line), dict)
    except (ValueError, RecursionError):
        return False


def values(lines: Lines) -> Iterator[tuple[int, Any]]:
    """Each value with its first line, whether or not one array holds them all."""
    text = "\n".join(line.rstrip("\r\n") for _, line in lines)

    def skip(position: int) -> int:
        return SPACE.match(text, position).end()  # type: ignore[union-attr]

    in_array = text.startswith("[", skip(0)) and not re.match(PAIR, text.lstrip())
    position, counted, number = skip(skip(0) + in_array), 0, lines[0][0] if lines else 1
    while position < len(text) and not (in_array and text[position] == "]"):
        number += text.count("\n", counted, position)
        counted = position
        try:
            value, position = DECODER.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too large or too deep")
            line = number + text.count("\n", counted, getattr(error, "pos", 0))
            raise BadLine(line, f"not JSON: {cause}; see --read-as") from error
        yield number, value
        position = skip(position)
        if text.startswith(",", position):
            position = skip(position + 1)
    if text[position:].strip() != "]" * in_array:
        raise BadLine(lines[-1][0], "not one JSON array to its end; see --read-as")


def records(lines: Lines, field: str | None) -> Iterator[tuple[int, Json]]:
    """Each record as an object that has its "text" at the top, if it has one."""
    for number, value in values(lines):
        wrapped = isinstance(value, dict) and {"classes", "annotations"} <= set(value)
        inner = value["annotations"] if wrapped else None  # NER Annotator's
        for item in inner if isinstance(inner, list) else [value]:
            match item:
                case None:
                    continue
                case str():
                    item = {"text": item}
                case [str(text), dict(rest), *_]:  # spaCy's training pairs
                    item = {"text": text, **rest}
                case dict() if field in item:
                    item = with_fields(item, {"text": item.pop(field)})
                case {"data": dict(data)} if "text" not in item:  # Label Studio's
                    keys = [k for k in (field, "text") if k in data][:1] or [*data]
                    if len(keys) != 1:
                        raise BadLine(number, "which field is text? Pass --text-column")
                    item = item | {"text": data[keys[0]]}
                case _ if not isinstance(item, dict):
                    raise BadLine(number, 'expected a JSON object with a "text"')
            yield number, item
