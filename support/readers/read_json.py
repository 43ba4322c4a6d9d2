"""JSON and JSON lines: Hugging Face, doccano, Label Studio, Prodigy, spaCy, AFET."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from support.readers.lines import BadLine, Lines, Unlabelled
from support.readers.offsets import Marked, from_offsets
from support.readers.records import Notes, Tagged, finish, flatten, from_tags
from support.readers.tags import Record

TOKEN_KEYS = ("tokens", "words")
TAG_KEYS = ("ner_tags", "tags", "ner", "labels", "label")
SPAN_KEYS = ("spans", "entities", "mentions", "label", "labels")
SPACE = re.compile(r"\s*")


def values(lines: Lines) -> Iterator[tuple[int, Any]]:
    """Each record with its first line, whether or not one array holds them all."""
    text, decoder = "\n".join(line for _, line in lines), json.JSONDecoder()

    def skip(position: int) -> int:
        return SPACE.match(text, position).end()  # type: ignore[union-attr]

    in_array = bool(re.match(r"\s*\[\s*[{\[\]]", text))
    position, counted, number = skip(skip(0) + in_array), 0, 1
    while position < len(text) and not (in_array and text[position] == "]"):
        number += text.count("\n", counted, position)
        counted = position
        try:
            value, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too large or too deep")
            raise BadLine(
                getattr(error, "lineno", number), f"not JSON: {cause}"
            ) from error
        yield number, value
        position = skip(position)
        if text.startswith(",", position):
            position = skip(position + 1)
    if text[position:].strip() != "]" * in_array:
        raise BadLine(len(lines), "not JSON: the array does not end with the file")


def one_of(
    number: int, record: dict[str, Any], keys: Sequence[str]
) -> list[Any] | None:
    """The list under one of the keys. Two that disagree are not ours to choose from."""
    present = [key for key in keys if isinstance(record.get(key), list)]
    filled = [key for key in present if record[key]]
    if (
        filled[1:]
        and filled[0] != "ner_tags"
        and record[filled[0]] != record[filled[1]]
    ):
        raise BadLine(
            number, f"both {filled[0]!r} and {filled[1]!r} are given; keep one"
        )
    return record[(filled or present)[0]] if present else None


def mark(span: Any) -> tuple[int, int, str | None]:
    if isinstance(span, dict):
        start = span["start"] if "start" in span else span["start_offset"]
        end = span["end"] if "end" in span else span["end_offset"]
        quoted = span.get("text")
    else:
        start, end, quoted = span[0], span[1], None
    if type(start) is not int or type(end) is not int:
        raise TypeError("offsets must be integers")
    return start, end, quoted if isinstance(quoted, str) else None


def from_label_studio(number: int, task: dict[str, Any]) -> dict[str, Any] | None:
    """The task as a text with spans, or None if nobody has labelled it."""
    done = [a for a in task["annotations"] if not a.get("was_cancelled")]
    answers = [
        [r["value"] for r in annotation["result"] if "start" in r.get("value", ())]
        for annotation in [a for a in done if a.get("ground_truth")] or done
    ]
    if len({frozenset(mark(span)[:2] for span in spans) for spans in answers}) > 1:
        raise BadLine(number, "the task's annotations disagree; keep one of them")
    data = task["data"]
    texts = [data["text"]] if "text" in data else list(data.values())
    if len(texts) != 1:
        raise BadLine(number, 'the task\'s data has no field named "text"')
    return {"text": texts[0], "spans": answers[0]} if answers else None


def token_spans(
    number: int, tokens: list[str], given: list[Any], pairs: bool, notes: Notes
) -> list[Record]:
    """Spans counted in tokens: AFET's objects exclude the end, our pairs include it."""
    spans = []
    for span in given:
        first, end, quoted = mark(span)
        if not isinstance(span, dict) and (len(span) != 2 or not pairs):
            raise BadLine(
                number,
                "tools differ on whether such a span includes its end; write "
                '{"start": 0, "end": 2} with the end excluded',
            )
        last = end - isinstance(span, dict)
        if first < 0:
            notes["spans with a negative start dropped"] += 1
        elif not first <= last < len(tokens):
            raise BadLine(
                number, f"the span {first}-{end} is empty or outside the tokens"
            )
        elif quoted and "".join(quoted.split()) != "".join(tokens[first : last + 1]):
            raise BadLine(
                number, f"the span's text {quoted!r} is not that of its tokens"
            )
        else:
            spans.append((first, last))
    return finish(number, tokens, flatten(number, spans, notes), notes)


def interpret(
    number: int, record: Any, notes: Notes
) -> Tagged | Marked | list[Record] | None:
    """One record as tagged tokens, marked text or sentences; None to skip it."""
    if isinstance(record, list):  # spaCy's [text, {"entities": [...]}]
        record = {"text": record[0], **record[1]}
    if "data" in record and "annotations" in record:
        record = from_label_studio(number, record)
    if record is None or record.get("answer", "accept") != "accept":
        notes["records that were skipped, rejected or never labelled, dropped"] += 1
        return None
    tokens, text = one_of(number, record, TOKEN_KEYS), record.get("text")
    if tokens is not None and all(isinstance(token, str) for token in tokens):
        if (tags := one_of(number, record, TAG_KEYS)) and not isinstance(
            tags[0], dict | list
        ):
            if len(tags) != len(tokens):
                raise BadLine(number, f"{len(tokens)} tokens but {len(tags)} tags")
            if not all(type(tag) in (str, int) for tag in tags):
                raise BadLine(number, "a tag is neither a string nor an integer")
            return [
                (number, t, str(tag).strip())
                for t, tag in zip(tokens, tags, strict=True)
            ]
        if not tokens:
            return finish(number, [], [], notes)
        if (
            text is None
            and (spans := one_of(number, record, SPAN_KEYS[:3])) is not None
        ):
            return token_spans(number, tokens, spans, "spans" in record, notes)
    spans = one_of(number, record, SPAN_KEYS)
    # Prodigy and Label Studio leave the key out of a finished record without mentions.
    finished = spans is not None or "answer" in record or "annotation_id" in record
    if isinstance(text, str) and finished:
        return Marked(number, text, [mark(span) for span in spans or ()])
    raise Unlabelled(
        number,
        'a record needs "tokens" with "ner_tags" or "spans", or "text" with "label" or '
        f'"spans"; this one has the keys {list(record)[:8]}',
    )


def read_json(lines: Lines, names: Sequence[str] | None, notes: Notes) -> list[Record]:
    kinds: dict[str, list[Any]] = {"tagged": [], "marked": [], "plain": []}
    for number, record in values(lines):
        try:
            item = interpret(number, record, notes)
        except (TypeError, LookupError, AttributeError) as error:
            cause = (
                f"a record in no form that we read ({type(error).__name__}: {error})"
            )
            raise Unlabelled(number, cause) from error
        if isinstance(item, Marked):
            kinds["marked"].append(item)
        elif item:
            kinds["tagged" if len(item[0]) == 3 else "plain"].append(item)
        if sum(map(bool, kinds.values())) > 1:
            raise BadLine(number, "this record has another form than those before it")
    return [
        *from_tags(kinds["tagged"], names, notes),
        *from_offsets(kinds["marked"], notes),
        *(record for item in kinds["plain"] for record in item),
    ]
