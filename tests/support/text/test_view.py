"""The reader's view: the same words, at the right places, in any layout or markup."""

import doctest
import json
import textwrap
import unicodedata

import numpy as np
import pytest
from cases import ROOT, random_model
from hypothesis import given
from hypothesis import strategies as st

from bdry import BdryBot
from data import Sentence, read_corpus
from detect import Detector, split_sentences
from support.detection.spans import point
from support.text.tokeniser import read, sentences, tokenise
from support.text.view import View

RAW = json.loads((ROOT / "tests/raw/expected.json").read_bytes())
PROSE = (
    "British Prime Minister Keir Starmer and French President Emmanuel Macron met in "
    "New York on Thursday to discuss the loan that the Bank of England had made to "
    "Zoë O'Brien, who wrote a book about Star Wars: A New Hope and then left for Oslo."
)
PIECES = [
    *"<>[]()*_`#|-&\\!\n\r\t \xad\u0301ﬁ😀",
    "Ada",
    "went to",
    "<b>",
    "</p>",
    "  ",
]
PIECES += ["&amp;", "<!--", "-->", "<pre>", "<script>", "<![", "```", "](x)", "www.a"]
PIECES += ["/*\n*", "\n-- ", "\n% "]


@pytest.fixture(scope="module")
def detector():
    return Detector(random_model())


def as_read(text, markup=None):
    return " | ".join(" ".join(words.tokens) for words in read(text, markup))


@pytest.mark.parametrize("name", RAW)
def test_each_raw_case_gives_its_tokens_and_each_name_its_place(name, detector):
    case, text = RAW[name], (ROOT / "tests/raw" / name).read_bytes().decode()
    assert as_read(text, case.get("markup")) == case["read"]
    possible = detector.candidates(text, 0, case.get("markup"))
    assert set(case["mentions"]) <= {span.text for span in possible}


def test_the_manuals_example_runs():
    path = str(ROOT / "docs/text.md")
    result = doctest.testfile(
        path, False, globs={"Detector": Detector}, encoding="utf8"
    )
    assert result.attempted and not result.failed


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\v"])
@pytest.mark.parametrize("prefix", ["", "> ", "> > ", ">>", "    # ", "// "])
def test_wrapped_paragraphs_of_any_width_read_as_unwrapped_ones(prefix, end):
    widths = range(34, 110)
    lines = [line for width in widths for line in [*textwrap.wrap(PROSE, width), ""]]
    text = end.join(prefix + line for line in lines)
    assert as_read(text).split(" | ") == [as_read(PROSE)] * len(widths)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "before, prefix, after",
    [("/**", " * ", " */"), ("", "-- ", "--"), ("", "% ", ""), (";;", "  ;; ", "")],
)
def test_a_wrapped_comment_reads_as_its_text(before, prefix, after, end):
    lines = [prefix + line for line in textwrap.wrap(PROSE, 40)]
    assert as_read(end.join([before, *lines, after])) == as_read(PROSE)


def test_a_wrapped_list_of_names_is_one_sentence():
    names = ", ".join(["Ada Mary Lovelace", "Tom Okafor", "Lucy Chen"] * 3)
    assert as_read(textwrap.fill(names, 42)) == as_read(names)


@pytest.mark.parametrize(
    "text, expected",
    [
        (
            "Royal Bank of Scotland Group Holdings\nAda\nLudwig van Beethoven\nOslo",
            None,
        ),
        ("Call the office of Ada\nTom needs a ticket to Leeds\nOslo is off", None),
        ("paris\nnew york\noslo", None),
        ("> we flew up to Leeds\n> > Tom said no", "we flew up to Leeds | Tom said no"),
        ("we flew to Leeds\n- Oslo too", "we flew to Leeds | - Oslo too"),
        ("* we flew to Leeds\n* Oslo too", "* we flew to Leeds | * Oslo too"),
        ("-- Ada Lovelace", None),
        ("we flew to Leeds\n[9:30] Tom: ok", "we flew to Leeds | [ 9:30 ] Tom : ok"),
        ("Ada Lovelace  Hull\nTom           York", "Ada Lovelace | Hull | Tom | York"),
        ("| Ada | New York |\n| Tom | Oslo |", "Ada | New York | Tom | Oslo"),
        ("we  met  Ada   Lovelace  there", "we met Ada Lovelace there"),
        ("a Chile-\nbased firm in Man-\r\nchester", "a Chile-based firm in Manchester"),
        ("Hewlett-\nPackard and Mc\xad\nDonald", "Hewlett-Packard and McDonald"),
        (
            "Shefﬁeld &amp;amp; x?a&copy=1 &no;",
            "Sheffield & amp ; x ? a&copy = 1 & no ;",
        ),
        ("O´Neil O‘Neil Adaʼs ‘Rome’", "O'Neil O'Neil Ada 's ‘ Rome ’"),
        (unicodedata.normalize("NFD", "É. Nguyễn 서울"), "É. Nguyễn 서울"),
        ("YorkHTTP://a.b/C_(d),Oslo", "York HTTP://a.b/C_(d) , Oslo"),
        ("(www.a.b)and http://a.b—Oslo", "( www.a.b ) and http://a.b — Oslo"),
    ],
)
def test_layout_and_letters_are_read_as_a_person_would(text, expected):
    assert as_read(text) == (expected or text.replace("\n", " | "))


@pytest.mark.parametrize("markup", [None, "html", "markdown"])
@given(pieces=st.lists(st.sampled_from(PIECES), max_size=30))
def test_each_token_has_its_own_place_in_the_original(markup, pieces):
    text = "".join(pieces)
    words = [pair for part in read(text, markup) for pair in zip(*part, strict=True)]
    edges = [0, *(edge for _, place in words for edge in place), len(text)]
    assert edges == sorted(edges)
    for token, (start, end) in words:
        if token.isascii() and token.isalpha() and text[start:end].isascii():
            assert (token[0], token[-1]) == (text[start], text[end - 1])
    assert [place for _, place in words] == sum(sentences(text, markup), [])


@pytest.mark.parametrize("markup", [None, "html", "markdown"])
@pytest.mark.parametrize("unit", [" ", "<a ", "<!--", "[a](", "[", "&", "*", "_", "~"])
def test_a_hostile_run_keeps_the_name_before_it(unit, markup):
    assert View("Ada met " + unit * 20_000, markup).text.startswith("Ada met")


def test_plain_text_is_not_rewritten():
    assert View(PROSE).text is PROSE


def test_an_unknown_markup_is_refused_even_without_text(detector):
    for call in (read, sentences, split_sentences, detector.detect_together):
        with pytest.raises(ValueError, match="html.*markdown.*'rst'"):
            call("" if call != detector.detect_together else [], "rst")


@pytest.mark.parametrize("emoji", ["😀", "❤️", "👩🏽‍🚀", "🇳🇴", "1️⃣"])
def test_an_emoji_is_a_token_but_in_no_span(emoji):
    text = f"{emoji} New York{emoji}Oslo {emoji}\n\n{emoji}"
    assert [text[a:b] for a, b in tokenise(text)].count(emoji) == 4
    found = Detector.load(known=["York Oslo"]).candidates(text, floor=0)
    assert [m.text for m in found] == ["New", "New York", "York", "Oslo"]


def test_the_ends_beyond_an_emoji_give_their_probability_to_the_word_before_it():
    class Even:
        def __call__(self, batch):
            return np.log(np.full((1, 4, 5), 0.2))

    [words] = read("New York 😀 Oslo Rome")
    log_p = point(Even(), [Sentence(words.shown().tokens)])
    assert np.exp(log_p[0, 0]) == pytest.approx([0.2, 0.6, 0, 0, 0.2])


def test_a_decode_of_ones_own_is_cut_at_an_emoji():
    class Whole(BdryBot):
        def decode(self, batch):
            return [[(0, len(s.tokens) - 1, 1.0)] for s in batch.sentences]

    found = Detector(random_model(make=Whole)).detect("New York 😀 Oslo")
    assert [mention.text for mention in found] == ["New York", "Oslo"]


def test_labelled_raw_text_has_the_tokens_of_detection(tmp_path):
    text = "> We wrote to Marks &amp; Spencer in Man-\n> chester, and to O´Neil."
    names = ["Marks &amp; Spencer", "Man-\n> chester", "O´Neil"]
    label = [[text.index(name), text.index(name) + len(name)] for name in names]
    (tmp_path / "file").write_text(json.dumps({"text": text, "label": label}))
    [sentence], [words] = read_corpus(tmp_path / "file"), read(text)
    assert sentence.tokens == words.tokens
    found = [" ".join(sentence.tokens[a : b + 1]) for a, b in sentence.spans]
    assert found == ["Marks & Spencer", "Manchester", "O'Neil"]


@pytest.mark.parametrize("text", ["&#201;lys&eacute;", "E\u0301lyse\u0301"])
def test_a_mention_holds_all_of_its_first_and_last_letters(text, detector):
    [found] = detector.candidates(f"<b>{text}</b>", 0, "html")
    assert (found.text, found.name) == (text, "\xc9lys\xe9")


def test_two_speakers_stay_apart_among_full_lines():
    lines = textwrap.wrap(PROSE, 50)[:4]
    text = "Maya: {}\n{}\nTom: {}\n{}".format(*lines)
    assert [part.split()[0] for part in as_read(text).split(" | ")] == ["Maya", "Tom"]


def test_an_address_in_brackets_is_hidden_and_ends_no_sentence():
    [words] = read("Ask Rose Vale <r@a.org> if a <b")
    assert words.shown().tokens == "Ask Rose Vale if a < b".split()


@pytest.mark.parametrize(
    "text, expected",
    [
        (
            "Man\ufffechester, LON\ufffeDON, Rolls\ufffeRoyce",
            "Manchester, LONDON, Rolls-Royce",
        ),
        ("a Chile\ufffebased firm in Ber\ufffe\r\nlin", "a Chile-based firm in Berlin"),
        ("the Govern- ment of Aus- tralia", "the Government of Australia"),
        (
            "S˜ao, Mu˜noz, Fran¸cois, Cˆote, Dvoˇr´ak",
            "São, Muñoz, François, Côte, Dvořák",
        ),
        ("Mu¨ller, Go¨teborg, Garc´ıa, P´erez", "Müller, Göteborg, García, Pérez"),
        (
            "O´Brien, it´s, d´accord, we´re, Xi´an",
            "O'Brien, it's, d'accord, we're, Xi'an",
        ),
    ],
)
def test_words_that_a_pdf_broke_are_mended(text, expected):
    assert View(text).text == expected


@pytest.mark.parametrize(
    "text",
    ["pre- and post-war", "Chelsea- what a game", "Ada- see you", "so ¨Ada¨ and a ˜ b"],
)
def test_what_people_type_is_not_taken_for_damage(text):
    assert View(text).text == text


def test_a_mended_word_keeps_its_place_in_the_original():
    text = "to Man- chester with M¨uller"
    [words] = read(text)
    assert [text[a:b] for a, b in words.offsets][1::2] == ["Man- chester", "M¨uller"]
