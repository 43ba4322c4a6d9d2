"""The edits that leave what a browser would show of HTML or Markdown."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser

Edit = tuple[int, int, str]  # text[start:end] is read as this string

BREAK = "\n\n"  # no sentence goes on after a blank line
UNSEEN = ("script", "style", "template")
INLINE = re.compile(  # every other tag is a break
    "a|abbr|acronym|b|bdi|bdo|big|cite|code|data|del|dfn|em|font|i|img|ins|kbd|mark"
    "|nobr|q|s|samp|small|span|strike|strong|sub|sup|time|tt|u|var|wbr"
)
SPACES = re.compile(r"^\s+|\s{2,}|[^\S ]", re.ASCII)
# What matches is left out, but for its named group.
MARKDOWN = r"""(?mx)
  ^[ \t>]* (`{3,9}|~{3,9}) [^`\n]*\n (?P<code>(?s:.*?)) (?:^[ \t>]*\1[`~]*|\Z)
| ^[ >]* \#{1,6}[ \t] (?P<heading>.*[^\#\s]) [ \#]*
| ^(?P<indent>[ \t>]*) (?:
      [-=*_|:][-=*_|: \t]*\r?$                                  # rules, underlines
    | \[[^\[\]^\n]+\]: [ ]*\S+ (?:[ ]+["'(].*)? \r?$            # [label]: target
    | (?:[-+*]|\d{1,2}[.)]|\[\^\w+\]:) [ \t]+ (?:\[[ xX]\])?    # list items, footnotes
  )
| (?:[ ][ ]|\\) (?P<line_end>\r?\n)
| \\ (?P<escaped>[!-/:-@\[-`{-~])
| (?<!`)(`{1,3}) (?P<span>[^`\n]+ (?:\n[^`\n]+)?) \7
| < (?P<address>[\w.+-]+[:@][^\s<>]+) >
| <!--(?s:.*?)(?:-->|\Z) | <(script|style)\b(?s:.*?)(?:</\10>|\Z)
| \[\^\w+\] | <sup>\d+</sup>                                    # footnote marks
| </? (?P<tag>[A-Za-z][\w-]*) (?:\s[^<>]*)? /?>
| !?\[ (?!\d+\]\[) (?P<label>[^\[\]]* (?:\[[^\[\]]*\][^\[\]]*)*) \]
  (?: \([^()]*(?:\([^()]*\)[^()]*)*\) | \[[^\[\]]*\] )
| (?P<plain>https?://[^\s<>*]*[^\W_] | (?<=[^\W_])(?:_+|\*)(?=[^\W_]) | (?<=\s)\*\s)
| [*_]+ | ~~
"""


class Page(HTMLParser):
    """Keeps the text between tags, with its white space collapsed outside <pre>."""

    def __init__(self) -> None:
        super().__init__()
        self.edits: list[Edit] = []
        self.open = dict.fromkeys([*UNSEEN, "pre", "nav", "sup"], 0)
        self.done, self.gap = 0, ""  # where the last text ended, and what came since
        self.spaced, self.link_end = True, -1

    def tag(self, name: str, step: int) -> None:
        if name in self.open:
            self.open[name] = max(self.open[name] + step, 0)
        # Links that touch, or stand in a menu, are set apart by a style sheet.
        menu = name == "a" and (self.open["nav"] or self.link_end == self.done)
        if menu or not INLINE.fullmatch(name):
            self.gap = BREAK
        if name == "a" and step < 0:
            self.link_end = self.done

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.tag(tag, 1)

    def handle_endtag(self, tag: str) -> None:
        self.tag(tag, -1)

    def handle_data(self, data: str) -> None:
        footnote = self.open["sup"] and data.isdigit()
        if footnote or any(self.open[name] for name in UNSEEN):
            return
        at = self.getpos()[1]
        if at > self.done:
            self.edits.append((self.done, at, self.gap))
        for run in () if self.open["pre"] else SPACES.finditer(data):
            space = " " if run.start() or not self.spaced else ""
            self.edits.append((at + run.start(), at + run.end(), space))
        self.done, self.gap = at + len(data), ""
        self.spaced = data.endswith((" ", "\t", "\r"))


def html_edits(text: str) -> Iterator[Edit]:
    page = Page()
    # On one line a column is an offset. Entities are left to the view, and "<![" can
    # raise an error. We never call close(), which is quadratic in unclosed tags.
    page.feed(text.replace("\n", "\r").replace("&", "+").replace("<![", "<!+"))
    yield from page.edits
    unseen = any(page.open[name] for name in UNSEEN)
    if (rest := len(text) if unseen else page.getpos()[1]) > page.done:
        yield page.done, rest, BREAK


def markdown_edits(text: str, start: int = 0, end: int | None = None) -> Iterator[Edit]:
    pattern = re.compile(MARKDOWN)
    for match in pattern.finditer(text, start, len(text) if end is None else end):
        kind = match.lastgroup
        if kind is None:
            yield *match.span(), ""
        elif kind == "tag":
            yield *match.span(), "" if INLINE.fullmatch(match[kind].lower()) else BREAK
        elif kind in ("indent", "line_end"):
            yield *match.span(), BREAK + match[kind]
        elif kind != "plain":
            apart = kind in ("code", "heading") or match[0][0] == "!"
            touching = kind == "label" and text.endswith(")", 0, match.start())
            yield match.start(), match.start(kind), BREAK * (apart or touching)
            if kind in ("heading", "label"):
                yield from markdown_edits(text, *match.span(kind))
            yield match.end(kind), match.end(), BREAK * apart
