"""The edits that leave what CommonMark would show, but for fenced code.

First come the blocks, then their text. It is no full parser. What it does not know,
it leaves as text.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from support.text.html import BLOCKS, BREAK, FOOTNOTE, Edit, html_edits

DEEPEST = 30  # quotes and lists inside each other
LINE = re.compile(r"([^\r\n]*)(?:\r\n|.|$)", re.DOTALL)
QUOTE = re.compile(" {0,3}> ?")
ITEM = re.compile(r" {0,3}([-+*]|\d{1,9}[.)]|\[\^\w+\]:)(?: {1,4}(?! )| |$)")
RULE = re.compile(r" {0,3}([-*_])(?:[ \t]*\1){2,}$")
TAG = r"""< (?P<tag> /[a-zA-Z][a-zA-Z\d-]*(?=\s*>) | [a-zA-Z][a-zA-Z\d-]* )
    (?:\s+[a-zA-Z_:][\w.:-]* (?:\s*=\s*(?:"[^"<]*"|'[^'<]*'|[^\s"'=<>`]+))?)* \s*/?>"""
TARGET = r"""(?: <[^<>\\\r\n]*> | (?!<) (?:\\\S|[^\s()\\]|\([^\s()\\]*\))+ )
    (?: \s+ (?:"[^"\\]*"|'[^'\\]*'|\([^()\\]*\)) )?"""
HIDDEN = r"<!--|<(?:script|style)(?![^\s>])"
OPENING = rf"""(?xi) (?P<fence>`{{3,}}(?=[^`]*$)|~{{3,}}) | (?P<heading>\#{{1,6}})(?!\S)
    | (?P<hidden>{HIDDEN}) | (?P<underline>=+|-+)$
    | (?P<table>(?=.*\|)(?=.*-)[-|:\ ]+)$ | (?P<label>\[[^\[\]\\]+\]:)
    | (?P<html></?(?:{"|".join(sorted(BLOCKS))})(?![^\s/>])) | (?P<lone_tag>{TAG})$"""
DEFINITION = rf"(?x) \[(?P<label>[^\[\]\\]+)\]: \s* {TARGET}"
DEFINITION_LINES = 5  # at most
# What matches is left out, but for its named group. No search passes a second opening.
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
    """The quotes (0) and list items (their indent) that a line is in, the column at
    which their marks end, and whether one of them begins here.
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
        weak = item and (empty or re.match(r"(?!1\D)\d", item[1]))  # it may be a year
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
    start: int  # of `rest` in the text
    indented: bool  # as code is
    rule: bool
    margins: list[int]
    last: str  # the kind of block that it could go on with
    lazy: bool  # whether it could go on with a paragraph, which needs no margins


class Block(NamedTuple):
    kind: str  # text, heading, table, fence, code, html or hidden
    lines: list[tuple[int, int]]  # where the text of each stands


class BlockReader:
    """Finds the blocks that are read, and the labels that links may refer to."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.blocks: list[Block] = []
        self.labels: set[str] = set()
        self.at = 0  # where the next line starts
        self.kind = ""  # of the line before, or "" if it showed nothing
        self.margins: list[int] = []
        self.fence = ""  # the marks that opened the last fence
        self.unclosed: set[str] = set()  # closings that the rest of the text lacks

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
        """Go past a comment, script or style, if it is closed, to that line's end."""
        closing = "--!?>" if mark == "<!--" else f"(?i)</{mark[1:]}>"
        if closing not in self.unclosed:
            close = re.compile(closing).search(self.text, start)
            if close and (match := LINE.match(self.text, close.end())):
                self.at = match.end()
                return match.end(1)
        self.unclosed.add(closing)
        return None

    def skip_definition(self, line: Line) -> bool:
        """Go past a link's definition. Its target and title may be on later lines."""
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
                self.blocks.pop()  # code, and no prose. One that never closes is read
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
    """For one block's text, not in order. A link's start is known only at its end."""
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
                opened = opened if image else []  # a link holds no other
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
        # The margins are blanked, and CR stands for a hard break.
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
