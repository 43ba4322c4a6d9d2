"""The edits that leave what CommonMark would show: first its blocks, then their text.

It is no full parser. What it does not know, it leaves as text.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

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
OPENING = rf"""(?xi) (?P<fence>`{{3,}}(?=[^`]*$)|~{{3,}}) | (?P<heading>\#{{1,6}})(?!\S)
    | (?P<hidden><!--|<(?:script|style)(?![^\s>])) | (?P<underline>=+|-+)$
    | (?P<table>(?=.*\|)(?=.*-)[-|:\ ]+)$ | \[(?P<label>[^\[\]\\]+)\]:\s*{TARGET}$
    | (?P<html></?(?:{"|".join(sorted(BLOCKS))})(?![^\s/>])) | (?P<lone_tag>{TAG})$"""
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
    column, kept = 0, list[int]()
    for indent in margins:
        quote = None if indent else QUOTE.match(line, column)
        if not (quote or indent and not line[column : column + indent].strip(" ")):
            break
        column, kept = quote.end() if quote else column + indent, [*kept, indent]
    old, kind = len(kept), kind if kept == margins else ""
    while kind not in ("fence", "html") and len(kept) < DEEPEST:
        item = None if RULE.match(line, column) else ITEM.match(line, column)
        empty = bool(item and item.end() == len(line))
        weak = item and (empty or re.match(r"(?!1\D)\d", item[1]))  # it may be a year
        if quote := QUOTE.match(line, column):
            column, kept, kind = quote.end(), [*kept, 0], ""
        elif item and not (weak and kind == "text"):
            column, kept, kind = item.end(), [*kept, len(item[0]) + empty], ""
        else:
            break
    return kept, column, len(kept) > old


def as_label(text: str) -> str:
    return " ".join(text.casefold().split())


def lines_of(text: str, labels: set[str]) -> Iterator[tuple[str, bool, int, int]]:
    """Each shown line's kind, whether it goes on from the last, and its text's place.

    The labels that are defined are added to `labels`.
    """
    at, kind, fence, margins, unclosed = 0, "", "", list[int](), set[str]()
    while at < len(text) and (match := LINE.match(text, at)):
        whole, at = match[1].rstrip(" \t"), match.end()
        line, end = whole.expandtabs(4), match.start() + len(whole)
        now, column, opens = margin(line, margins, kind)
        marks = len(line[:column].replace(" ", ""))
        rest = re.sub(rf"^(?:[ \t]*[^ \t]){{{marks}}}[ \t]*", "", whole)
        start, indented = end - len(rest), line.startswith("    ", column)
        lazy = kind == "text" and not opens  # a paragraph needs no margins to go on
        last = kind if now == margins and not opens else ""
        found = None if indented or last == "fence" else re.match(OPENING, rest)
        opening = found and found.lastgroup
        mark = found[opening] if found and opening else ""
        if opening == "hidden":
            closing = re.compile("--!?>" if mark == "<!--" else f"(?i)</{mark[1:]}>")
            close = closing.pattern not in unclosed and closing.search(text, start)
            if close and (match := LINE.match(text, close.end())):
                end, at = match.end(1), match.end()
            else:
                opening, lazy, unclosed = "", False, unclosed | {closing.pattern}
        if last == "fence":
            closes = rest.startswith(fence) and not (indented or rest.strip(fence))
            kind = "" if closes else last
        elif last == "html" or not rest:
            kind = rest and last
        elif opening == "fence" or (opening, last) == ("table", "text"):
            kind, fence, start = str(opening), mark, end
        elif indented and not lazy:
            kind = "code"
        elif RULE.match(line, column) or (opening, last) == ("underline", "text"):
            kind = ""
        elif opening == "label" and not lazy and last != "table":
            kind = ""
            labels.add(as_label(mark))
        elif opening == "heading":
            title = rest[len(mark) :].rstrip("#")
            kind, start = opening, start + len(mark)
            end = start + len(title) if title[-1:].isspace() else end
        elif opening in ("hidden", "html") or (opening == "lone_tag" and not lazy):
            kind = "hidden" if opening == "hidden" else "html"
        else:
            kind = last if last == "table" else "text"
        lazy &= kind == "text"
        margins = margins if lazy else now
        if kind:
            yield kind, lazy or kind == last in ("fence", "code", "html"), start, end


def inline_edits(text: str, labels: set[str]) -> Iterator[Edit]:
    """For one block's text, not in order. A link's start is known only at its end."""
    at, opened, pattern = 0, list[re.Match[str]](), re.compile(INLINE)
    while match := pattern.search(text, at):
        kind, (start, at) = match.lastgroup, match.span()
        if kind == "open":
            opened.append(match)
        elif kind == "close" and opened:
            first, rest = opened.pop(), re.compile(LINK_END).match(text, at)
            own = text[first.end() : min(start, first.end() + 999)]
            label = rest and rest["label"] or own
            if (rest and rest["target"]) or as_label(label) in labels:
                image, at = first[0] == "![", rest.end() if rest else at
                apart = image or text.endswith(")", 0, first.start())
                yield from [(*first.span(), BREAK * apart), (start, at, BREAK * image)]
                opened = opened if image else []  # a link holds no other
        elif kind in ("escaped", "code", "address"):
            a, b = match.span(kind)
            wraps = re.compile("[\r\n] *").finditer(text, a, b)
            yield from [(start, a, ""), *((*m.span(), " ") for m in wraps), (b, at, "")]
        elif kind not in ("plain", "close"):
            name = (match["tag"] or "").lower().lstrip("/")
            apart = kind == "stop" or name == "br" or name in BLOCKS
            yield start, at, " " if kind == "wrap" else BREAK * apart


def markdown_edits(text: str) -> Iterator[Edit]:
    done, labels, blocks = 0, set[str](), list[tuple[str, list[tuple[int, int]]]]()
    for kind, goes_on, start, end in lines_of(text, labels):
        blocks += [] if goes_on else [(kind, [])]
        blocks[-1][1].append((start, end))
    for kind, lines in blocks:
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
        edits = html_edits(own) if raw else inline_edits(own, labels)
        yield from ((first + a, first + b, new) for a, b, new in sorted(edits))
    if done < len(text):
        yield done, len(text), BREAK
