"""Checks a file's tags, and rewrites them in the form that data.tags_to_spans reads.

In a tag such as B-PER, B is called the role and PER the type.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from data import Span, parse_tag
from support.readers.lines import BadLine

Record = tuple[list[str], list[Span]]  # a sentence's tokens and mentions

ROLE_LAST = re.compile(r"(.+)[-_]([BIMELSU])")  # PER-B
SEVERAL_TAGS = re.compile(r"[|;,+ ]\s*(O\b|[BIES]-)")


def spans_to_tags(length: int, spans: Sequence[Span]) -> list[str]:
    """IOB2 tags for the spans, with the type ENT so that other tools accept them."""
    tags = ["O"] * length
    for first, last in spans:
        tags[first : last + 1] = ["B-ENT"] + ["I-ENT"] * (last - first)
    return tags


def fault_of(tag: str, bare: bool, names: Sequence[str] | None) -> str | None:
    """Say what is wrong with a tag other than O, or return None if nothing is.

    `bare` means that most of the file's tags are types without a role, such as PER.
    """
    role = parse_tag(tag)[0]
    if not tag:
        return "the token has no tag"
    if tag.isdecimal() and names:
        return f"the tag {tag} has no name: --tag-names gives only {len(names)}"
    if tag == "0":
        return "the tag is the digit 0; write the letter O for 'no mention'"
    if SEVERAL_TAGS.search(tag):
        return f"{tag[:40]!r} is several tags; give each token its own line"
    if not tag[0].isalpha() or (role in ("B", "I") if bare else not role):
        return f"the tag {tag[:40]!r} does not fit the other tags' scheme"
    return None


def standard_tags(
    lines: Mapping[str, list[int]], names: Sequence[str] | None
) -> dict[str, str]:
    """Map each of a file's tags to its standard form, as PER-B to B-PER.

    `lines` gives each tag's line numbers, in order, and `names` says what integer tags
    stand for. A tag that does not fit the scheme of the others is an error.
    """
    spelled = {tag: tag for tag in lines}
    if names:
        known = {str(i): name for i, name in enumerate(names)}
        spelled = {tag: known.get(tag, tag) for tag in lines}
    elif lines and all(tag.isdecimal() for tag in lines):
        first = min(numbers[0] for numbers in lines.values())
        advice = "give their names in order, as in --tag-names O,B-PER,I-PER"
        raise BadLine(first, f"the tags are integers; {advice}")
    inside = [tag for tag in lines if parse_tag(spelled[tag])[0] != "O"]
    written = [spelled[tag] for tag in inside]
    if all(ROLE_LAST.fullmatch(tag) and not parse_tag(tag)[0] for tag in written):
        spelled |= {tag: ROLE_LAST.sub(r"\2-\1", spelled[tag]) for tag in inside}
    with_role: Counter[bool] = Counter()
    for tag in filter(lambda tag: spelled[tag][:1].isalpha(), inside):
        with_role[bool(parse_tag(spelled[tag])[0])] += len(lines[tag])
    bare = with_role[False] > with_role[True]  # the IO scheme: PER, person-other
    if bare and len(inside) == len(lines):
        usual = max(lines, key=lambda tag: len(lines[tag]))
        cause = "no token has the tag O. Are these word classes?"
        advice = f"If {usual!r} means 'no mention', write O in its place"
        raise BadLine(lines[usual][0], f"{cause} {advice}")
    for tag in sorted(inside, key=lambda tag: lines[tag][0]):
        if fault := fault_of(spelled[tag], bare, names):
            raise BadLine(lines[tag][0], fault)
        if bare:
            spelled[tag] = "I-" + spelled[tag]
    return spelled
