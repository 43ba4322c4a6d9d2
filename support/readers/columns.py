"""Finds the separator, token column and tag column of a file with one token a line."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise, permutations

from data import parse_tag, tags_to_spans
from support.readers.lines import BadLine
from support.readers.tags import ROLE_LAST

Row = list[str]
TITLE_LINES = 8  # the first lines searched for a header, which may follow a title
# The types in CoNLL's column of phrase tags (B-NP), which look like entity tags.
CHUNKS = {"NP", "VP", "PP", "ADVP", "ADJP", "SBAR", "PRT", "CONJP", "INTJ", "LST"}
PARTS_OF_SPEECH = re.compile(
    r"NNP?S?|VB[DGNPZ]?|DT|IN|JJ|NOUN|PROPN|VERB|ADP|DET|PUNCT"
)
TOKEN_NAME = re.compile(r"(words?|tokens?|form|text|wort|mot|palabra)", re.I)
TAG_NAME = re.compile(
    r"\w*(tag|label|entit|etik|[eé]tiq)\w*|ne|ner|bio|iob2?|class|type", re.I
)
BARE_TAG = re.compile(r"[A-Z_]{3,}")  # a type without a role, such as PER
ALL_QUOTED = re.compile(r'"([^"]|"")*"([\t |]"([^"]|"")*")*')
# A token's or a sentence's number, such as 7, 3-4 or "Sentence: 7", or an empty cell.
NUMBER = re.compile(r"(?i:sent\w*:? ?|s)?\d+([-.]\d+)?(E\+\d+)?|")


def split(line: str, separator: str) -> Row:
    """A line's fields, or none if it is blank. No-break spaces do not separate."""
    if '"' in line and (separator in ",;" or ALL_QUOTED.fullmatch(line)):
        csv.field_size_limit(max(csv.field_size_limit(), len(line)))
        row = [f.strip(" ") for f in next(csv.reader([line], delimiter=separator))]
    elif separator == " ":
        row = [field for field in line.replace("\t", " ").split(" ") if field]
    else:
        row = [field.strip(" ") for field in line.split(separator)]
    while row and not row[-1].strip("\t"):
        row.pop()
    return row


@lru_cache(maxsize=4096)
def is_tag(field: str) -> bool:
    """Whether the field is surely a tag: O, or a tag with a role, such as B-PER.

    A bare type such as PER does not count, because it could also be a word.
    """
    return bool(parse_tag(field)[0] or ROLE_LAST.fullmatch(field))


def column(rows: Sequence[Row], index: int) -> list[str]:
    return [row[index] if index < len(row) else "" for row in rows]


def tag_share(values: Sequence[str]) -> float:
    """The fraction of values that look like tags, or 0 if this is no tag column."""
    counts = Counter(value.strip('"') for value in values)
    sure: float = sum(count for value, count in counts.items() if is_tag(value))
    if any(is_tag(value) and value[1:] for value in counts):
        # These are probably meant as O. Count them, so that the column is chosen and
        # the check of its tags can report the faulty line.
        sure += counts["0"] + counts["_"] + counts["-"]
    elif 5 * (counts["O"] + counts["o"]) >= len(values):  # the IO scheme: O, PER, LOC
        bare = [(v, n) for v, n in counts.items() if not is_tag(v)]
        sure += 0.9 * sum(n for v, n in bare if v[:1].isalpha())
    elif not counts.keys() & {"O", "o", "B", "S", "U"}:  # "I" alone is a word
        return 0
    return sure / len(values) if 2 * sure >= len(values) else 0


def holds_tags(names: Row, rows: Sequence[Row], besides: int) -> bool:
    """Whether a column other than `besides` has tags, or a header such as "token"."""
    others = [(name, column(rows, i)) for i, name in enumerate(names) if i != besides]
    return any(TOKEN_NAME.fullmatch(name) or tag_share(cells) for name, cells in others)


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row) for row in rows)
    return max(widths, key=lambda width: (widths[width], width > 1), default=0)


def without_comments(rows: Sequence[Row]) -> list[Row]:
    rows = [row for row in rows if row and row[0] != "-DOCSTART-"]
    return [row for row in rows if not row[0].startswith("#")] or list(rows)


def find_separator(head: Sequence[str], forced: bool) -> str | None:
    """The separator that best splits off a column of tags, or None if none does.

    With `forced`, the user has said that the file has columns. It is then enough that
    most lines have the same number of fields, even if none looks like a tag.
    """
    shares = {}
    for separator in "\t,;| ":
        rows = without_comments([split(line, separator) for line in head])
        if 1 < (width := usual_width(rows)) < 200:
            best = max(tag_share(column(rows, i)) for i in range(width))
            regular = sum(len(row) == width for row in rows) / len(rows)
            numbered = sum(row[-1].isdecimal() for row in rows) / len(rows)
            if not best and regular > 0.7 and (forced or numbered > 0.7):
                best = 0.1
            shares[separator] = best
    best = max(shares.values(), default=0)
    # Take the first separator that is nearly the best. Tabs then win over spaces even
    # if a few lines have a space in place of a tab.
    return next((s for s in shares if best and shares[s] >= 0.8 * best), None)


def refuse_tags_in_one_cell(number: int, head: Sequence[str]) -> None:
    """Refuse a table with a sentence in one cell and all of its tags in another."""
    tables = [[split(line, separator) for line in head] for separator in "\t,;"]
    tables.append([line.split(",", 1) for line in head])  # The cell may lack quotes.
    for rows in tables:
        texts = (" ".join(column(rows, i)) for i in range(usual_width(rows)))
        columns = [re.findall("[^ ,;]+", text) for text in texts]
        long = [items for items in columns if len(items) > 2 * len(rows)]
        for words, tags in permutations(long, 2):
            tagged = tag_share(tags) > 0.8 or 2 * tags.count("0") > len(tags)
            if tagged and len(words) / 2 < len(tags) < 2 * len(words):
                raise BadLine(
                    number,
                    "each row has a whole sentence's tags in one cell; give each token "
                    'its own row, or save JSON with lists of "tokens" and "ner_tags"',
                )


def refuse_empty_tags(number: int, head: Sequence[str]) -> None:
    """Refuse a file with one token a row that has empty cells in place of O tags."""
    if 2 * sum(len(line.split()) > 3 for line in head) > len(head):
        return  # The rows hold sentences.
    for separator in "\t,;| ":
        rows = [split(line, separator) for line in head]
        for i in range(1, min(max(map(len, rows)), 20)):
            filled = list(filter(None, column(rows, i)))
            tags = [cell for cell in filled if is_tag(cell) or BARE_TAG.fullmatch(cell)]
            if tags and len(filled) <= 2 * len(tags) and len(filled) < len(rows):
                cause = f"column {i + 1} has empty cells among its tags"
                raise BadLine(number, f"{cause}; write O for a token in no mention")


def is_header(row: Row, below: Sequence[Row]) -> bool:
    """Whether the row names the columns, as `Word Tag` does.

    `Ada ENTITY` could also be a token and its tag, so the rows `below` help to decide.
    """
    names = [field.strip('"') for field in row]
    tokens = any(map(TOKEN_NAME.fullmatch, names))
    named = [i for i, n in enumerate(names) if TAG_NAME.fullmatch(n) and (i or tokens)]
    if not named or len(row) < 2 or any(map(is_tag, names)):
        return False
    name = names[named[-1]]
    tags = column([r for r in below if r != row], named[-1])
    if any(parse_tag(tag)[0] in ("B", "I", "S") for tag in tags):
        return True
    return name not in tags and (tokens or name.isupper() <= names[0].isupper())


def tag_column(number: int, rows: Sequence[Row], header: Row) -> int:
    """The index of the column of entity tags. An unclear choice is an error."""
    width = usual_width(rows)
    columns = {i: column(rows, i) for i in range(width)}
    found = [i for i in columns if tag_share(columns[i])]
    if len(found) == width:  # all look like tags, but one must hold the tokens
        found = found[1:]
    if not found:
        return width - 1  # perhaps integer tags; standard_tags checks them later

    types = {i: {parse_tag(tag)[1] for tag in set(columns[i])} - {""} for i in found}
    chunks = [i for i in found if 2 * len(types[i] & CHUNKS) > len(types[i])]
    found = [i for i in found if i not in chunks]
    spans = {i: set(tags_to_spans(columns[i])) for i in found}
    found = [i for i in found if spans[i]] or found[-1:]
    for other in found[1:]:
        # Keep the first tag column if each other one repeats its mentions or, as in
        # the GermEval corpus, mostly holds mentions nested inside them.
        covered = {k for a, b in spans[found[0]] for k in range(a, b + 1)}
        inner = [s for s in spans[other] - spans[found[0]] if covered.issuperset(s)]
        if spans[other] != spans[found[0]] and 2 * len(inner) <= len(spans[other]):
            break
    else:
        if found:
            return found[0]
    named = [i for i in found if re.match(r"(?i)ner|entit", "".join(header[i : i + 1]))]
    if len(named) == 1:
        return named[0]
    cause = "the only tags are phrase chunks, not mentions"
    if found:
        counts = ", ".join(f"{len(spans[i]):,} in column {i + 1}" for i in found)
        cause = f"several columns hold mentions ({counts})"
    fullest = max(found, key=lambda i: len(spans[i])) if found else chunks[-1]
    example = f"--columns {token_column(rows, fullest, header) + 1},{fullest + 1}"
    raise BadLine(number, f"{cause}; give the token and tag columns, as in {example}")


def repeats(values: Sequence[str]) -> bool:
    """Whether most values are empty or equal the one above, as sentence ids do."""
    return 2 * sum(b in (a, "") for a, b in pairwise(values)) > max(len(values), 5)


def mostly(pattern: re.Pattern[str], values: Sequence[str], share: float) -> bool:
    return sum(bool(pattern.fullmatch(value)) for value in values) > share * len(values)


def token_column(rows: Sequence[Row], tag: int, header: Row) -> int:
    """The index of the column of tokens.

    A header such as "word" decides. Otherwise we take the first column that does not
    hold numbers, ids, tags or parts of speech.
    """
    others = [i for i in range(usual_width(rows)) if i != tag] or [int(tag == 0)]
    named = [i for i in others if TOKEN_NAME.fullmatch("".join(header[i : i + 1]))]
    named.sort(key=lambda i: header[i].lower() == "text")
    for i in named or others[:-1]:
        values = column(rows, i)
        numbers = mostly(NUMBER, values, 0.8)
        classes = mostly(PARTS_OF_SPEECH, values, 0.2)
        if named or not (numbers or classes or repeats(values)):
            return i
    values = column(rows, others[-1])
    other = tag_share(values) or PARTS_OF_SPEECH.fullmatch(values[0])
    return others[0] if other or set(values) == {"_"} else others[-1]
