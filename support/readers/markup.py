"""The edits that leave what a browser would show of HTML or Markdown."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser

Edit = tuple[int, int, str]  # text[start:end] is read as this string

BREAK = "\n\n"  # no sentence goes on after a blank line
UNSEEN = ("script", "style", "template")
INLINE = (
    "a abbr acronym b bdi bdo big cite code data del dfn em font i ins kbd mark nobr "
    "q s samp small span strike strong sub time tt u var wbr"
)
# What a tag is read as. Any other is a break.
TAGS = dict.fromkeys(INLINE.split(), "") | {"img": " ", "sup": " "}
SPACES = re.compile(r"[ \t\r\n\f]{2,}|[\t\r\n\f]")
MARKDOWN = (  # The named group, if there is one, is the part that is read.
    r"""(?mx)
      ^[ \t>]* (```|~~~) [^`\n]*\n (?P<code>(?s:.*?)) (?:^[ \t>]*\1[`~]*|\Z)
    | ^[ >]* \#{1,6}[ \t] (?P<heading>.*[^\#\s]) [ \#]*
    | ^(?P<block>) (?:
          [ \t]* [-=*_|:][-=*_|: \t]*\r?$                 # rules and underlines
        | [ ]{0,3} \[[^\[\]^\n]+\]: [ ]*\S+ (?:[ ]+["'(].*)? \r?$   # [label]: target
        | [ \t>]* (?:[-+*]|\d{1,2}[.)]|\[\^\w+\]:) [ \t]+ (?:\[[ xX]\])?  # list items
      )
    | (?=[ \\`<!\[*_~h]) (?:                              # most characters, quickly
        (?P<line>) (?:[ ][ ]|\\) \r?\n
      | \\ (?P<escaped>[!-/:-@\[-`{-~])
      | (?<!`)(`{1,3}) (?P<span>[^`]+) \7
      | < (?P<address>[\w.+-]+[:@][^\s<>]+) >
      | <!--(?s:.*?)(?:-->|\Z) | <(?i:(script|style)\b(?s:.*?)(?:</\10>|\Z))
      | </? (?P<tag>[A-Za-z][\w-]*) (?:\s[^<>]*)? /?>
      | \[\^\w+\]                                         # footnote marks
      | !?\[ (?P<label>(?:[^\[\]]|\[[^\[\]]*\])*) \]
        (?: \((?:[^()]|\([^()]*\))*\) | (?<!\d\]) \[[^\[\]]*\] )
      | (?P<plain>https?://[^\s<>*]*[^\W_] | (?<=[^\W_])(?:_+|\*)(?=[^\W_]) | (?<=\s)\*\s)
      | [*_]+ | ~~
    )"""
)


class Page(HTMLParser):
    """Keeps the text between tags, with its white space collapsed outside <pre>."""

    def __init__(self) -> None:
        super().__init__()
        self.edits: list[Edit] = []
        self.open = dict.fromkeys([*UNSEEN, "pre", "nav"], 0)
        self.done, self.gap, self.spaced = 0, "", True
        self.link_end = -1

    def tag(self, name: str, step: int) -> None:
        if name in self.open:
            self.open[name] = max(self.open[name] + step, 0)
        # Links that touch, or stand in a menu, are set apart by a style sheet.
        menu = name == "a" and (self.open["nav"] or self.link_end == self.done)
        self.gap = max(self.gap, BREAK if menu else TAGS.get(name, BREAK), key=len)
        if name == "a" and step < 0:
            self.link_end = self.done

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.tag(tag, 1)

    def handle_endtag(self, tag: str) -> None:
        self.tag(tag, -1)

    def handle_data(self, data: str) -> None:
        if any(self.open[name] for name in UNSEEN):
            return
        start = self.getpos()[1]
        if start > self.done:
            self.edits.append((self.done, start, self.gap))
        self.done, self.gap = start + len(data), ""
        if not self.open["pre"]:
            if self.spaced and data.isspace():
                self.edits.append((start, self.done, ""))
            else:
                for match in SPACES.finditer(data):
                    self.edits.append((start + match.start(), start + match.end(), " "))
        self.spaced = data[-1:].isspace()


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
            yield *match.span(), TAGS.get(match[kind].lower(), BREAK)
        elif kind in ("block", "line"):
            yield *match.span(), BREAK
        elif kind != "plain":
            apart = kind in ("code", "heading") or match[0][0] == "!"
            yield match.start(), match.start(kind), BREAK * apart
            if kind in ("heading", "label"):
                yield from markdown_edits(text, *match.span(kind))
            yield match.end(kind), match.end(), BREAK * apart
