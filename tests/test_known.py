"""Names that the user has."""

import json

import pytest
from cases import ROOT, WORDS, corpora, models
from hypothesis import given
from hypothesis import strategies as st

import detect
from detect import Detector
from support.detection.known import KnownNames, with_known

NAMES = ["Antigua and Barbuda", "Antigua", "Will", "Turkey", "Chile", "York", "In Oslo"]


@pytest.fixture(scope="module")
def detector():
    return Detector.load(known=NAMES)


@pytest.mark.parametrize(
    "text, names",
    {
        "She flew from Antigua and Barbuda to Peru.": ["Antigua and Barbuda", "Peru"],
        "Will the turkey be ready?": [],
        "He moved to New York.": ["New York"],
        "In Oslo it rained.": ["Oslo"],
    }.items(),
)
def test_the_list_helps_the_model_and_does_not_overrule_it(detector, text, names):
    assert [m.text for m in detector.detect(text)] == names


def test_a_known_name_is_always_a_candidate_in_its_own_case(detector):
    text = "<b>Will</b> the New&nbsp;York-based or Chile/Peru turkey be ready?"
    found = detector.candidates(text, 1, markup="html")
    assert {"Will", "York", "Chile"} <= {text[m.start : m.end] for m in found}
    assert "turkey" not in [m.text for m in found]


def test_a_name_needs_even_odds_or_mentions_at_both_ends():
    assert with_known([], 1, 1, 0.01) == []
    assert with_known([], 1, 1, 0.2) == [(1, 1, pytest.approx(5 / 6))]
    assert with_known([(0, 0, 0.9), (2, 2, 0.8)], 0, 2, 0) == [(0, 2, 0.8)]
    assert with_known([(2, 2, 0.8)], 0, 2, 0) == [(2, 2, 0.8)]
    assert with_known([(0, 2, 0.6)], 2, 3, 0.4) == [(0, 2, 0.6)]


@given(models, corpora, st.lists(st.lists(st.sampled_from(WORDS[:6]), max_size=3)))
def test_mentions_stay_apart_and_candidates_have_them_and_every_name(
    model, corpus, names
):
    detector, rows = Detector(model), [s.tokens for s in corpus]
    detector.known_names = KnownNames(map(" ".join, names))
    results = detector.detect_tokens(rows), detector.candidate_tokens(rows, 1)
    for row, found, candidates in zip(rows, *results, strict=True):
        assert all(a[1] < b[0] for a, b in zip(found, found[1:], strict=False))
        spans = [(i, j) for j in range(len(row)) for i in range(j + 1)]
        known = {(i, j) for i, j in spans if row[i : j + 1] in names}
        assert known | set(found) <= {c[:2] for c in candidates}


@pytest.mark.parametrize("known", ["Oslo", ROOT, [None]])
def test_what_is_not_a_list_of_names_is_refused(known):
    with pytest.raises(TypeError, match="known"):
        Detector.load(known=known)


def test_the_command_reads_a_name_a_line(tmp_path, capsys):
    (path := tmp_path / "names").write_bytes(b"\xef\xbb\xbfChile\r\n\r\n")
    detect.main(
        ["--known", str(path), "--candidates", "1", "--text", "A Chile-based firm"]
    )
    assert "Chile" in [
        m["text"] for m in json.loads(capsys.readouterr().out)["candidates"]
    ]


def test_curly_and_straight_apostrophes_are_alike():
    known = KnownNames(["O'Hare", "Ada’s Diner"])
    assert known.spans(["O’Hare", "or", "Ada", "'s", "Diner"]) == [(2, 4), (0, 0)]


def test_a_name_inside_a_token_has_that_tokens_score(detector):
    text = "A Chile-based firm grew."
    scores = {m.text: m.score for m in detector.candidates(text, 0)}
    assert 0 < scores["Chile"] == scores["Chile-based"] < 1
