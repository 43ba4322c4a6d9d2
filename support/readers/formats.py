"""Recognises a file's format, unless the user names it, and calls the right reader.

A parameter called `head` holds the file's first non-blank lines, with their numbers.
"""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice, tee
from pathlib import Path
from typing import NamedTuple

from data import Sentence
from support import DETECT, UserError
from support.readers import read_json
from support.readers.columns import (
    TITLE_LINES,
    column,
    find_separator,
    refuse_empty_tags,
    refuse_tags_in_one_cell,
)
from support.readers.lines import (
    BadLine,
    Lines,
    Stream,
    naming,
    note,
    own_name,
    read_lines,
)
from support.readers.read_columns import is_ontonotes, read_columns, read_ontonotes
from support.readers.read_inline import has_names, joined_by, read_brackets, read_joined
from support.readers.records import (
    LONGEST_SENTENCE,
    TOO_LONG,
    Notes,
    RawText,
    Reading,
    check_length,
    in_sentences,
)
from support.readers.tables import Json, Table, find_table, no_column, read_table
from support.readers.tags import Record

DETECTING = ("documents", "lines")  # the values of Reading.use that need no labels
TABLES = ("table", "unquoted-table")
TAGGED = {"columns": read_columns, "joined": read_joined, "ontonotes": read_ontonotes}
READERS = {"json": read_json.read_json, "brackets": read_brackets, **TAGGED}
HEAD = 1000  # lines examined to recognise a labelled file's format
TABLE_HEAD = 50  # lines examined to recognise a table
PREVIEW = 20 * LONGEST_SENTENCE  # lines read before checking for sentence breaks
# The first line of a format that we do not read: WebAnno, brat, XML and the like.
FOREIGN = re.compile(
    r"#FORMAT=Web|T\d+\t\S+ \d+ \d+[\t;]|\s*<(\?xml|!DOCTYPE|DOC\b)|.*<(ENAMEX|START:)"
)
# The start of a Python or JSON list, such as ['Ada', 'wrote'] in a cell of a CSV file.
LIST = re.compile(r"""\[\s?(['"]+[^'"]+['"]+,? ?['"]|\{\s?['"]+\w+['"]+:|[\[(]\d+,)""")
ENCODED = re.compile(r"(?i)content-transfer-encoding:\s*(quoted-printable|base64)")
# This is matched against the file's name and its first line, joined by a newline.
XML = re.compile(r"(?i)\.xml(\.(gz|bz2|xz|zip))?\n\s*<|\n\s*<\?xml")
PIECE = re.compile(r"\[(CLS|SEP)]$|(##|▁|Ġ)\w")  # a transformer's word piece or marker
WORD_TIME = re.compile(r"<(\d\d+:)?\d\d:\d\d[.,]\d{3}>")
NO_LABELS = (
    "found no labels: no column of tags such as O and B-PER, no JSON and no "
    "[bracketed names]. If it has some, pass --read-as, or --columns TOKEN,TAG"
)


class Labelled(NamedTuple):
    sentences: list[Sentence]
    raw: list[RawText]  # the original texts, if we had to tokenise them


def tagged_form(head: Lines, reading: Reading) -> Reading | None:
    """Recognise a format in which each token has a tag. Returns None if none fits."""
    name = reading.read_as
    first = head[0][0]
    lines = [line[:10_000].rstrip("\r\n") for _, line in head]
    if name == "ontonotes" or (not name and is_ontonotes(lines, reading.columns)):
        return reading._replace(form="ontonotes")
    if name in ("joined", None) and (mark := joined_by(lines, forced=bool(name))):
        return reading._replace(form="joined", separator=mark)
    if not name and FOREIGN.match(lines[0][:1000]):
        raise BadLine(first, "WebAnno, brat and XML are not read; see --read-as")
    separator = find_separator(
        lines, bool(name or reading.columns or reading.tag_names)
    )
    if separator or name:
        return reading._replace(form="columns", separator=separator or " ")
    if 2 * sum(bool(re.match(r"\d+(\t[^\t]+){9}$", x)) for x in lines) > len(lines):
        raise BadLine(first, "this is CoNLL-U with no column of entity tags; add one")
    return None


def text_form(head: Lines, table: Table | None, reading: Reading) -> str:
    """Return "brackets" if the lines or the table's texts mark [names], or "text"."""
    name = reading.read_as
    lines = [line[:10_000] for _, line in head]
    if name in ("text", "brackets") or reading.use in DETECTING:
        return "brackets" if name == "brackets" else "text"
    lists = 4 * sum(bool(LIST.search(line)) for line in lines) > len(lines)
    if lists and not name and not (table and reading.use == "target"):
        cause = "found Python or JSON lists inside lines"
        raise BadLine(head[0][0], f"{cause}; export the data as JSON, or see --read-as")
    texts = column(table.sample, table.text) if table and table.sample else lines
    # Ordinary prose has a few brackets too. Target text is usually unlabelled, so more
    # of its lines must have brackets before we take them for labels.
    least = 0.3 if reading.use == "target" else 0.1
    return "brackets" if sum(map(has_names, texts)) >= least * len(texts) else "text"


def settle_quotes(table: Table, path: Path, reading: Reading) -> Table:
    """Decide whether the table's quotes enclose cells or are ordinary characters.

    Tab-separated files do either, so we try parsing the whole file with quoting on.
    """
    if table.separator == "\t" and reading.read_as not in TABLES and path.is_file():
        try:
            deque(read_table(read_lines(path, reading.encoding), table, True), maxlen=0)
        except BadLine as error:
            return table._replace(quoted=not isinstance(error.__cause__, csv.Error))
    return table._replace(quoted=reading.read_as != "unquoted-table")


def decide(filled: Stream, path: Path, reading: Reading) -> Reading:
    """Work out the format from the non-blank lines `filled`, and add it to `reading`.

    This reads as few lines as it can. At the other end of a pipe, a program may be
    waiting for our answer before it sends its next line.
    """
    name = reading.read_as
    labelled = reading.use not in DETECTING
    suffixes = {suffix.lower() for suffix in Path(own_name(path)).suffixes}
    head = []
    start = ""
    while read_json.UNDECIDED.fullmatch(start) and (item := next(filled, None)):
        head.append(item)
        start += item[1].strip()[:10_000]
    seems_json = ".jsonl" in suffixes or read_json.JSON.match(start)
    if name == "json" or (seems_json and not name):
        by_line = any(read_json.is_record(line) for _, line in head[:1])
        return reading._replace(form="json", separator="\n" if by_line else "")
    # A flag applies to all of a command's files. So --text-column alone does not make
    # a labelled file a table: the flag may be meant for another file, such as a target.
    meant = name or reading.use not in ("labels", "nested", "predictions")
    asked = name in TABLES or bool(reading.text_column and meant)
    if not head or (reading.use == "lines" and not asked):
        return reading
    head += islice(filled, HEAD if labelled else TABLE_HEAD)
    for number, line in head[1:TITLE_LINES]:
        if not name and read_json.RECORD.match(line[:100_000]):
            cause = f"not JSON, though line {number} is"
            raise BadLine(head[0][0], f"{cause}; fix this line, or see --read-as")
    sure = asked or (not name and bool(suffixes & {".csv", ".tsv"}))
    table = None
    if sure or (labelled and not name):
        own = "\t" if ".tsv" in suffixes else "," * (".csv" in suffixes)
        table = find_table(head[:TABLE_HEAD], reading.text_column, sure, own)
    needs_labels = labelled and reading.use != "target" and not name
    lines = [line[:10_000].rstrip("\r\n") for _, line in head]
    if needs_labels:
        refuse_tags_in_one_cell(head[0][0], lines[:TABLE_HEAD])
    tags = name in TAGGED or not (name or (table and table.holds_texts()))
    if labelled and tags and (tagged := tagged_form(head, reading)):
        return tagged
    form = text_form(head, table, reading)
    if needs_labels and form == "text":
        refuse_empty_tags(head[0][0], lines)
    if sure and not table:
        raise no_column(head[:TITLE_LINES], reading.text_column)
    if table and (chosen := table.names[table.text]).lower() != "text":
        note(path, f"the text is in the column {chosen!r}", 0)
    table = table and settle_quotes(table, path, reading)
    return reading._replace(form=form, table=table)


def unless_garbled(lines: Stream, name: str, marked_up: bool) -> Stream:
    """Pass the lines on, but refuse files whose words would be misread as plain text.

    These are RTF, XML, encoded mail, and captions with a time for each word.
    """
    mail = re.search(r"(?i)\.(eml|mbox|mht)", name)
    captions = bool(re.search(r"(?i)\.(vtt|srt)", name))
    for number, line in lines:
        if number == 1 and line.startswith("{\\rtf"):
            raise BadLine(1, "this is rich text (RTF); save it as plain text")
        if number == 1 and not marked_up and XML.search(f"{name}\n{line[:100]}"):
            advice = f"save its text, or give {DETECT} --markup html to skip its tags"
            raise BadLine(1, f"XML is not read; {advice}")
        captions = captions or (number == 1 and line.startswith("WEBVTT"))
        if captions and WORD_TIME.search(line):
            advice = "export them as plain text, or with a time only for each caption"
            raise BadLine(number, f"these captions have a time for each word; {advice}")
        if mail and ENCODED.match(line):
            advice = (
                'decode it with Python\'s email module: "Mail" in docs/pipelines.md'
            )
            raise BadLine(number, f"a part of this mail is encoded; {advice}")
        yield number, line


def find_form(lines: Stream, path: Path, reading: Reading) -> tuple[Stream, Reading]:
    """Choose the file's format. Every input file's format is chosen here.

    Returns all the lines, from the first, and `reading` with the format filled in.
    """
    forms = ["text", *TABLES, *(["json"] if reading.use in DETECTING else READERS)]
    if reading.read_as not in (None, *forms):
        raise UserError(f"--read-as takes one of these here: {', '.join(forms)}")
    if reading.columns and (min(reading.columns) < 1 or len(set(reading.columns)) < 2):
        raise UserError("--columns takes two different columns, counted from 1")
    if reading.strict and not reading.read_as:
        lines = unless_garbled(lines, own_name(path), reading.marked_up)
    lines, ahead = tee(lines)
    return lines, decide((item for item in ahead if item[1].strip()), path, reading)


def refuse_pieces(found: list[Record]) -> None:
    """Refuse tokens that are word pieces (##ing), since detection reads whole words."""
    rows = (next(filter(PIECE.match, tokens), None) for tokens, _ in found[:HEAD])
    pieces = list(filter(None, rows))
    if len(pieces) >= max(2, len(found[:HEAD]) / 5):
        cause = f"the tokens are a transformer's word pieces, such as {pieces[0]!r}"
        raise BadLine(1, f"{cause}; give whole words, without markers such as [CLS]")


def read_records(stream: Stream, path: Path, reading: Reading) -> Labelled:
    """Parse the lines with the reader for `reading.form`, and log any repairs."""
    if reading.form == "text":
        empty = not any(line.strip() for _, line in stream)
        raise BadLine(1, "the file is empty" if empty else NO_LABELS)
    if reading.table:
        rows = read_table(stream, reading.table, not reading.read_as)
        stream = ((number, row["text"]) for number, row in rows)
    stream = ((number, line.rstrip("\n")) for number, line in stream)
    lines = list(islice(stream, PREVIEW))
    reader = READERS[reading.form]
    if len(lines) == PREVIEW and all(line.strip() for _, line in lines[HEAD:]):
        # A huge file without blank lines may lack sentence breaks. Find that out from
        # its start, rather than read gigabytes only to refuse them.
        try:
            reader(lines, reading, Notes())
        except BadLine as error:
            if TOO_LONG in error.args:  # other errors may come from stopping mid-file
                raise
    notes = Notes()
    found = reader([*lines, *stream], reading, notes)
    if reading.strict and reading.flat and not notes.raw:
        refuse_pieces(found)
    if reading.split_long and reading.flat and not notes.raw:
        whole = len(found)
        found = [part for record in found for part in in_sentences(*record)]
        if len(found) > whole:
            notes["sentence ends found inside long records"] = len(found) - whole
    for what, count in notes.items():
        note(path, what, count)
    return Labelled([Sentence(*record) for record in found], notes.raw)


def refuse_dense(text: list[Sentence]) -> None:
    """Refuse a file in which nearly every token is inside a mention.

    Its tags probably mark parts of speech or phrases, and not names.
    """
    tokens = sum(len(sentence.tokens) for sentence in text)
    inside = sum(last - first + 1 for s in text for first, last in s.spans)
    # A small file may be 90% mentions by chance, so that test needs over 200 tokens.
    # A list of names is all mentions, so a file of very short sentences is accepted.
    dense = inside == tokens or inside > 0.9 * tokens > 200
    if dense and tokens > 4 * len(text) + 5:
        raise BadLine(
            1,
            f"{inside:,} of {tokens:,} tokens lie inside mentions; do the tags mark "
            "word classes or phrases? If they do mark names, pass --read-as",
        )


def read_labelled(path: Path, reading: Reading) -> Labelled:
    path = path.expanduser()
    with naming(path):
        lines, reading = find_form(read_lines(path, reading.encoding), path, reading)
        found = read_records(lines, path, reading)
        if not found.sentences:
            raise BadLine(1, "the file is empty; it holds no sentences")
        if reading.flat and not reading.read_as:
            refuse_dense(found.sentences)
    return found


def read_texts(lines: Stream, reading: Reading) -> Iterator[tuple[int, Json]]:
    """Each JSON record, table row or line as a dict, with its first line's number."""
    if reading.table:
        return read_table(lines, reading.table, not reading.read_as)
    if reading.form == "json":
        return read_json.records(list(lines), reading.text_column)
    return ((number, {"text": line.rstrip("\r\n")}) for number, line in lines)


def read_tokens(path: Path, reading: Reading) -> list[list[str]]:
    """Read a file as lists of tokens, ignoring any labels.

    A labelled file keeps its own tokens. In any other file, each JSON record, table row
    or line is tokenised.
    """
    with naming(path):
        lines, reading = find_form(read_lines(path, reading.encoding), path, reading)
        if reading.form not in ("text", "json"):
            try:
                return [s.tokens for s in read_records(lines, path, reading).sentences]
            except BadLine:  # if the brackets are not labels, read the file as prose
                if reading.form != "brackets" or reading.read_as == "brackets":
                    raise
                lines = read_lines(path, reading.encoding)
        if reading.form != "json":
            note(path, "no labels, so it is read as plain text", 0)
        result: list[list[str]] = []
        for number, record in read_texts(lines, reading):
            for row in filter(None, read_json.split_text(number, record)):
                check_length(number, row, [])
                parts = in_sentences(row, []) if reading.split_long else [(row, [])]
                result += [tokens for tokens, _ in parts]
    return result
