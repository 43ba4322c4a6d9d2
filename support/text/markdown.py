"""Finds the edits that reduce Markdown to the text that it displays.

Fenced code is left out too. As in the CommonMark standard, we first find the blocks
(paragraphs, headings and so on), and then the markup inside each block. This is not a
full parser: any syntax that it does not know stays as text.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from support.text.html import BLOCKS, BREAK, FOOTNOTE, Edit, html_edits

DEEPEST = 30  # the most levels of nested quotes and lists
LINE = re.compile(r"([^\r\n]*)(?:\r\n|.|$)", re.DOTALL)
QUOTE = re.compile(" {0,3}> ?")
ITEM = re.compile(r" {0,3}([-+*]|\d{1,9}[.)]|\[\^\w+\]:)(?: {1,4}(?! )| |$)")
RULE = re.compile(r" {0,3}([-*_])(?:[ \t]*\1){2,}$")
TAG = r"""< (?P<tag> /[a-zA-Z][a-zA-Z\d-]*(?=\s*>) | [a-zA-Z][a-zA-Z\d-]* )
    (?:\s+[a-zA-Z_:][\w.:-]* (?:\s*=\s*(?:"[^"<]*"|'[^'<]*'|[^\s"'=<>`]+))?)* \s*/?>"""
# A link's address and its optional title.
TARGET = r"""(?: <[^<>\\\r\n]*> | (?!<) (?:\\\S|[^\s()\\]|\([^\s()\\]*\))+ )
    (?: \s+ (?:"[^"\\]*"|'[^'\\]*'|\([^()\\]*\)) )?"""
HIDDEN = r"<!--|<(?:script|style)(?![^\s>])"
# The start of a line that is not plain text. The group's name says what the line is.
OPENING = rf"""(?xi) (?P<fence>`{{3,}}(?=[^`]*$)|~{{3,}}) | (?P<heading>\#{{1,6}})(?!\S)
    | (?P<hidden>{HIDDEN}) | (?P<underline>=+|-+)$
    | (?P<table>(?=.*\|)(?=.*-)[-|:\ ]+)$ | (?P<label>\[[^\[\]\\]+\]:)
    | (?P<html></?(?:{"|".join(sorted(BLOCKS))})(?![^\s/>])) | (?P<lone_tag>{TAG})$"""
DEFINITION = rf"(?x) \[(?P<label>[^\[\]\\]+)\]: \s* {TARGET}"
DEFINITION_LINES = 5  # the most lines that a link's definition may take
# Markup inside a block. `inline_edits` removes most matches, but keeps the text of the
# groups escaped, code, address and plain. The search for the end of a comment or script
# stops where another one opens, so that unclosed ones cannot take quadratic time.
INLINE = rf"""(?xs) \[\^\w+\] | \A\[[ xX]\](?=\s) | <{FOOTNOTE}>
    | (?P<open>!?\[) | (?P<close>\]) | (?P<wrap>\n\ *) | (?P<stop>(?:\\\n|\r)\ *)
    | \\(?P<escaped>[!-/:-@\[-`{{-~]) | <(?P<address>[\w.+-]+:[^\s<>]+)>
    | (?P<ticks>`+)(?!`) (?P<code>.{{1,1000}}?) (?<!`)(?P=ticks)(?!`)
    | <!--(?:-?|(?:(?!<!--).)*?--!?)>
    | (?i:<(?P<unseen>script|style)[\s>] (?:(?!<(?P=unseen)).)*? </(?P=unseen)>) | {TAG}
    | (?P<plain> `+ | <[\w.+-]+@[^\s<>]+> | https?://[^\s<>*`\[\]\\]*[^\W_]
      | (?<=[^\W_])(?:_+|\*)(?=[^\W_]) | (?<=\s)\*(?=\s))
    | [*_]+ | ~~"""
LINK_END = rf"(?x) (?P<target>\( \s* (?:{TARGET}\s*)? \)) | \[(?P<label>[^\[\]\\]*)\]"


def margin(line: str, margins: list[int], kind: str) -> tuple[list[int], int, bool]:
    """Parse the quote marks, list markers and indentation at the start of a line.

    A line's margins list the quotes and list items that it is in, outermost first: 0
    for a quote, and its indent for a list item. `margins` and `kind` describe the
    previous line. Returns this line's margins, the column at which their marks end, and
    whether a new quote or list item begins on this line.
    """
    column = 0
    kept: list[int] = []
    for indent in margins:
        quote = None if indent else QUOTE.match(line, column)
        if not (quote or indent and not line[column : column + indent].strip(" ")):
            break
        column = quote.end() if quote else column + indent
        kept.append(indent)
    old = len(kept)
    if kept != margins:
        kind = ""
    while kind not in ("fence", "html") and len(kept) < DEEPEST:
        item = None if RULE.match(line, column) else ITEM.match(line, column)
        empty = bool(item and item.end() == len(line))
        # An empty item, or a number other than 1, cannot interrupt a paragraph. A line
        # that begins "1984. " may just be the end of a wrapped sentence.
        weak = item and (empty or re.match(r"(?!1\D)\d", item[1]))
        if quote := QUOTE.match(line, column):
            column = quote.end()
            kept.append(0)
        elif item and not (weak and kind == "text"):
            column = item.end()
            kept.append(len(item[0]) + empty)
        else:
            break
        kind = ""
    return kept, column, len(kept) > old


def as_label(text: str) -> str:
    return " ".join(text.casefold().split())


class Line(NamedTuple):
    """A line, without the marks of the quotes and lists that it is in."""

    rest: str
    start: int  # the offset of `rest` in the whole text
    indented: bool  # by four spaces or more, as code is
    rule: bool  # whether it is a horizontal rule, such as ---
    margins: list[int]
    last: str  # the kind of block that this line could continue, or ""
    lazy: bool  # whether it could continue a paragraph, even without repeating margins


class Block(NamedTuple):
    kind: str  # text, heading, table, fence, code, html or hidden
    lines: list[tuple[int, int]]  # the start and end of each line's text


class BlockReader:
    """Finds a document's blocks, and the labels that its links may refer to."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.blocks: list[Block] = []
        self.labels: set[str] = set()
        self.at = 0  # where the next line starts
        self.kind = ""  # the previous line's kind, or "" if it displayed nothing
        self.margins: list[int] = []
        self.fence = ""  # the marks that opened the last fence
        self.unclosed: set[str] = set()  # end tags known not to occur again

    def read(self) -> None:
        while self.at < len(self.text) and (match := LINE.match(self.text, self.at)):
            self.at = match.end()
            line = self.without_margins(match[1].rstrip(" \t"), match.start())
            self.kind, start, end = self.classify(line)
            # A comment that is never closed is text, but starts a new paragraph.
            comment = not line.indented and re.match(HIDDEN, line.rest, re.IGNORECASE)
            lazy = line.lazy and self.kind == "text" and not comment
            if not lazy:
                self.margins = line.margins
            if lazy or self.kind == line.last in ("fence", "code", "html"):
                self.blocks[-1].lines.append((start, end))
            elif self.kind:
                self.blocks.append(Block(self.kind, [(start, end)]))

    def without_margins(self, whole: str, start: int) -> Line:
        line = whole.expandtabs(4)
        margins, column, opens = margin(line, self.margins, self.kind)
        marks = len(line[:column].replace(" ", ""))
        rest = re.sub(rf"^(?:[ \t]*[^ \t]){{{marks}}}[ \t]*", "", whole)
        return Line(
            rest,
            start + len(whole) - len(rest),
            indented=line.startswith("    ", column),
            rule=bool(RULE.match(line, column)),
            margins=margins,
            last=self.kind if margins == self.margins and not opens else "",
            lazy=self.kind == "text" and not opens,
        )

    def skip_hidden(self, mark: str, start: int) -> int | None:
        """Skip a comment, script or style, and the rest of the line on which it closes.

        Returns the offset of that line's end, or None if it is never closed.
        """
        closing = "--!?>" if mark == "<!--" else f"(?i)</{mark[1:]}>"
        if closing not in self.unclosed:
            close = re.compile(closing).search(self.text, start)
            if close and (match := LINE.match(self.text, close.end())):
                self.at = match.end()
                return match.end(1)
        self.unclosed.add(closing)
        return None

    def skip_definition(self, line: Line) -> bool:
        """Skip a link's definition, and return whether there was one.

        A definition is `[label]: url "title"`. The url and title may be on later lines.
        """
        text = line.rest
        at = self.at
        label = None
        for _ in range(DEFINITION_LINES):
            if found := re.fullmatch(DEFINITION, text):
                label = found["label"]
                self.at = at
            if not (match := LINE.match(self.text, at)):
                break
            whole = match[1].expandtabs(4)
            _, column, opens = margin(whole, line.margins, "")
            rest = whole[column:].strip()
            block = re.match(OPENING, rest)  # <target> also looks like a lone tag
            if opens or not rest or RULE.match(rest) or block and not block["lone_tag"]:
                break
            text += "\n" + rest
            at = match.end()
        if label:
            self.labels.add(as_label(label))
        return bool(label)

    def classify(self, line: Line) -> tuple[str, int, int]:
        """The line's kind, and where its text starts and ends."""
        rest = line.rest
        start = line.start
        last = line.last
        end = start + len(rest)
        if last == "fence":
            closes = rest.startswith(self.fence) and not rest.strip(self.fence)
            if closes and not line.indented:
                self.blocks.pop()  # drop the code; an unclosed fence is kept as text
                return "", start, end
            return last, start, end
        found = None if line.indented else re.match(OPENING, rest)
        opening = found and found.lastgroup
        mark = found[opening] if found and opening else ""
        if opening == "hidden" and (hidden_to := self.skip_hidden(mark, start)):
            return "html" if last == "html" else "hidden", start, hidden_to
        if last == "html" or not rest:
            return rest and last, start, end
        if opening == "fence" or (opening, last) == ("table", "text"):
            self.fence = mark
            return str(opening), end, end
        if line.indented and not line.lazy:
            return "code", start, end
        if line.rule or (opening, last) == ("underline", "text"):
            return "", start, end
        may_define = opening == "label" and not line.lazy and last != "table"
        if may_define and self.skip_definition(line):
            return "", start, end
        if opening == "heading":
            title = rest[len(mark) :].rstrip("#")
            start += len(mark)
            return opening, start, start + len(title) if title[-1:].isspace() else end
        if opening == "html" or (opening == "lone_tag" and not line.lazy):
            return "html", start, end
        return last if last == "table" else "text", start, end


def inline_edits(text: str, labels: set[str]) -> Iterator[Edit]:
    """Yield the edits that remove the markup inside one block.

    They are not in order, because we know that a [ began a link only at the link's end.
    """
    pattern = re.compile(INLINE)
    at = 0
    opened: list[re.Match[str]] = []  # the [ that may still begin a link
    while match := pattern.search(text, at):
        kind = match.lastgroup
        start, at = match.span()
        if kind == "open":
            opened.append(match)
        elif kind == "close" and opened:
            first = opened.pop()
            rest = re.compile(LINK_END).match(text, at)
            own = text[first.end() : min(start, first.end() + 999)]
            label = rest and rest["label"] or own
            if (rest and rest["target"]) or as_label(label) in labels:
                image = first[0] == "!["
                at = rest.end() if rest else at
                apart = image or text.endswith(")", 0, first.start())
                yield *first.span(), BREAK * apart
                yield start, at, BREAK * image
                opened = opened if image else []  # links cannot be nested
        elif kind in ("escaped", "code", "address"):
            a, b = match.span(kind)
            wraps = re.compile("[\r\n] *").finditer(text, a, b)
            yield start, a, ""
            yield from ((*wrap.span(), " ") for wrap in wraps)
            yield b, at, ""
        elif kind not in ("plain", "close"):
            name = (match["tag"] or "").lower().lstrip("/")
            apart = kind == "stop" or name == "br" or name in BLOCKS
            yield start, at, " " if kind == "wrap" else BREAK * apart


def markdown_edits(text: str) -> Iterator[Edit]:
    reader = BlockReader(text)
    reader.read()
    done = 0
    for kind, lines in reader.blocks:
        if (first := lines[0][0]) > done:
            yield done, first, BREAK
        done = lines[-1][1]
        if kind in ("fence", "code"):
            yield from ((a, b, "\n") for (_, a), (b, _) in pairwise(lines))
            continue
        # Join the block's lines, with spaces in place of their margins so that offsets
        # stay the same. "\r" marks a hard line break (two spaces at a line's end).
        own = "".join(
            (text[a:b] + "\n\r"[text.startswith("  ", b)]).ljust(following - a)
            for (a, b), (following, _) in pairwise(lines)
        )
        own += text[lines[-1][0] : done]
        raw = kind in ("html", "hidden")
        edits = html_edits(own) if raw else inline_edits(own, reader.labels)
        yield from ((first + a, first + b, new) for a, b, new in sorted(edits))
    if done < len(text):
        yield done, len(text), BREAK
