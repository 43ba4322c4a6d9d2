"""Splits a text into sentences and tokens, following CoNLL-2003's conventions.

It works on a View, which is the text without its markup and layout (see view.py).

A false sentence break can cut a name in two, while a missed break costs little, so we
break only on good evidence. Many repetitions in the patterns have a limit, such as
{0,63}. Without it, a failed match could rescan the text from every character, which
would take quadratic time.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

from support.text.view import View

Offsets = list[tuple[int, int]]  # each token's start and end, the end excluded

JOINERS = "\u200c\u200d"
PICTURES = "\u231a-\u23ff\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff"
KEYCAP = "\ufe0f?\u20e3"
RAISED = "¹²³⁰⁴-⁹"  # footnote marks, which \w takes for digits
ADDRESS = r"<[^\s<>@]{1,64}@[^\s<>]{1,255}>"  # as in Ada <ada@example.org>
# Tokens that are hidden from the model: emoji, footnote marks, ™ and <addresses>.
HIDDEN = re.compile(f"[{PICTURES}{RAISED}™®℠]|.[\ufe0f\u20e3]|{ADDRESS}")
# Chinese and Japanese are written without spaces, so each character is a token.
UNSPACED = (
    "\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uf900-\ufaff\uff66-\uff9f\U00020000-\U000323af"
)
LINK = re.compile(
    rf"""(?=[hHfFwW])(?i:https?://|ftp://|(?<![\w@])www\.)
    (?: (?!(?:[,;]|--)[A-Z][a-z]|\.\.\.\w|'s\b)[^\s<>"()\[\]\u2010-\u303f，{PICTURES}]
      | \([\w,.%-]*\) | \[\w*\]
    )+ (?<=[\w/=)])""",
    re.VERBOSE,
)
CLITIC = r"(?i:['’](?:s|re|ve|ll|d|m)|n['’]t)(?![^\W_])"
# These abbreviations keep their full stop, in any letter case. `token_pattern` also
# recognises unlisted ones that have no vowel, such as "Twp.", unless all in capitals.
ABBREVIATIONS = (
    r"mr mrs ms dr prof sr jr st ste mt ft pt fr gen gov sen rev hon lt col capt sgt "
    r"maj adm pres brig cmdr supt insp det atty messrs mme mlle msgr esq inc corp co "
    r"cos ltd pty pte pvt mfg bros dept univ inst assn assoc intl natl ave blvd rd hwy "
    r"ph\.d calif fla mich vs v etc approx"
).replace(" ", "|")
# These are ordinary words or names too, so they count only in exactly this letter case.
CAPITALISED = "Rep|Jan|Feb|Aug|Sep|Sept|Oct|Nov|Dec|Conn|Ariz|Colo|Okla|Tenn|Ga|Va|al"
# These endings join a capitalised word, as in Paint.NET. Other capitals after a stop
# more often open a sentence whose space is missing, as in "to Paris.NASA said".
DOTTED_ENDINGS = "AI|APP|BIZ|CO|COM|DEV|EDU|FM|GG|GOV|INFO|IO|JS|LY|NET|ORG|PY|TV|XYZ"
# Words that often begin a sentence, and hardly ever continue a name.
OPENER = (
    r"(?:The|A|An|He|She|It|They|We|I|You|His|Her|Its|Their|Our|My|Your|But|And|In|On"
    r"|At|As|For|If|When|While|After|This|That|These|Those|There|Then|However|What|Why"
    r"|How|Who|Yet|Now|Please)(?![\w.-])"
)
OPENS = re.compile(OPENER)
FINAL = re.compile(r"[.!?…。！？।؟]+")
# Closing quotes, brackets and citations such as [1], which may follow a sentence's end.
CLOSING = re.compile(
    rf"""["'”’)\]»」』）_*]+|\[(?:\d[\d,–-]{{0,9}}|[a-z ]{{1,20}})\]|[{RAISED}]+"""
)
# `token_pattern` needs a list of capitals and combining marks. Searching all of Unicode
# for them is slow, so for text in the Latin script it searches only the LATIN ranges.
LATIN = (range(0x370), range(0x2000, 0x2200), range(0xFE00, 0xFE10))
EVERY_SCRIPT = (range(0x1F000), range(0xE0100, 0xE01F0))
OTHER_SCRIPT = re.compile(
    "[\u0370-\u1fff\u2c00-\ufdff\ufe10-\U0001efff\U00020000-\U000323af\U000e0100-\U000e01ef]"
)


@cache
def token_pattern(latin: bool) -> re.Pattern[str]:
    kinds = {"Mn": "", "Mc": "", "Me": "", "Lu": ""}
    for c in map(chr, chain(*(LATIN if latin else EVERY_SCRIPT))):
        if (kind := unicodedata.category(c)) in kinds:
            kinds[kind] += c
    capital = kinds.pop("Lu")
    mark = "".join(kinds.values())
    unspaced = "" if latin else UNSPACED
    letter = rf"[^\W_{RAISED}{unspaced}]"
    word = rf"[^\W{unspaced}]"
    # \w does not match combining marks, such as Hindi's vowel signs, so we add them.
    letters = rf"{letter}+(?!{KEYCAP})(?:(?![\0-\x7f])[{mark}]{letter}*)*"
    goes_on = rf"(?=\s{{0,9}}(?!{OPENER})\w)"
    return re.compile(
        rf"""
      [A-Za-z]+(?=[,;!?)]?\s)                              # most words, quickly
    | [\d\#*]{KEYCAP} | [\U0001f1e6-\U0001f1ff]{{2}}     # keycaps and flags
    | {letter}(?=[\w.+-]{{0,63}}@)(?:{word}|[.+-])*@       # e-mail addresses
      {word}(?:{word}|-){{0,63}}(?:\.{word}(?:{word}|-)*)+
    | {ADDRESS}
    | (?<!{word})[@\#]{word}(?:{word}|[{mark}])*            # handles and hashtags
    | (?:[A-Za-z]\.){{2,12}}(?:(?:-\w+)+|(?!{letter})|(?=[A-Z][a-z]))  # U.S., U.S.-led
    | (?=[A-Za-z]{{1,6}}\.)(?:(?i:{ABBREVIATIONS})|{CAPITALISED})\.(?![a-z.])
    | (?:[A-Z][A-Z\d]{{0,20}}|(?<!\S))(?:\.[A-Z]{{1,20}})+(?!{letter})  # ASP.NET, .NET
    | [{capital}]{letter}{{1,20}}\.(?:{DOTTED_ENDINGS})(?!{letter})  # Paint.NET
    | (?!I\.)[{capital}][{mark}]?\.(?![a-z.])                # initials
    | (?:I|[B-DF-HJ-NP-TV-XZ][b-df-hj-np-tv-xz]{{1,4}})\.(?![a-z]){goes_on}  # I., Twp.
    | (?<![\d'’])[a-hj-z]\.(?=\ ){goes_on}                 # john f. kennedy
    | (?<![\d'’])[b-df-hj-np-tv-xz]{{2,4}}\.(?=\ [a-z])
    | No\.(?=\ ?\d)
    | (?:[A-Za-z]{{1,12}}\+\+|[A-Z]\#)(?![^\W\d])             # C++, C#
    | {letter}{{1,12}}?(?=(?i:n['’]t)(?!{letter})) | (?<=\S){CLITIC}  # did n't, Ada 's
    | {CLITIC}(?=\s)
    | {letters}(?:
          (?:[-‐‑&_]|[{JOINERS}]+|(?!{CLITIC})['’]|(?<=\d)[.,:/](?=\d)|\.(?=[a-z]))
          {letters}
      )*
    | (?<!\S)(?:[:;=]-?[()DPp/]|<3)(?!\S)                   # emoticons
    | \.{{2,}} | -{{2,}} | [!?]+ | _+ | [{RAISED}]+
    | [^\s\x00-\x1f\xad\u200b{JOINERS}]
      (?:[{mark}\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]|\u200d[^\w\s])*
    """,
        re.VERBOSE,
    )


def find_tokens(text: str) -> Iterator[re.Match[str]]:
    """Yield each token. Links are found first, so no word absorbs a link's start."""
    pattern = token_pattern(text.isascii() or not OTHER_SCRIPT.search(text))
    done = 0
    for link in LINK.finditer(text):
        yield from pattern.finditer(text, done, link.start())
        yield link
        done = link.end()
    yield from pattern.finditer(text, done)


def stop_ends_sentence(text: str, sentence: Offsets, start: int) -> bool:
    """Whether the token at `start` begins a new sentence.

    `sentence` holds the tokens so far. It ends in final punctuation, such as a full
    stop, and perhaps closing quotes or a citation after that.
    """
    first = sentence[0][0]
    stop, end = sentence[-1]
    word, word_end = sentence[-2] if len(sentence) > 1 else (stop, -1)
    after_capital = word_end == stop and text[word].isupper()
    last = text[stop:end]
    following = text[start]
    cited = last[0] in "]¹²³⁰⁴⁵⁶⁷⁸⁹"
    if cited or OPENS.match(text, start):
        return following not in ",;:"
    if following in ",;:" or (last == "!" and after_capital and start - end < 2):
        return False  # Yahoo! Finance
    if following.islower():
        # If this writer begins sentences with a capital, then a capitalised word before
        # the full stop was an abbreviation, as in "The Amer. team won".
        shortened = after_capital and text[first].isupper()
        return last == "." and start > end and not shortened
    capital = following.isupper() and not after_capital
    return start > end or not last.isascii() or capital


def split(view: View) -> Iterator[Offsets]:
    """Every token's offsets in the view, sentence by sentence."""
    text = view.text
    sentence: Offsets = []
    ended = False  # just after final punctuation, where the sentence may end
    last_end = 0
    closed_to = 0  # the end of the quotes and citations after that punctuation
    for match in find_tokens(text):
        start, end = match.span()
        if ended and start == last_end >= closed_to:  # look for a quote or citation
            closing = CLOSING.match(text, start)
            closed_to = closing.end() if closing else 0
        if sentence and start >= closed_to:
            if ended:
                stops = stop_ends_sentence(text, sentence, start)
            else:  # an abbreviation's full stop may also end the sentence
                stops = text[last_end - 1] == "." and bool(OPENS.match(text, start))
            if stops or "\n" in text[last_end:start]:
                yield sentence
                sentence = []
        sentence.append((start, end))
        final = not text[start].isalnum() and bool(FINAL.fullmatch(match[0]))
        ended = final or start < closed_to
        last_end = end
    if sentence:
        yield sentence


class AfterHidden(str):
    """A token that follows a HIDDEN token, such as an emoji. See `gaps`."""


def gaps(tokens: Sequence[str]) -> list[int]:
    """The positions of the tokens that follow a hidden token, such as an emoji.

    No mention may continue across the hidden token.
    """
    if AfterHidden not in map(type, tokens):  # a fast check for the usual case
        return []
    return [n for n, token in enumerate(tokens) if n and type(token) is AfterHidden]


class Words(NamedTuple):
    """A sentence's tokens as a person reads them, and their offsets in the original."""

    tokens: list[str]
    offsets: Offsets

    def shown(self) -> "Words":
        """The tokens that the model sees, which are all but the HIDDEN ones."""
        if (whole := "".join(self.tokens)).isascii() and "<" not in whole:
            return self
        shown = Words([], [])
        follows = False  # whether the previous token was hidden
        for token, place in zip(*self, strict=True):
            hidden = bool(HIDDEN.match(token))
            if not hidden:
                shown.tokens.append(AfterHidden(token) if follows else token)
                shown.offsets.append(place)
            follows = hidden
        return shown


def read(text: str, markup: str | None = None) -> Iterator[Words]:
    view = View(text, markup)
    return (Words([view.text[a:b] for a, b in s], view.places(s)) for s in split(view))


def sentences(text: str, markup: str | None = None) -> Iterator[Offsets]:
    """Every token's offsets in the original, sentence by sentence."""
    view = View(text, markup)
    return map(view.places, split(view))


def tokenise(text: str) -> Offsets:
    view = View(text)
    return view.places([match.span() for match in find_tokens(view.text)])


def split_sentences(text: str, markup: str | None = None) -> list[tuple[int, int]]:
    """Each sentence's start and end, the end excluded. No mention crosses one."""
    return [(tokens[0][0], tokens[-1][1]) for tokens in sentences(text, markup)]
