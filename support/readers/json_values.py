"""JSON records, whether they stand one on each line, in an array or in a wrapper."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from support.readers.lines import BadLine, Lines

STRING = r'"(?:[^"\\]|\\.)*"'
ARRAY = (
    rf"\s*\[\s*(?:\{{\s*[\"}}]|\[\s*\"|\]\s*$|null\s*,|{STRING}\s*(?:,\s*\"|\]\s*$))"
)
JSON = re.compile(rf"""{ARRAY}|\s*(?:\{{\s*(?:["}}]|'\w+':)|\[{STRING},\s*\{{)""")
SPACE = re.compile(r"\s*")
# NaN and Infinity are not JSON, though Python writes them. They become null.
FINITE: dict[str, Any] = {
    "parse_constant": lambda _: None,
    "parse_float": lambda text: value if math.isfinite(value := float(text)) else None,
}
DECODER = json.JSONDecoder(**FINITE)
RECORD = re.compile(r'\s*(\[?\{\s*(?=").*)?"(text|tokens)"\s*:\s*["\[]')
TITLE_LINES = 8  # that may stand above records, and make the file look like prose


def looks_like_json(head: Sequence[str]) -> bool:
    return bool(JSON.match("".join(line[:10_000] for line in head[:3])))


def parse_record(line: str) -> Any:
    try:
        return DECODER.decode(line) if line.lstrip().startswith("{") else None
    except (ValueError, RecursionError):
        return None


def refuse_if_record(number: int, line: str, first: int) -> None:
    """For a file's first few lines, when line `first` was not JSON."""
    if RECORD.match(line[:100_000]):
        raise BadLine(first, f"not JSON, though line {number} is; mend or remove it")


def values(lines: Lines) -> Iterator[tuple[int, Any]]:
    """Each value with its first line, whether or not one array holds them all."""
    text = "\n".join(line.rstrip("\r\n") for _, line in lines)

    def skip(position: int) -> int:
        return SPACE.match(text, position).end()  # type: ignore[union-attr]

    in_array = bool(re.match(ARRAY, text))
    position, counted, number = skip(skip(0) + in_array), 0, 1
    while position < len(text) and not (in_array and text[position] == "]"):
        number += text.count("\n", counted, position)
        counted = position
        try:
            value, position = DECODER.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too large or too deep")
            line = getattr(error, "lineno", number)
            raise BadLine(line, f"not JSON: {cause}") from error
        yield number, value
        position = skip(position)
        if text.startswith(",", position):
            position = skip(position + 1)
    if text[position:].strip() != "]" * in_array:
        raise BadLine(len(lines), "not JSON: the array does not end with the file")


def records(lines: Lines) -> Iterator[tuple[int, dict[str, Any]]]:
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
                case {"data": dict(data)} if "text" not in item:  # Label Studio's
                    texts = [data["text"]] if "text" in data else list(data.values())
                    if len(texts) != 1:
                        raise BadLine(number, 'the task\'s data has no field "text"')
                    item = item | {"text": texts[0]}
                case dict():
                    pass
                case _:
                    raise BadLine(number, 'expected a JSON object with a "text"')
            yield number, item
