"""Reads files with one sentence a line and the labels inside the sentence.

The "brackets" format is `[Ada Lovelace] wrote .` and the "joined" format is
`Ada|NNP|B-PER wrote|VBD|O`.
"""

import re
from collections import Counter
from collections.abc import Sequence

from data import parse_tag
from support.readers.lines import BadLine, Lines
from support.readers.offsets import BETWEEN_SPACES, Marked, from_marks
from support.readers.records import Notes, Reading, Tagged, from_tags
from support.readers.tags import Record

BRACKETED = re.compile(r"(?<!\\)\[[^\[\]]{0,200}?[^\W\d][^\[\]]{0,200}\]")
# Brackets that prose often has. They are no evidence that a file is labelled.
REMARK = re.compile(
    r"(?i)\[(deleted|removed|redacted|sic|edit|citation needed|laugh(s|ter|ing)?"
    r"|applause|music|inaudible|crosstalk|link|url|image|photo|video|name|user)\]"
)
# Brackets that are refused as labels. [Link] and [1984] are not, as they may be names.
NEVER_A_NAME = re.compile(
    r"sic|deleted|removed|redacted|\.\.\.|…|\d\d?([,–-] ?\d\d?)*"
    r"|(?i:laugh(s|ter|ing)|applause|inaudible|crosstalk|citation needed)"
)
TYPES = r"(?i:per|person|loc|location|org|organi[sz]ation|misc|gpe|ent|entity)"
TYPE = rf"([A-Z][A-Z_]+|{TYPES})"
# A type that only a space separates from the name. Unless it is one of TYPES it needs
# four capitals, because shorter words such as FC and BBC are often part of the name.
SPACED = rf"([A-Z][A-Z_]{{3,}}|{TYPES})"
# A bracket with a type, such as [PER Nora], [Nora|PER] or [Nora]PER.
TYPED = re.compile(
    rf"^\[[@#]?(?:{TYPE} ?[:|=][ :|=]*|{SPACED} +)\w"
    rf"|(?:[:|/#] ?{TYPE}| {SPACED})\*?\](?!.*\[)|^[^\]]*\][_/:<{{(]?{TYPE}\b"
)
# A type in lower case, as in [song : blue].
SLOT = re.compile(r"^ ?[a-z][\w.-]* ?[:|=](?!//)|[:|=] ?[a-z][a-z_.-]* ?$")
# A |tag with another token after it on the same line.
FOLLOWED = re.compile(r"(?i)\|(O|[BIESLUM](-[^\s|]+)?|[^\s|]+(?= \S+\|O$))[ \t]+\S")
LINK = re.compile(r'\([\w:/.-]+\)|\{"')
PIECE = re.compile(r"\\([\[\]\\])|([\[\]])|([^\[\]\\]+|\\)")


def joined_by(head: Sequence[str], forced: bool) -> str | None:
    """The character, | or /, that joins tokens to their tags, or None if neither does.

    A file with only one `token|tag` a line is left to the reader of columns. `forced`
    means that the user has named this format.
    """
    items = BETWEEN_SPACES.findall(" ".join(head))
    if forced:
        return max("|/", key=lambda mark: sum(mark in item for item in items))
    for mark in "|/" if any(map(FOLLOWED.search, head)) else "/":
        tags = [item.rpartition(mark)[2] for item in items if mark in item]
        if len(tags) > 0.7 * len(items) and any(parse_tag(tag)[0] for tag in tags):
            return mark
    return None


def read_joined(lines: Lines, reading: Reading, notes: Notes) -> list[Record]:
    mark = reading.separator
    rows = [(n, BETWEEN_SPACES.findall(line)) for n, line in lines if line.strip()]
    # A token may hold the mark itself, so the fields are counted from the right.
    marks = Counter(item.count(mark) for _, row in rows for item in row)
    fields = max(marks, key=lambda count: (count > 0, marks[count], -count)) or 1
    sentences: list[Tagged] = []
    for number, row in rows:
        parts = [item.rsplit(mark, fields) for item in row]
        for item, part in zip(row, parts, strict=True):
            if len(part) <= fields:
                raise BadLine(number, f"{item[:40]!r} needs {fields + 1} fields")
        if parts[0][0] != "-DOCSTART-":
            sentences.append([(number, part[0], part[-1]) for part in parts])
    return from_tags(sentences, reading, notes)


def has_names(line: str) -> bool:
    """Whether the line has a bracket that could mark a name.

    Remarks such as [sic] do not count. Nor does a bracket that fills the whole line,
    which is probably a stage direction.
    """
    found = BRACKETED.findall(line[:10_000])
    return any(part != line.strip() and not REMARK.fullmatch(part) for part in found)


def refuse_types(marked: Sequence[Marked]) -> None:
    """Refuse brackets like [PER Nora], whose type would become part of the name."""
    count = sum(len(record.marks) for record in marked)
    typed = []
    for number, text, marks, *_ in marked:
        for a, b, _quoted in marks:
            if match := TYPED.search(f"[{text[a:b].strip()}]{text[b : b + 20]}"):
                typed.append((number, match[0], "".join(match.groups(""))))
            elif SLOT.search(text[a:b]):
                typed.append((number, f"[{text[a:b][:40]}]", "entity"))
    # Real types repeat. Parts of names that only look like types are mostly distinct.
    kinds = {kind for _, _, kind in typed}
    known = any(re.fullmatch(TYPES, kind) for kind in kinds)
    if len(typed) > 0.7 * count and (known or len(typed) >= max(4, 2 * len(kinds))):
        cause = f"the brackets hold types, as in {typed[0][1]!r}; leave only the names"
        raise BadLine(typed[0][0], f"{cause}, or pass --read-as brackets")


def unbracket(number: int, line: str) -> Marked:
    """Remove a line's brackets, and record the offsets of the names inside them."""
    parts = []
    length = 0
    opened = []  # where each bracket that is still open stands in the text
    spans = []
    for match in PIECE.finditer(line):
        if match[2] == "[":
            opened.append(length)
        elif match[2] and not opened:
            raise BadLine(number, r"a ] closes nothing; write \] for a plain bracket")
        elif match[2] and LINK.match(line, match.end(), match.end() + 40):
            raise BadLine(number, "[text](type), as in Rasa or Markdown, is not read")
        elif match[2]:
            spans.append((opened.pop(), length))
        else:
            parts.append(match[1] or match[3])
            length += len(parts[-1])
    if opened:
        raise BadLine(number, r"a [ is never closed; write \[ for a plain bracket")
    text = "".join(parts)
    return Marked(number, text, [(start, end, text[start:end]) for start, end in spans])


def refuse_remarks(marked: Sequence[Marked]) -> None:
    for number, _, marks, *_ in marked:
        for _, _, part in marks:
            if NEVER_A_NAME.fullmatch(str(part)):
                raise BadLine(
                    number,
                    rf"[{part}] looks like a remark; write \[{part}\] for plain "
                    "brackets or, if it is a name, pass --read-as brackets",
                )


def read_brackets(lines: Lines, reading: Reading, notes: Notes) -> list[Record]:
    notes["mentions from [brackets]"] = 0
    marked = [unbracket(n, line) for n, line in lines if line.strip()]
    if reading.read_as != "brackets":
        refuse_types(marked)
        if reading.strict and reading.use == "labels":
            refuse_remarks(marked)
    return from_marks(marked, reading, notes)
