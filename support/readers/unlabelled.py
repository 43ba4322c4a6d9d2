"""A file's text without its labels, if it has any: what --target and detect.py read."""

from collections.abc import Iterator
from pathlib import Path

from support.readers.formats import find_form, read_records
from support.readers.json_values import records
from support.readers.lines import BadLine, Stream, naming, note, read_lines
from support.readers.read_json import TOKEN_KEYS, holds, one_of, own_tokens
from support.readers.records import LONGEST_SENTENCE, TOO_LONG, Layout
from support.readers.tables import Json, read_table
from support.readers.tokeniser import read

LONGEST_POST = 100  # tokens; a longer line of plain text is split into sentences


def read_texts(lines: Stream, layout: Layout) -> Iterator[tuple[int, Json]]:
    """Each record, row or line, with the line on which it starts."""
    if layout.table:
        return read_table(lines, layout.table, not layout.read_as)
    if layout.form == "json":
        return records(list(lines), layout.text_column)
    return ((number, {"text": line.rstrip("\r\n")}) for number, line in lines)


def split_text(number: int, record: Json) -> list[list[str]]:
    text, tokens = record.get("text"), one_of(number, record, TOKEN_KEYS)
    if tokens is not None and holds(tokens, str):
        return [[token for token in tokens if token.strip()]]
    if not isinstance(text, str):
        raise BadLine(number, 'the record has no "tokens" or "text"; see --text-column')
    parts = [words.tokens for words in read(text)]
    whole = [token for part in parts for token in part]
    if tokens:
        try:
            whole = [text[a:b] for a, b in own_tokens(number, text, tokens)]
        except (TypeError, LookupError, AttributeError) as error:
            raise BadLine(number, "tokens in no form that we read") from error
    return [whole] if len(whole) <= LONGEST_POST else parts


def read_tokens(path: Path, layout: Layout) -> list[list[str]]:
    """A labelled file's tokens, or each record, row or line of any other, tokenised."""
    with naming(path):
        lines, layout = find_form(read_lines(path, layout.encoding), path, layout)
        if layout.form not in ("text", "json"):
            try:
                return [tokens for tokens, _ in read_records(lines, path, layout)]
            except BadLine:  # brackets that are no labels are still good prose
                if layout.form != "brackets" or layout.read_as == "brackets":
                    raise
                lines = read_lines(path, layout.encoding)
        if layout.form != "json":
            note(path, "no labels, so it is read as plain text", 0)
        result: list[list[str]] = []
        for number, record in read_texts(lines, layout):
            rows = split_text(number, record)
            if any(len(row) > LONGEST_SENTENCE for row in rows):
                raise BadLine(number, TOO_LONG)
            result += filter(None, rows)
    return result
