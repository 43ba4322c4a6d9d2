"""Finds a column file's separator, and which of its columns hold what."""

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
TITLE_LINES = 8  # that may stand above a header or records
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
    """Sure to be a tag: O, or with a role. A bare type could as well be a word."""
    return bool(parse_tag(field)[0] or ROLE_LAST.fullmatch(field))


def column(rows: Sequence[Row], index: int) -> list[str]:
    return [row[index] if index < len(row) else "" for row in rows]


def tag_share(values: Sequence[str]) -> float:
    """How much of a column looks like tags, or 0 if it cannot be the tag column."""
    counts = Counter(value.strip('"') for value in values)
    sure: float = sum(count for value, count in counts.items() if is_tag(value))
    if any(is_tag(value) and value[1:] for value in counts):
        sure += counts["0"] + counts["_"] + counts["-"]  # to be refused by their line
    elif 5 * (counts["O"] + counts["o"]) >= len(values):  # IO tags
        bare = [(v, n) for v, n in counts.items() if not is_tag(v)]
        sure += 0.9 * sum(n for v, n in bare if v[:1].isalpha())
    elif not counts.keys() & {"O", "o", "B", "S", "U"}:  # "I" alone is a word
        return 0
    return sure / len(values) if 2 * sure >= len(values) else 0


def holds_tags(names: Row, rows: Sequence[Row], besides: int) -> bool:
    others = [(name, column(rows, i)) for i, name in enumerate(names) if i != besides]
    return any(TOKEN_NAME.fullmatch(name) or tag_share(cells) for name, cells in others)


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row) for row in rows)
    return max(widths, key=lambda width: (widths[width], width > 1), default=0)


def without_comments(rows: Sequence[Row]) -> list[Row]:
    rows = [row for row in rows if row and row[0] != "-DOCSTART-"]
    return [row for row in rows if not row[0].startswith("#")] or list(rows)


def find_separator(head: Sequence[str], forced: bool) -> str | None:
    """The one that best sets a column of tags apart. `forced`: any tags will do."""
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
    # A few lines with spaces for a tab do not make a file space-separated.
    return next((s for s in shares if best and shares[s] >= 0.8 * best), None)


def refuse_tags_in_one_cell(number: int, head: Sequence[str]) -> None:
    """Look for a column of many tags a cell, beside one of about as many words."""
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
    """Look for a token in each row, with a tag only where it is inside a mention."""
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
    """Unless it is a token with an IO tag that could name a column: `Ada ENTITY`."""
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
    width = usual_width(rows)
    columns = {i: column(rows, i) for i in range(width)}
    found = [i for i in columns if tag_share(columns[i])]
    if len(found) == width:  # one of them holds the tokens, however they look
        found = found[1:]
    if not found:
        return width - 1  # integers; the check of the tags has the last word

    types = {i: {parse_tag(tag)[1] for tag in set(columns[i])} - {""} for i in found}
    chunks = [i for i in found if 2 * len(types[i] & CHUNKS) > len(types[i])]
    found = [i for i in found if i not in chunks]
    spans = {i: set(tags_to_spans(columns[i])) for i in found}
    found = [i for i in found if spans[i]] or found[-1:]
    for other in found[1:]:
        # GermEval's second column holds the mentions that lie inside the first's.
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
    raise BadLine(number, f"{cause}; name the token's and the tag's, as in {example}")


def repeats(values: Sequence[str]) -> bool:
    """Mostly the same as the line above, or left empty: an id, not a word."""
    return 2 * sum(b in (a, "") for a, b in pairwise(values)) > max(len(values), 5)


def mostly(pattern: re.Pattern[str], values: Sequence[str], share: float) -> bool:
    return sum(bool(pattern.fullmatch(value)) for value in values) > share * len(values)


def token_column(rows: Sequence[Row], tag: int, header: Row) -> int:
    """The one so named, or the first that is not numbers, ids, tags or word classes."""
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
