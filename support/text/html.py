"""Finds the edits that reduce HTML to the text that a browser would show.

Tags are parsed by the rules of the HTML standard (WHATWG).
"""

import re
from collections import Counter
from collections.abc import Iterator
from html import unescape
from html.entities import html5
from itertools import pairwise

Edit = tuple[int, int, str]  # (start, end, new): replace text[start:end] with new

BREAK = "\n\n"  # a blank line, which always ends a sentence
BLOCKS = set(  # every other element is inline
    """address article aside blockquote body button caption center dd details dialog dir
    div dl dt fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 head header
    hgroup hr html input legend li listing main menu nav ol optgroup option p plaintext
    pre search section select summary table tbody td text textarea tfoot th thead title
    tr ul xmp""".split()
)
# Inside these elements, nothing counts as a tag until the element's own end tag. The
# content of an UNSEEN element is dropped, and that of a PLAIN one is kept as text.
UNSEEN = ("script", "style", "noscript", "noframes", "noembed", "iframe")
PLAIN = ("title", "textarea", "xmp", "plaintext")
FOOTNOTE = r"sup\b[^<>]*> (?:\d|</?(?:a|b|i|font|small|span)\b[^<>]*>)* </sup"
# A tag, a comment or a footnote number. An unclosed tag or comment matches up to the
# text's end. If it failed, we would rescan from each later "<", in quadratic time.
MARK = re.compile(
    rf"""< (?: {FOOTNOTE}
      | (?P<tag>/?[a-z][^\s/>]*)
        (?: [\s/] | [^\s/>][^\s/>=]* (?:\s*=\s*(?:"[^"]*"?|'[^']*'?|[^\s>]*))? )*
      | !-- (?:-?|.*?(?:--!?|\Z)) | !\[CDATA\[ (?P<text>[^<]*?) \]\] | [!?/][^>]*
    ) (?:>|(?P<unclosed>\Z))""",
    re.VERBOSE | re.ASCII | re.DOTALL | re.IGNORECASE,
)
NUMBERED = r"#\d{1,7}|#[xX][\da-fA-F]{1,6}"
# The entities that may be written without their semicolon, such as &amp.
BARE = "|".join(sorted((name for name in html5 if ";" not in name), reverse=True))
SPACE_OR_ENTITY = rf"(?a)\s{{2,}}|[^\S ]|&(?:(?:{NUMBERED});?|\w{{2,32}};|{BARE})"


def parts(text: str) -> Iterator[tuple[str, int, int]]:
    """Yield (tag, start, end) for each tag and each run of text, in order.

    For a tag, such as "p" or "/p", start and end are -1. For text, the tag is "".
    """
    at = svg = 0
    while (mark := MARK.search(text, at)) and mark["unclosed"] is None:
        yield "", at, mark.start()
        tag = (mark["tag"] or "").lower()
        at = mark.end()
        drawn = svg and tag in ("title", "desc")
        if not drawn and not (svg and tag == "/title"):
            yield tag, *mark.span("text")
        if mark[0].endswith("/>"):  # a self-closing tag has no content, as in XHTML
            continue
        if drawn or tag in UNSEEN or tag in PLAIN:
            closing = re.compile(rf"(?ai)</{tag}[\s/>]" + "|</svg" * bool(drawn))
            close = tag != "plaintext" and closing.search(text, at)
            start, at = at, close.start() if close else len(text)
            if tag in PLAIN and not drawn:
                yield "", start, at
        elif tag in ("svg", "/svg"):
            svg = svg + 1 if tag == "svg" else max(svg - 1, 0)
    yield "", at, len(text)


def gap_of(tags: list[str], menu: bool, before: str, after: str) -> str:
    """What replaces the tags between two runs of text: line breaks, a space or ""."""
    # We do not read style sheets, so we guess what they would separate: the links of a
    # menu, adjacent links, and adjacent elements as in <b>news</b><b>Sport</b>.
    links = "a" in tags and (menu or "/a" in tags)
    if links or any(tag.lstrip("/") in BLOCKS for tag in tags):
        return BREAK
    if breaks := tags.count("br") + tags.count("/br"):
        return "\n" * breaks
    touch = any(a[0] == "/" != b[0] for a, b in pairwise(tags))
    words = touch and unescape(before)[-1:].islower() and unescape(after)[:1].isupper()
    return " " if words else ""


def html_edits(text: str) -> Iterator[Edit]:
    """Yield edits that drop tags, decode entities and collapse spaces outside <pre>."""
    inside: Counter[str] = Counter()
    tags: list[str] = []  # the tags since the last run of text
    done = 0  # where that run ended
    gap = ""  # the string that will replace those tags
    spaced = True  # whether that run ended in white space
    for tag, start, end in parts(text):
        if name := tag.lstrip("/"):
            inside[name] = max(inside[name] + (1 if tag == name else -1), 0)
            tags.append(tag)
        if start == end or inside["template"]:
            continue
        run = text[start:end]
        pre = inside["pre"] or inside["textarea"]
        gap += gap_of(tags, inside["nav"] > 0, text[max(done - 9, 0) : done], run)
        tags = []
        if (gap or spaced) and not pre and not (run := run.lstrip(" \t\n\f\r")):
            continue
        if (start := end - len(run)) > done:
            yield done, start, gap
        for match in re.compile(SPACE_OR_ENTITY).finditer(text, start, end):
            if match[0][0] == "&" or not pre:
                yield *match.span(), unescape(match[0]) if match[0][0] == "&" else " "
        done = end
        gap = ""
        spaced = run[-1] in " \t\n\f\r"
    if done < len(text):
        yield done, len(text), BREAK
