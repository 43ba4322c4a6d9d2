"""Splits raw text into sentences and tokens as CoNLL-2003 does, keeping offsets.

Every repetition that could be tried again from the next character is bounded, so the
time is linear in the text's length.
"""

import re
from collections.abc import Iterator

Offsets = list[tuple[int, int]]  # each token's start and end, the end excluded

# Combining marks, which \w leaves out, and invisible characters.
MARK = r"\u0300-\u036f\u0483-\u0489\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u1dc0-\u1dff"
HIDDEN = r"\u00ad\u200c-\u200f\u202a-\u202e\u2060-\u2069\ufeff"
LETTERS = rf"\w[\w{MARK}]*"
CLITIC = r"(?i:['’](?:s|re|ve|ll|d|m)|n['’]t)(?!\w)"
ABBREVIATIONS = (
    "Mr Mrs Ms Dr Prof Sr Jr St Mt Ft Gen Gov Sen Rep Rev Lt Col Capt Sgt Maj Adm Pres "
    "Inc Corp Co Ltd Bros Dept Univ Ave Blvd Rd Ph\\.D Jan Feb Aug Sep Sept Oct Nov "
    "Dec Calif Fla Conn Mich vs v etc approx al"
)
TOKEN = re.compile(
    rf"""
      [A-Za-z]+(?=[,;!?)]?\s)                              # most words, quickly
    | (?:https?://|www\.)[^\s<>"“”]*[\w/=]                  # links
    | \w[\w.+-]{{0,63}}@\w[\w-]{{0,63}}(?:\.\w[\w-]*)+      # e-mail addresses
    | (?<!\w)[@\#]{LETTERS}                                 # handles and hashtags
    | (?:[A-Za-z]\.){{2,12}}(?:(?:-\w+)+|(?!\w))            # U.S., U.S.-led
    | (?:{"|".join(ABBREVIATIONS.split())}|[A-HJ-Z])\.(?![\w.])
    | [A-Z](?:\+\+|\#)(?!\w)                                # C++
    | \w{{1,12}}?(?=(?i:n['’]t)(?!\w)) | (?<=\S){CLITIC}    # did n't, Ada 's
    | {CLITIC}(?=\s)
    | {LETTERS}(?:
          (?:[-‐‑&]|[{HIDDEN}]+|(?!{CLITIC})['’]|(?<=\d)[.,:/](?=\d)|\.(?=[a-z]))
          {LETTERS}
      )*
    | (?<!\S)(?:[:;=]-?[()DPp/]|<3)(?!\S)                   # emoticons
    | \.{{2,}} | -{{2,}} | [!?]+
    | [^\s\x00-\x1f\u200b{HIDDEN}](?:[{MARK}\ufe0f\U0001f3fb-\U0001f3ff]|\u200d[^\w\s])*
    """,
    re.VERBOSE,
)
FINAL = re.compile(r"[.!?…。！？]+")
CLOSING = frozenset("\"'”’)]»")
OPENERS = re.compile(r"The|A|An|He|She|It|They|We|But|In|This|That|However")
NEWLINE = re.compile(r"\r\n?|[\n\x85\u2028]")
PARAGRAPH = re.compile(r"[\f\u2029]")
SMALL_WORDS = frozenset(["a", "an", "and", "de", "for", "in", "of", "on", "the", "to"])
WIDEST_LINE = 200  # as far as we look along a line to see whether it was wrapped


def tokenise(text: str) -> Offsets:
    return [match.span() for match in TOKEN.finditer(text)]


def gap_ends_sentence(text: str, end: int, start: int) -> bool:
    """A blank line does. One line break does after a heading or an item in a list."""
    breaks = len(NEWLINE.findall(text, end, start))
    if breaks > 1 or PARAGRAPH.search(text, end, start):
        return True
    if not breaks or text[start].islower() or text[end - 1] == ",":
        return False
    before = NEWLINE.split(text[max(end - WIDEST_LINE, 0) : end])[-1]
    after = NEWLINE.split(text[start : start + WIDEST_LINE])[0]
    title = not any(w[0].islower() and w not in SMALL_WORDS for w in before.split())
    # Wrapped lines are of like length, and none is wider than a screen.
    unwrapped = 2 * len(before) < len(after) - 20 or len(before) > 120
    return title or unwrapped or text[start] in "-*•"


def sentences(text: str) -> Iterator[Offsets]:
    """Every token of the text, sentence by sentence."""
    sentence: Offsets = []
    ended, last, last_end = False, "", 0
    for match in TOKEN.finditer(text):
        token, (start, end) = match[0], match.span()
        gap = text[last_end:start]
        closes = ended and not gap and token in CLOSING
        if sentence and not closes:
            if ended:
                spaced = bool(gap) or not last.isascii() or token[0].isupper()
                # Only a plain full stop ends a sentence before a small letter.
                split = (
                    spaced
                    and token not in ",;:"
                    and (last == "." or not token.islower())
                )
            else:
                split = last[-1] == "." and bool(OPENERS.fullmatch(token))
            if split or (
                gap not in ("", " ") and gap_ends_sentence(text, last_end, start)
            ):
                yield sentence
                sentence = []
        sentence.append((start, end))
        ended = closes or (not token[0].isalnum() and bool(FINAL.fullmatch(token)))
        last, last_end = token, end
    if sentence:
        yield sentence
