"""The edits that leave what a browser would show of HTML, by the WHATWG's rules."""

import re
from collections import Counter
from collections.abc import Iterator
from html import unescape
from html.entities import html5
from itertools import pairwise

Edit = tuple[int, int, str]  # text[start:end] is read as this string

BREAK = "\n\n"  # no sentence goes on after a blank line
BLOCKS = set(  # every other element is inline
    """address article aside blockquote body button caption center dd details dialog dir
    div dl dt fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 head header
    hgroup hr html input legend li listing main menu nav ol optgroup option p plaintext
    pre search section select summary table tbody td text textarea tfoot th thead title
    tr ul xmp""".split()
)
# These hold no tags, up to their own end tag.
UNSEEN = ("script", "style", "noscript", "noframes", "noembed", "iframe")
PLAIN = ("title", "textarea", "xmp", "plaintext")
FOOTNOTE = r"sup\b[^<>]*> (?:\d|</?(?:a|b|i|font|small|span)\b[^<>]*>)* </sup"
# A tag or a comment that has begun to match cannot fail, so the time is linear.
MARK = re.compile(
    rf"""< (?: {FOOTNOTE}
      | (?P<tag>/?[a-z][^\s/>]*)
        (?: [\s/] | [^\s/>][^\s/>=]* (?:\s*=\s*(?:"[^"]*"?|'[^']*'?|[^\s>]*))? )*
      | !-- (?:-?|.*?(?:--!?|\Z)) | !\[CDATA\[ (?P<text>[^<]*?) \]\] | [!?/][^>]*
    ) (?:>|(?P<unclosed>\Z))""",
    re.VERBOSE | re.ASCII | re.DOTALL | re.IGNORECASE,
)
NUMBERED = r"#\d{1,7}|#[xX][\da-fA-F]{1,6}"
BARE = "|".join(sorted((name for name in html5 if ";" not in name), reverse=True))
SPACE_OR_ENTITY = rf"(?a)\s{{2,}}|[^\S ]|&(?:(?:{NUMBERED});?|\w{{2,32}};|{BARE})"


def parts(text: str) -> Iterator[tuple[str, int, int]]:
    """Each tag, as "p" or "/p", and with "" the place of each run of text."""
    at = svg = 0
    while (mark := MARK.search(text, at)) and mark["unclosed"] is None:
        yield "", at, mark.start()
        tag = (mark["tag"] or "").lower()
        at = mark.end()
        drawn = svg and tag in ("title", "desc")
        if not drawn and not (svg and tag == "/title"):
            yield tag, *mark.span("text")
        if mark[0].endswith("/>"):  # as XHTML means it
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
    """What the tags between two runs of text are read as."""
    # A style sheet sets apart the links of a menu, and most elements that touch.
    links = "a" in tags and (menu or "/a" in tags)
    if links or any(tag.lstrip("/") in BLOCKS for tag in tags):
        return BREAK
    if breaks := tags.count("br") + tags.count("/br"):
        return "\n" * breaks
    touch = any(a[0] == "/" != b[0] for a, b in pairwise(tags))
    words = touch and unescape(before)[-1:].islower() and unescape(after)[:1].isupper()
    return " " if words else ""


def html_edits(text: str) -> Iterator[Edit]:
    """Keeps the text between tags, with its white space collapsed outside <pre>."""
    inside: Counter[str] = Counter()
    tags: list[str] = []  # since the last text
    done = 0  # where that text ended
    gap = ""  # what the tags since then are read as
    spaced = True  # whether it ended in white space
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
