"""Decides a file's form, unless the user names it, and hands it to that reader."""

import csv
import re
from collections import Counter, deque
from collections.abc import Sequence
from itertools import islice, tee
from pathlib import Path

from support.readers.json_values import JSON, RECORD, UNDECIDED, is_record
from support.readers.layout import TITLE_LINES, column, find_separator
from support.readers.lines import BadLine, Lines, Stream, naming, note, read_lines
from support.readers.read_columns import read_columns
from support.readers.read_inline import has_names, joined_by, read_brackets, read_joined
from support.readers.read_json import read_json
from support.readers.read_ontonotes import is_ontonotes, read_ontonotes
from support.readers.records import LONGEST_SENTENCE, TOO_LONG, Layout, Notes
from support.readers.tables import NO_COLUMN, Table, find_table, read_table
from support.readers.tags import Record

DETECTING = ("documents", "lines")  # the uses that want no labels
TABLES = ("table", "unquoted-table")
TAGGED = {"columns": read_columns, "joined": read_joined, "ontonotes": read_ontonotes}
READERS = {"json": read_json, "brackets": read_brackets, **TAGGED}
HEAD, TABLE_HEAD = 1000, 50  # lines that decide the form
PREVIEW = 20 * LONGEST_SENTENCE  # lines after which missing breaks are refused
FOREIGN = re.compile(
    r"#FORMAT=Web|T\d+\t\S+ \d+ \d+[\t;]|\s*<(\?xml|!DOCTYPE|DOC\b)|.*<(ENAMEX|START:)"
)
LIST = re.compile(r"""\[\s?(['"]+[^'"]+['"]+,? ?['"]|\{\s?['"]+\w+['"]+:|[\[(]\d+,)""")
NO_LABELS = (
    "found no labels: no column of tags such as O and B-PER, no JSON and no "
    "[bracketed names]. If it has some, pass --read-as, or --columns TOKEN,TAG"
)


def tagged_form(head: Lines, layout: Layout) -> Layout | None:
    """The forms that give each token a tag."""
    name, first = layout.read_as, head[0][0]
    lines = [line[:10_000].rstrip("\r\n") for _, line in head]
    if name == "ontonotes" or (not name and is_ontonotes(lines, layout.columns)):
        return layout._replace(form="ontonotes")
    if name in ("joined", None) and (mark := joined_by(lines, forced=bool(name))):
        return layout._replace(form="joined", separator=mark)
    if not name and FOREIGN.match(lines[0][:1000]):
        raise BadLine(first, "WebAnno, brat and XML are not read; see --read-as")
    separator = find_separator(lines, bool(name or layout.columns or layout.tag_names))
    if separator or name:
        return layout._replace(form="columns", separator=separator or " ")
    if 2 * sum(bool(re.match(r"\d+(\t[^\t]+){9}$", x)) for x in lines) > len(lines):
        raise BadLine(first, "this is CoNLL-U with no column of entity tags; add one")
    return None


def text_form(head: Lines, table: Table | None, layout: Layout) -> str:
    """Are the lines, or a table's texts, plain or labelled with brackets?"""
    name, lines = layout.read_as, [line[:10_000] for _, line in head]
    if name in ("text", "brackets") or layout.use in DETECTING:
        return "brackets" if name == "brackets" else "text"
    lists = 4 * sum(bool(LIST.search(line)) for line in lines) > len(lines)
    if lists and not name and not (table and layout.use == "target"):
        raise BadLine(head[0][0], "lists inside lines: export JSON, or see --read-as")
    texts = column(table.sample, table.text) if table and table.sample else lines
    # Prose has the odd bracket too, and a target is more likely to be prose.
    least = 0.3 if layout.use == "target" else 0.1
    return "brackets" if sum(map(has_names, texts)) >= least * len(texts) else "text"


def settle_quotes(table: Table, path: Path, layout: Layout) -> Table:
    """Between tabs a quote is often just a quote. Only the whole file can show it."""
    if table.separator == "\t" and layout.read_as not in TABLES and path.is_file():
        try:
            deque(read_table(read_lines(path, layout.encoding), table, True), maxlen=0)
        except BadLine as error:
            return table._replace(quoted=not isinstance(error.__cause__, csv.Error))
    return table._replace(quoted=layout.read_as != "unquoted-table")


def decide(filled: Stream, path: Path, layout: Layout) -> Layout:
    """It reads no further than it must, since a pipe may be waiting for an answer."""
    name, labelled = layout.read_as, layout.use not in DETECTING
    head, start, suffixes = [], "", {suffix.lower() for suffix in path.suffixes}
    while UNDECIDED.fullmatch(start) and (item := next(filled, None)):
        head.append(item)
        start += item[1].strip()[:10_000]
    if name == "json" or not name and (".jsonl" in suffixes or JSON.match(start)):
        by_line = any(is_record(line) for _, line in head[:1])
        return layout._replace(form="json", separator="\n" if by_line else "")
    # Beside a labelled file, --text-column may be meant for another, such as a target.
    meant = name or layout.use not in ("labels", "predictions")
    asked = name in TABLES or bool(layout.text_column and meant)
    if not head or (layout.use == "lines" and not asked):
        return layout
    head += islice(filled, HEAD if labelled else TABLE_HEAD)
    for number, line in head[1:TITLE_LINES]:
        if not name and RECORD.match(line[:100_000]):
            cause = f"not JSON, though line {number} is; mend it, or see --read-as"
            raise BadLine(head[0][0], cause)
    sure, table = asked or (not name and bool(suffixes & {".csv", ".tsv"})), None
    if sure or (labelled and not name):
        table = find_table(head[:TABLE_HEAD], layout.text_column, sure)
    tags = name in TAGGED or not (name or (table and table.holds_texts()))
    if labelled and tags and (tagged := tagged_form(head, layout)):
        return tagged
    if sure and not table:
        raise BadLine(head[0][0], NO_COLUMN)
    if table and (chosen := table.names[table.text]).lower() != "text":
        note(path, f"the text is in the column {chosen!r}", 0)
    table = table and settle_quotes(table, path, layout)
    return layout._replace(form=text_form(head, table, layout), table=table)


def find_form(lines: Stream, path: Path, layout: Layout) -> tuple[Stream, Layout]:
    """The one place where a form is chosen. The lines come back unread."""
    forms = ["text", *TABLES, *(["json"] if layout.use in DETECTING else READERS)]
    if layout.read_as not in (None, *forms):
        raise ValueError(f"--read-as takes one of these here: {', '.join(forms)}")
    if layout.columns and (min(layout.columns) < 1 or len(set(layout.columns)) < 2):
        raise ValueError("--columns takes two different columns, counted from 1")
    lines, ahead = tee(lines)
    return lines, decide((item for item in ahead if item[1].strip()), path, layout)


def read_records(stream: Stream, path: Path, layout: Layout) -> list[Record]:
    if layout.form == "text":
        empty = not any(line.strip() for _, line in stream)
        raise BadLine(1, "the file is empty" if empty else NO_LABELS)
    if layout.table:
        rows = read_table(stream, layout.table, not layout.read_as)
        stream = ((number, row["text"]) for number, row in rows)
    stream = ((number, line.rstrip("\n")) for number, line in stream)
    lines, read = list(islice(stream, PREVIEW)), READERS[layout.form]
    if len(lines) == PREVIEW and all(line.strip() for _, line in lines[HEAD:]):
        try:  # rather than read gigabytes only to refuse them
            read(lines, layout, Counter())
        except BadLine as error:
            if TOO_LONG in error.args:  # any other fault may be the preview's own
                raise
    notes: Notes = Counter()
    records = read([*lines, *stream], layout, notes)
    for what, count in notes.items():
        note(path, what, count)
    return records


def read_labelled(
    path: Path,
    encoding: str | None,
    columns: tuple[int, int] | None,
    tag_names: Sequence[str] | None,
    predicted: bool = False,
    *,
    read_as: str | None = None,
    text_column: str | None = None,
) -> list[Record]:
    use, path = "predictions" if predicted else "labels", path.expanduser()
    layout = Layout(use, encoding, columns, tag_names, read_as, text_column)
    with naming(path):
        lines, layout = find_form(read_lines(path, encoding), path, layout)
        if not (records := read_records(lines, path, layout)):
            raise BadLine(1, "the file is empty; it holds no sentences")
        tokens = sum(len(tokens) for tokens, _ in records)
        inside = sum(last - first + 1 for _, spans in records for first, last in spans)
        # A few sentences may be dense by chance, and a list of names is all mentions.
        dense = inside == tokens or inside > 0.9 * tokens > 200
        if dense and tokens > 4 * len(records) + 5 and not (predicted or read_as):
            cause = f"{inside:,} of {tokens:,} tokens lie inside mentions: word classes"
            raise BadLine(1, f"{cause} or phrases? If they are names, pass --read-as")
    return records
