"""Reads JSON records: one a line, in an array, or inside a wrapping object.

It knows the labels that Hugging Face, doccano, Label Studio, Prodigy, spaCy, GLiNER and
AFET write. docs/data.md has examples.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from types import NoneType
from typing import Any

from data import Span, parse_tag
from support.readers.lines import BadLine, Lines
from support.readers.offsets import Marked, from_marks
from support.readers.records import (
    LONG,
    Notes,
    Reading,
    Tagged,
    finish,
    flatten,
    from_tags,
    is_skipped,
)
from support.readers.tables import Json, with_fields
from support.readers.tags import Record
from support.text.tokeniser import Offsets, read
from support.text.view import MARKUPS

TOKEN_KEYS = ("tokens", "words", "tokenized_text")
TAG_KEYS = ("ner_tags", "tags", "ner", "labels", "label")
SPAN_KEYS = ("spans", "entities", "ents", "mentions", "ner", "label", "labels")
TYPE_KEYS = ("label", "labels", "type", "entity_group", "entity")
AFTER_A_NAME = {",", ".", ";", ":", "?", "'s", "’s"}
DROPPED = "records that were skipped, rejected or never labelled, dropped"
FRAME = (
    "every value here is a JSON object, where a text or a list was expected. If pandas "
    'wrote the file, save it again with to_json(orient="records")'
)
STRING = r'"(?:[^"\\]|\\.)*"'
PAIR = rf"\[\s*{STRING}\s*,\s*\{{"  # spaCy's training pair: ["text", {"entities": ...}]
# The start of a JSON file.
JSON = re.compile(
    rf"""\[?\s*(null\s*,\s*)?(\{{\s*({STRING}|'\w+')\s*:|{PAIR})"""
    rf"""|\[\s*({STRING}\s*,\s*"|({STRING}\s*)?\]\s*\Z|\[\s*\{{\s*{STRING}\s*:)"""
)
# A start that could be JSON or prose, like `[ ]` or `["Heroes"]`, so we must read on.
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
    """Yield each JSON value, or each item of an outer array, with its line number."""
    text = "\n".join(line.rstrip("\r\n") for _, line in lines)

    def skip(position: int) -> int:
        return SPACE.match(text, position).end()  # type: ignore[union-attr]

    in_array = text.startswith("[", skip(0)) and not re.match(PAIR, text.lstrip())
    position = skip(skip(0) + in_array)
    counted = 0  # `number` includes the newlines before this position
    number = lines[0][0] if lines else 1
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
        cause = "the JSON array is not closed, or has text after it"
        raise BadLine(lines[-1][0], f"{cause}; see --read-as")


def is_frame(record: Json) -> bool:
    """Whether every value is an object, as pandas writes a table by default."""
    kinds = set(map(type, record.values()))
    return kinds == {dict} and "data" not in record  # Label Studio's text is in "data"


def records(lines: Lines, field: str | None) -> Iterator[tuple[int, Json]]:
    """Yield each record's line number, and the record as a dict.

    The text, if there is one, is put under "text", wherever the tool that wrote the
    file keeps it. `field` is the text's key, if --text-column gave one.
    """
    for number, value in values(lines):
        wrapped = isinstance(value, dict) and {"classes", "annotations"} <= set(value)
        inner = value["annotations"] if wrapped else None  # the tool NER Annotator
        for item in inner if isinstance(inner, list) else [value]:
            match item:
                case None:
                    continue
                case str():
                    item = {"text": item}
                case [str(text), dict(rest), *_]:  # spaCy's training pairs
                    item = {"text": text, **rest}
                case dict() if is_frame(item):
                    raise BadLine(number, FRAME)
                case dict() if field in item:
                    item = with_fields(item, {"text": item.pop(field)})
                case {"data": dict(data)} if "text" not in item:  # Label Studio
                    keys = [k for k in (field, "text") if k in data][:1] or [*data]
                    if len(keys) != 1:
                        raise BadLine(number, "which field is text? Pass --text-column")
                    item = item | {"text": data[keys[0]]}
                case _ if not isinstance(item, dict):
                    need = 'expected a JSON object with a "text" or "tokens"'
                    raise BadLine(number, f"{need}, not a bare list or number")
            yield number, item


def has_null_text(record: Json) -> bool:
    """Whether the text is null, which is how exported tables write an empty cell."""
    return record.get("text", "") is None


def markup_in(record: Json) -> str | None:
    """The markup that a record says its text has."""
    markup = str(record.get("markup")).lower()
    return markup if markup in MARKUPS else None


def one_of(number: int, record: Json, keys: Sequence[str]) -> list[Any] | None:
    """The list under one of the keys, or None if the record has no such list.

    Two different non-empty lists are an error, except that "ner_tags" always wins.
    """
    present = [key for key in keys if isinstance(record.get(key), list)]
    filled = [key for key in present if record[key]]
    for other in filled[1:]:
        if filled[0] != "ner_tags" and record[filled[0]] != record[other]:
            raise BadLine(number, f"keep one of {filled[0]!r} and {other!r}")
    return record[(filled or present)[0]] if present else None


def holds(value: Any, *kinds: type) -> bool:
    """Whether the value is a list whose items all have these types. [] counts too."""
    return isinstance(value, list) and all(isinstance(item, kinds) for item in value)


def given_spans(number: int, record: Json) -> list[Any] | None:
    """The record's spans, without rejected ones, or None if it has no list of spans.

    Label Studio lets each project choose the key, so besides SPAN_KEYS we accept any
    key whose items have a "start" and "labels".
    """
    keys = [key for key in SPAN_KEYS if holds(record.get(key), dict, list)]
    for key, value in record.items():
        if holds(value, dict) and any({"start", "labels"} <= set(v) for v in value):
            keys.append(key)
    if (spans := one_of(number, record, keys)) is None:
        return None
    return [s for s in spans if "answer" not in s or s["answer"] == "accept"]


def type_of(span: Any) -> str:
    if isinstance(span, dict):
        kind = next((span[key] for key in TYPE_KEYS if key in span), "")
    else:
        kind = span[2] if len(span) > 2 else ""
    return str(kind[0] if isinstance(kind, list) and kind else kind)


def mark(span: Any) -> tuple[int, int, str | None]:
    """A span's start, its end, and its text if the file gives that."""
    if isinstance(span, dict):
        start = span["start"] if "start" in span else span["start_offset"]
        end = span["end"] if "end" in span else span["end_offset"]
        quoted = span.get("text")
    else:
        start, end, quoted = span[0], span[1], None
    if not all(type(n) in (int, float) and n == int(n) for n in (start, end)):
        raise TypeError("offsets must be whole numbers")
    return int(start), int(end), quoted if isinstance(quoted, str) else None


def answers(record: Json) -> list[Json]:
    """One copy of the record for each annotator who finished it, with their spans."""
    if "data" in record and "annotations" in record:  # Label Studio's full export
        done = [a for a in record["annotations"] if not a.get("was_cancelled")]
        done = [a for a in done if a.get("ground_truth")] or done
        rows = ([r.get("value", ()) for r in a["result"]] for a in done)
        spans = ([value for value in row if "start" in value] for row in rows)
        whole = {"text": record["text"], "markup": markup_in(record["data"])}
        return [whole | {"spans": row} for row in spans]
    skipped = record.get("annotation_id", 0) in (None, "")
    skipped |= bool(record.get("was_cancelled"))
    return [] if skipped or record.get("answer", "accept") != "accept" else [record]


def token_spans(
    number: int, tokens: list[str], given: list[Any], record: Json, notes: Notes
) -> list[Span]:
    """Read spans that count tokens, and return them as (first, last).

    An object such as AFET's {"start": 0, "end": 2} excludes its end. Our own pairs,
    such as [0, 1], and GLiNER's lists include it.
    """
    spans = []
    for span in given:
        first, end, quoted = mark(span)
        known = "tokenized_text" in record or ("spans" in record and len(span) == 2)
        if not isinstance(span, dict) and not known:
            cause = "tools differ on whether such a span includes its end; write "
            raise BadLine(number, cause + '{"start": 0, "end": 2}, the end excluded')
        last = end - isinstance(span, dict)
        if first < 0:
            notes["spans with a negative start dropped"] += 1
        elif not first <= last < len(tokens):
            hint = "" if isinstance(span, dict) else "; a pair includes its end"
            cause = f"the span {first}-{end} is empty or out of range{hint}"
            raise BadLine(number, cause)
        elif quoted and "".join(quoted.split()) != "".join(tokens[first : last + 1]):
            raise BadLine(number, f"the span's text {quoted!r} differs from its tokens")
        else:
            spans.append((first, last))
    return spans


def refuse_excluded_ends(number: int, sentences: list[Record]) -> None:
    """Refuse [start, end] pairs that seem to exclude their end.

    We include the end, so every such span would be one token too long. The signs are
    that no span has just one token, and that many end in a comma or the like.
    """
    spans = [tokens[a : b + 1] for tokens, row in sentences for a, b in row]
    odd = [span for span in spans if span[-1] in AFTER_A_NAME]
    if len(odd) >= max(2, len(spans) / 10) and all(len(span) > 1 for span in spans):
        raise BadLine(
            number,
            f"no span is one token long, and {len(odd)} end like {' '.join(odd[0])!r}; "
            "are the ends excluded? A pair includes its end, so take 1 from each, or "
            'write {"start": 0, "end": 2}, which excludes it',
        )


def refuse_tags_on_spans(number: int, roles: Counter[str]) -> None:
    """Refuse spans that label each word (B-PER, I-PER) and not each whole name.

    A type such as E-MAIL also looks like a tag, so the role B or E alone is no proof.
    """
    in_parts = roles["I"] or roles["O"] or (roles["B"] and roles["E"])
    if in_parts and 2 * roles[""] < roles.total():
        raise BadLine(
            number,
            "the spans have tags such as B-PER and I-PER, so each word would be a "
            'mention; give one span for each whole name, or "tokens" with "ner_tags"',
        )


def own_tokens(number: int, text: str, tokens: list[Any]) -> Offsets:
    """The character offsets of a record's own tokens in its text."""
    offsets = [(0, 0)]
    for token in tokens:
        if isinstance(token, dict):
            token = token["text"] if "text" in token else text[slice(*mark(token)[:2])]
        start = text.find(word := token.strip(), offsets[-1][1])
        if start < 0 or text[offsets[-1][1] : start].strip():
            raise BadLine(number, f"the token {token!r} is not the next in the text")
        offsets += [(start, start + len(word))] * bool(word)
    if text[offsets[-1][1] :].strip():
        raise BadLine(number, "the tokens end before the text does")
    return offsets[1:]


def interpret(
    number: int, record: Json, reading: Reading, notes: Notes
) -> Tagged | Marked | list[Record]:
    """Read one record as tagged tokens, as a Marked text, or as finished sentences."""
    tokens = one_of(number, record, TOKEN_KEYS)
    text = record.get("text")
    tag_keys = [key for key in TAG_KEYS if holds(record.get(key), str, int, NoneType)]
    # If a record has both spans and "tags", the tags are probably parts of speech. So
    # the spans win, unless the tags are under "ner_tags".
    spans = None if "ner_tags" in tag_keys else given_spans(number, record)
    any_given = bool(spans)
    notes.roles.update(parse_tag(type_of(span))[0] for span in spans or ())
    spans = spans and [s for s in spans if not is_skipped(type_of(s), reading, notes)]
    if tokens is not None and holds(tokens, str):
        if not any_given and (tags := one_of(number, record, tag_keys)):
            if len(tags) != len(tokens):
                raise BadLine(number, f"{len(tokens)} tokens but {len(tags)} tags")
            if None in tags:
                word = tokens[tags.index(None)]
                raise BadLine(number, f"the tag of {word!r} is null; for none, write O")
            if spans is None or {"O", "o", 0} & set(tags):
                pairs = zip(tokens, tags, strict=True)
                return [(number, token, str(tag).strip()) for token, tag in pairs]
        if not tokens and not text:
            return finish(number, [], [], notes)
        if spans is not None and (text is None or "tokenized_text" in record):
            spans = token_spans(number, tokens, spans, record, notes)
            spans = flatten(number, spans, notes) if reading.flat else spans
            return finish(number, tokens, spans, notes)
    if has_null_text(record) and not any_given and not tokens:
        return finish(number, [], [], notes)
    # Prodigy and Label Studio write no list of spans for a finished record that has no
    # mentions, so we also look for the fields that show that it was annotated.
    finished = spans is not None or {"answer", "annotation_id"} & set(record)
    if isinstance(text, str) and finished:
        own = own_tokens(number, text, tokens) if tokens else None
        marks = [mark(span) for span in spans or ()]
        return Marked(number, text, marks, own, markup_in(record))
    need = '"tokens" with "ner_tags" or "spans", or "text" with "label" or "spans"'
    cause = f"a record needs {need}; this one has {list(record)[:8]}"
    hint = ". If its text has another name, give that with --text-column"
    raise BadLine(number, cause if tokens or text else cause + hint)


def read_json(lines: Lines, reading: Reading, notes: Notes) -> list[Record]:
    kinds: dict[str, list[Any]] = {"tagged": [], "marked": [], "plain": []}
    tasks: dict[object, set[Span]] = {}  # each text's spans from its first annotator
    found = list(records(lines, reading.text_column))
    studio = any("annotation_id" in record for _, record in found)
    for place, (number, record) in enumerate(found):
        if reading.use == "predictions" and {"text", "mentions"} <= set(record):
            ours = ("text", "mentions", "markup")  # drop any gold labels in the record
            record = {key: record.get(key) for key in ours}
        name = record.get("id") if studio else record.get("_input_hash")
        task = place if name is None else repr((name, record.get("text")))
        try:
            unseen = studio and "annotation_id" not in record
            done = [] if unseen and not given_spans(number, record) else answers(record)
            items = [interpret(number, answer, reading, notes) for answer in done]
        except (TypeError, LookupError, AttributeError) as error:
            cause = f"the record's format is not recognised ({error!r})"
            raise BadLine(number, cause) from error
        notes.update([] if items else [DROPPED])
        for item in filter(None, items):
            if not isinstance(item, Marked):
                kinds["tagged" if len(item[0]) == 3 else "plain"].append(item)
            elif task not in tasks:
                tasks[task] = {span[:2] for span in item.marks}
                kinds["marked"].append(item)
            elif tasks[task] != {span[:2] for span in item.marks}:
                raise BadLine(number, "the task's annotations disagree; keep one")
        if sum(map(bool, kinds.values())) > 1:
            raise BadLine(number, "this record's format differs from those before it")
    labelled = kinds["tagged"] or kinds["plain"] or any(tasks.values())
    if found and reading.flat and not labelled:
        raise BadLine(found[0][0], "no record has a mention; were the labels exported?")
    if found and reading.strict:
        refuse_tags_on_spans(found[0][0], notes.roles)
    plain = [record for item in kinds["plain"] for record in item]
    pairs = any(holds(r.get(key), list) for _, r in found for key in ("spans", "ner"))
    if pairs and reading.strict:
        refuse_excluded_ends(found[0][0], plain)
    tagged = from_tags(kinds["tagged"], reading, notes)
    return tagged or plain or from_marks(kinds["marked"], reading, notes)


def split_text(number: int, record: Json) -> list[list[str]]:
    """An unlabelled record's tokens, as one list or, if it is long, as sentences."""
    text = record.get("text")
    tokens = one_of(number, record, TOKEN_KEYS)
    if tokens is not None and holds(tokens, str):
        return [[token for token in tokens if token.strip()]]
    if has_null_text(record):
        return []
    if not isinstance(text, str):
        raise BadLine(number, 'the record has no "tokens" or "text"; see --text-column')
    parts = [words.tokens for words in read(text, markup_in(record))]
    whole = [token for part in parts for token in part]
    if tokens:
        try:
            whole = [text[a:b] for a, b in own_tokens(number, text, tokens)]
        except (TypeError, LookupError, AttributeError) as error:
            raise BadLine(number, "the tokens' format is not recognised") from error
    return [whole] if len(whole) <= LONG else parts
