"""Reads files with one token a line: CoNLL, TSV, CSV and OntoNotes (CoNLL-2012)."""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise

from support.readers import columns as find
from support.readers.columns import TITLE_LINES, Row, column, is_tag, split, usual_width
from support.readers.lines import BadLine, Lines
from support.readers.offsets import BETWEEN_SPACES
from support.readers.records import (
    NUMERIC,
    Notes,
    Reading,
    Tagged,
    finish,
    flatten,
    from_tags,
    is_skipped,
)
from support.readers.tags import Record

Rows = list[tuple[int, Row]]  # an empty row ends a sentence
SENTENCE_NAME = re.compile(r"(?i)sent(ence)?[ _.-]?(#|id|idx|index|no|nr|num|number)?")
QUOTED = re.compile(r'"([^"]|"")*"')
# OntoNotes marks a mention's first word "(PERSON*", its last "*)", and other words "*".
BRACKETS = re.compile(r"(?=.)((?:\([\w-]+)*)\*?(\)*)")
COLUMNS = (4, 11)  # OntoNotes' columns of words and of mentions, counted from 1


def opens_document(row: Row) -> bool:
    """Whether the row is a -DOCSTART- line.

    Some tools write that line with spaces even in a tab-separated file, so the marker
    may be only the start of a field.
    """
    return any(field.startswith("-DOCSTART-") for field in row[:2])


def split_lines(lines: Lines, separator: str, notes: Notes) -> Rows:
    rows = [(number, split(line, separator)) for number, line in lines]
    quoted = [field for _, row in rows for field in row if '"' in field]
    # Spreadsheets quote fields in tab-separated files too, but there a " is more often
    # a token. So remove quotes only if we see a doubled quote or a quoted tag.
    telling = any('""' in field[1:-1] or is_tag(field[1:-1]) for field in quoted)
    if separator not in ",;" and telling and all(map(QUOTED.fullmatch, quoted)):
        notes["quoted fields unquoted"] += len(quoted)
        for _, row in rows:
            row[:] = [f[1:-1].replace('""', '"') if '"' in f else f for f in row]
    return [(n, [] if opens_document(row) else row) for n, row in rows]


def take_header(rows: Rows, notes: Notes) -> tuple[Row, Rows]:
    """Return the header row, or [] if there is none, and the rows below it."""
    above = 0
    for i, (_, row) in enumerate(rows):
        below = [r for _, r in rows[i:1000]]
        if find.is_header(row, below) and not row[0].startswith("# "):
            notes["header and title rows skipped"] += above + 1
            return row, [(n, [] if r == row else r) for n, r in rows[i + 1 :]]
        above += bool(row)
        if above > TITLE_LINES or any(is_tag(field) for field in row[1:]):
            break
    return [], rows


def token_rows(
    rows: Rows, lines: Lines, separator: str, token: int, tag: int, notes: Notes
) -> Rows:
    """Drop the comment lines, and check that every other line has a token and a tag."""
    body = find.without_comments([row for _, row in rows])
    width = usual_width(body)
    tags = set(column(body, tag)) - {""}
    kept: Rows = []
    for number, row in rows:
        line = lines[number - 1][1]
        if separator == "\t" and len(row) == 1 < width:
            spaced = split(line, " ")
            fits = len(spaced) == width > tag and not (spaced[0] == "#" and width > 2)
            if fits and (is_tag(spaced[tag]) or spaced[tag] in tags):
                notes["lines with spaces in place of tabs"] += 1
                row = spaced
        elif separator == line[:1] == " " and 0 < len(row) == width - 1:
            row = ["", *row] if is_tag(row[-1]) else row  # its token is blank
        fits = len(row) > max(token, tag)
        valid = fits and (is_tag(row[tag]) or row[tag] in tags)
        if row and row[0].startswith("#"):
            hashtag = fits and row[0].strip("#") and re.fullmatch("[A-Z_-]+", row[tag])
            # "#New York" is a token, while "# text" and "#id = 1" are comments.
            worded = re.match(r"#+ |.* ?= ", row[0]) or (" " in row[0] and not valid)
            if len(row) != width or worded or not (valid or hashtag):
                notes["comment lines skipped"] += 1
                continue
        if row and not fits:
            cause = "a field is missing" if row[1:] else f"{row[0][:40]!r} has no tag"
            raise BadLine(number, f"{cause}: other lines have {width} fields")
        if row and len(row) != width:  # only fields after the tag are optional
            if not is_tag(row[tag]) or token > tag or any(map(is_tag, row[width:])):
                cause = f"{len(row)} fields where other lines have {width}"
                raise BadLine(number, f"{cause}; if a token holds a space, use tabs")
            notes["lines with more or fewer fields after the tag"] += 1
        kept.append((number, row))
    return kept


def split_sentences(rows: Rows, token: int, tag: int, header: Row) -> list[Rows]:
    """Group the rows into sentences.

    A column with a header such as `sentence_id` sets the boundaries, even if the file
    has blank lines. Otherwise blank lines do. Failing both, we look to the left of the
    tokens for a sentence id that changes, or a token number that starts again.
    """
    marked: Rows = []
    for number, row in rows:  # the HIPE corpus marks sentence ends in its last column
        ends = len(row) > max(token, tag) + 1 and "EndOfSentence" in row[-1]
        marked.append((number, row))
        if ends:
            marked.append((number, []))
    filled = [item for item in rows if item[1]]
    body = [row for _, row in filled]
    ids = [i for i, name in enumerate(header) if SENTENCE_NAME.fullmatch(name)]
    blocks = [list(b) for keep, b in groupby(marked, lambda row: bool(row[1])) if keep]
    if len(blocks) > 1 and not ids:
        return blocks
    starts = {0}
    for i in set(ids) - {token, tag} or set(range(token)) - {tag}:
        values = column(body, i)
        if i in ids or find.repeats(values):
            current = ""
            for k, value in enumerate(values):
                # Some files give the id only on a sentence's first row. So an id below
                # an empty cell starts a sentence, even if it equals the previous id.
                if value and (value != current or not values[k - 1]):
                    starts.add(k)
                current = value or current
        elif find.mostly(find.NUMBER, values, 0.8):
            starts |= {k for k, value in enumerate(values) if value == values[0]}
    return [filled[a:b] for a, b in pairwise([*sorted(starts), len(filled)]) if a < b]


def read_columns(lines: Lines, reading: Reading, notes: Notes) -> list[Record]:
    separator = reading.separator
    header, rows = take_header(split_lines(lines, separator, notes), notes)
    if separator != " ":  # put back the empty last cells that `split` removed
        for _, row in rows:
            row += [""] * (len(header) - len(row)) * (len(row) > 1)
    if not (body := find.without_comments([row for _, row in rows])):
        return []
    first = next(number for number, row in rows if row)
    width = usual_width(body)
    if columns := reading.columns:
        token, tag = columns[0] - 1, columns[1] - 1
        if max(columns) > width:
            cause = f"--columns names column {max(columns)}"
            raise BadLine(first, f"{cause}, but the file has only {width}")
    else:
        tag = find.tag_column(first, body, header)
        token = find.token_column(body, tag, header)
    if width > 2:
        choice = f"tokens from column {token + 1} and tags from column {tag + 1}"
        notes[f"{choice} of {width}, split at {separator!r}"] = 0
    rows = token_rows(rows, lines, separator, token, tag, notes)
    sentences: list[Tagged] = [
        [(number, row[token], row[tag]) for number, row in block]
        for block in split_sentences(rows, token, tag, header)
    ]
    if len(sentences) > 50 and all(len(sentence) == 1 for sentence in sentences):
        raise BadLine(first, "every token is a sentence; is the file double-spaced?")
    return from_tags(sentences, reading, notes)


def is_ontonotes(head: Sequence[str], columns: tuple[int, int] | None) -> bool:
    column = (columns or COLUMNS)[1] - 1
    rows = [BETWEEN_SPACES.findall(line) for line in head if line[0] != "#"]
    cells = [row[column] for row in rows if len(row) > column]
    return 2 * sum(bool(BRACKETS.fullmatch(cell)) for cell in cells) > len(rows)


def read_ontonotes(lines: Lines, reading: Reading, notes: Notes) -> list[Record]:
    word, column = (i - 1 for i in reading.columns or COLUMNS)
    records = []
    for is_sentence, block in groupby(lines, lambda x: x[1].strip()[:1] not in "#"):
        if not is_sentence:
            continue
        tokens: list[str] = []
        spans = []
        opened = []
        rows = [(number, BETWEEN_SPACES.findall(line)) for number, line in block]
        for number, row in rows:
            match = len(row) > max(word, column) and BRACKETS.fullmatch(row[column])
            if not match:
                raise BadLine(number, f"column {column + 1} is not (TYPE*, *) or *")
            opened += [(len(tokens), kind, number) for kind in match[1].split("(")[1:]]
            for _ in match[2]:
                if not opened:
                    raise BadLine(number, "a mention closes here but was never opened")
                first, kind, _number = opened.pop()
                if kind in NUMERIC:  # the papers' mention counts leave these types out
                    notes["dates, amounts and other numeric mentions dropped"] += 1
                elif not is_skipped(kind, reading, notes):
                    spans.append((first, len(tokens)))
            tokens.append(row[word])
        if opened:
            raise BadLine(opened[0][2], "a mention opens here and never closes")
        if reading.flat:
            spans = flatten(rows[0][0], spans, notes)
        records += finish(rows[0][0], tokens, spans, notes)
    return records
