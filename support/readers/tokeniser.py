"""Splits raw text into sentences and tokens as CoNLL-2003 does, keeping offsets.

A false sentence break destroys a name, while a missed one costs little, so a break
needs good evidence. Every repetition that could be tried again from the next character
is bounded, so the time is linear in the text's length.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

Offsets = list[tuple[int, int]]  # each token's start and end, the end excluded

HIDDEN = r"\u00ad\u200c-\u200f\u202a-\u202e\u2060-\u2069\ufeff"
RAISED = "¹²³⁰⁴-⁹"  # footnote marks, which \w takes for digits
CLITIC = r"(?i:['’](?:s|re|ve|ll|d|m)|n['’]t)(?![^\W_])"
# In any letter case. Those without a vowel are also known by that, unless in capitals.
ABBREVIATIONS = (
    r"mr mrs ms dr prof sr jr st ste mt ft pt fr gen gov sen rev hon lt col capt sgt "
    r"maj adm pres brig cmdr supt insp det atty messrs mme mlle msgr esq inc corp co "
    r"cos ltd pty pte pvt mfg bros dept univ inst assn assoc intl natl ave blvd rd hwy "
    r"ph\.d calif fla mich vs v etc approx"
).replace(" ", "|")
# These are words or names too, so only this spelling counts.
CAPITALISED = "Rep|Jan|Feb|Aug|Sep|Sept|Oct|Nov|Dec|Conn|Ariz|Colo|Okla|Tenn|Ga|Va|al"
# Words that open sentences, and hardly ever go on a name.
OPENER = (
    r"(?:The|A|An|He|She|It|They|We|I|You|His|Her|Its|Their|Our|My|Your|But|And|In|On"
    r"|At|As|For|If|When|While|After|This|That|These|Those|There|Then|However|What|Why"
    r"|How|Who|Yet|Now|Please)(?![\w.-])"
)
OPENS = re.compile(OPENER)
FINAL = re.compile(r"[.!?…。！？।؟]+")
CLOSING = re.compile(
    rf"""["'”’)\]»_*]+|\[(?:\d[\d,–-]{{0,9}}|[a-z ]{{1,20}})\]|[{RAISED}]+"""
)
NEWLINE = re.compile(r"\r\n?|[\n\x85\u2028]")
PARAGRAPH = re.compile(r"[\f\u2029]")
SMALL_WORDS = frozenset(["a", "an", "and", "de", "for", "in", "of", "on", "the", "to"])
WIDEST_LINE = 200  # as far as we look along a line to see whether it was wrapped


@cache
def in_category(prefix: str, ascii_only: bool) -> str:
    """Unicode's characters of that category, as the inside of a [class]."""
    points = range(0x301) if ascii_only else [*range(0x1F000), *range(0xE0100, 0xE01F0)]
    return "".join(
        c for c in map(chr, points) if unicodedata.category(c).startswith(prefix)
    )


@cache
def token_pattern(ascii_only: bool) -> re.Pattern[str]:
    mark, capital = in_category("M", ascii_only), in_category("Lu", ascii_only)
    letter = rf"[^\W_{RAISED}]"
    letters = rf"{letter}+(?:(?![\0-\x7f])[{mark}]{letter}*)*"  # \w leaves marks out
    goes_on = rf"(?=\s{{0,9}}(?!{OPENER})\w)"
    return re.compile(
        rf"""
      [A-Za-z]+(?=[,;!?)]?\s)                              # most words, quickly
    | (?:https?://|www\.)[^\s<>"“”]*[\w/=]                  # links
    | {letter}[\w.+-]{{0,63}}@\w[\w-]{{0,63}}(?:\.\w[\w-]*)+  # e-mail addresses
    | (?<!\w)[@\#]\w[\w{mark}]*                             # handles and hashtags
    | (?:[A-Za-z]\.){{2,12}}(?:(?:-\w+)+|(?!{letter})|(?=[A-Z][a-z]))  # U.S., U.S.-led
    | (?=[A-Za-z]{{1,6}}\.)(?:(?i:{ABBREVIATIONS})|{CAPITALISED})\.(?![a-z.])
    | (?:[A-Z][A-Z\d]{{0,20}}|(?<!\S))(?:\.[A-Z]{{1,20}})+(?!{letter})  # ASP.NET, .NET
    | (?!I\.)[{capital}][{mark}]?\.(?![a-z.])                # initials
    | (?:I|[B-DF-HJ-NP-TV-XZ][b-df-hj-np-tv-xz]{{1,4}})\.(?![a-z]){goes_on}  # I., Twp.
    | (?<![\d'’])[a-hj-z]\.(?=\ ){goes_on}                 # john f. kennedy
    | (?<![\d'’])[b-df-hj-np-tv-xz]{{2,4}}\.(?=\ [a-z])
    | No\.(?=\ ?\d)
    | [A-Z](?:\+\+|\#)(?!\w)                                # C++
    | {letter}{{1,12}}?(?=(?i:n['’]t)(?!{letter})) | (?<=\S){CLITIC}  # did n't, Ada 's
    | {CLITIC}(?=\s)
    | {letters}(?:
          (?:[-‐‑&_]|[{HIDDEN}]+|(?!{CLITIC})['’]|(?<=\d)[.,:/](?=\d)|\.(?=[a-z]))
          {letters}
      )*
    | (?<!\S)(?:[:;=]-?[()DPp/]|<3)(?!\S)                   # emoticons
    | \.{{2,}} | -{{2,}} | [!?]+ | _+ | [{RAISED}]+
    | [^\s\x00-\x1f\u200b{HIDDEN}](?:[{mark}\U0001f3fb-\U0001f3ff]|\u200d[^\w\s])*
    """,
        re.VERBOSE,
    )


def tokenise(text: str) -> Offsets:
    return [match.span() for match in token_pattern(text.isascii()).finditer(text)]


def gap_ends_sentence(text: str, end: int, start: int) -> bool:
    """A tab or a blank line does, and one line break after a heading or list item."""
    breaks = len(NEWLINE.findall(text, end, start))
    if breaks > 1 or PARAGRAPH.search(text, end, start):
        return True
    if not breaks:
        return "\t" in text[end:start]
    if text[start].islower() or text[end - 1] == ",":
        return False
    before = NEWLINE.split(text[max(end - WIDEST_LINE, 0) : end])[-1]
    after = NEWLINE.split(text[start : start + WIDEST_LINE])[0]
    title = not any(w[0].islower() and w not in SMALL_WORDS for w in before.split())
    # Wrapped lines are of like length, and none is wider than a screen.
    unwrapped = 2 * len(before) < len(after) - 20 or len(before) > 120
    return title or unwrapped or text[start] in "-*•"


def stop_ends_sentence(text: str, sentence: Offsets, start: int) -> bool:
    """After final punctuation, and any quotes: does a new sentence begin at `start`?"""
    (first, _), (stop, end) = sentence[0], sentence[-1]
    word, word_end = sentence[-2] if len(sentence) > 1 else (stop, -1)
    after_capital = word_end == stop and text[word].isupper()
    last, following = text[stop:end], text[start]
    if (
        OPENS.match(text, start)
        or not FINAL.fullmatch(last)
        and last[0] in "]¹²³⁰⁴⁵⁶⁷⁸⁹"
    ):
        return following not in ",;:"
    if following in ",;:" or (last == "!" and after_capital and start - end < 2):
        return False  # Yahoo! Finance
    if following.islower():  # where sentences have capitals, this was an abbreviation
        return (
            last == "."
            and start > end
            and not (after_capital and text[first].isupper())
        )
    return (
        start > end or not last.isascii() or (following.isupper() and not after_capital)
    )


def sentences(text: str) -> Iterator[Offsets]:
    """Every token of the text, sentence by sentence."""
    sentence: Offsets = []
    ended, last_end, closed_to = False, 0, 0
    for match in token_pattern(text.isascii()).finditer(text):
        start, end = match.span()
        if ended and start == last_end >= closed_to:  # quotes and citations stay behind
            closing = CLOSING.match(text, start)
            closed_to = closing.end() if closing else 0
        if sentence and start >= closed_to:
            if ended:
                split = stop_ends_sentence(text, sentence, start)
            else:  # an abbreviation may end one too
                split = text[last_end - 1] == "." and bool(OPENS.match(text, start))
            wide = text[last_end:start] not in ("", " ")
            if split or (wide and gap_ends_sentence(text, last_end, start)):
                yield sentence
                sentence = []
        sentence.append((start, end))
        final = not text[start].isalnum() and bool(FINAL.fullmatch(match[0]))
        ended, last_end = final or start < closed_to, end
    if sentence:
        yield sentence


class Words(NamedTuple):
    """A sentence's tokens as a person reads them, and their places in the original."""

    tokens: list[str]
    offsets: Offsets


def read(text: str, markup: str | None = None) -> Iterator[Words]:
    for offsets in sentences(text):
        yield Words([text[a:b] for a, b in offsets], offsets)


def split_sentences(text: str) -> list[tuple[int, int]]:
    """Each sentence's start and end, the end excluded. No mention crosses one."""
    return [(tokens[0][0], tokens[-1][1]) for tokens in sentences(text)]
