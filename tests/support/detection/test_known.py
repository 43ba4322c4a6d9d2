"""Names that the user has."""

import json

import pytest
from cases import ROOT, WORDS, corpora, models, random_model
from hypothesis import given
from hypothesis import strategies as st

import detect
import metrics
from bdry import BdryBot
from detect import Detector
from support.detection.documents import as_conll, read_known
from support.detection.known import KnownNames, with_endings, with_known
from support.detection.routes import ROUTES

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


@pytest.mark.parametrize(
    "text, name",
    [
        ("She read about Malcolm X.", "Malcolm X"),
        ("Shares in Apple Inc. rose.", "Apple Inc"),
        ("Shares in Apple Inc. rose.", "Apple Inc."),
        ("Profits at Macy’s rose.", "Macy's"),
        ("He lives in Acme Twp. with us.", "Acme Twp."),
    ],
)
def test_a_known_name_decides_its_final_stop_or_possessive(text, name):
    detector = Detector.load(known=[name])
    for found in (detector.detect(text), detector.candidates(text, 1)):
        assert name in [m.text.replace("’", "'") for m in found]


def test_a_mention_that_is_known_as_it_is_stays_so():
    detector = Detector.load(known=["Apple Inc", "Apple Inc.", "Ada", "Ada's"])
    found = detector.detect("Shares in Apple Inc. rose, said Ada's friend.")
    assert [m.text for m in found] == ["Apple Inc.", "Ada"]


def test_conll_keeps_whole_tokens(file, capsys):
    known = file("Malcolm X\nMacy's\n", "names")
    text = "At Macy's we read about Malcolm X."
    detect.main(["--known", known, "--format", "conll", "--text", text])
    tagged = [line for line in capsys.readouterr().out.split("\n") if "ENT" in line]
    assert tagged == ["Macy B-ENT", "'s I-ENT", "Malcolm B-ENT", "X. I-ENT"]


@pytest.mark.parametrize(
    "content, cause",
    [
        ("name,code\nChile,CL\n", "line 1: this is a table"),
        ("Chile,152\nPeru,604\n", "line 1: this is a table"),
        ("Chile\tLOC\nPeru\tLOC\n", "line 1: this is a table"),
        ("Chile;CL\n", "line 1: this is a table"),
        ('{"label": "GPE", "pattern": "Chile"}\n', "or JSON"),
        ('[\n  "Chile",\n  "Peru"\n]\n', "or JSON"),
        ("Chile\n" + "Ada Byron " * 34_000, "line 2: .*1,000 characters"),
        ("", "names, line 1: .*holds no names"),
        (' \n\n""\n', "holds no names"),
    ],
    ids=range(9),
)
def test_a_file_that_is_no_list_of_names_is_refused(file, content, cause):
    with pytest.raises(ValueError, match=cause):
        read_known(ROOT / file(content, "names"), None)


@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.tsv"])
def test_a_plain_list_is_read_under_any_suffix(file, name):
    names = ["Paris, Texas", "10,000 Maniacs", "Earth, Wind & Fire"]
    path = ROOT / file("\n".join([*names, '"Washington, D.C."']), name)
    assert {*names, "Washington, D.C."} <= set(read_known(path, None))


def test_a_name_beyond_the_limit_is_refused():
    with pytest.raises(ValueError, match="1,000 characters"):
        KnownNames(["Ada " * 300])


def test_a_known_ending_is_not_taken_from_the_next_mention():
    words, found = ["Macy", "'s", "Inc"], [(0, 0, 0.9), (1, 2, 0.8)]
    assert with_endings(found, [(0, 1)], words) == found
    assert with_endings(found[:1], [(0, 1)], words) == [(0, 1, 0.9)]


@pytest.mark.parametrize("text", ["C++17", "C#", "C#9", "Notepad++"])
def test_a_name_is_not_found_inside_one_with_signs(text):
    detector = Detector.load(known=["C", "Notepad"])
    found = detector.candidates(f"The code needs {text} now.")
    assert not {"C", "Notepad"} & {mention.text for mention in found}


def test_a_models_own_decode_is_used_with_known_names_and_in_candidates():
    class LastWord(BdryBot):
        def decode(self, batch):
            return [[(len(s.tokens) - 1,) * 2 + (1.0,)] for s in batch.sentences]

    detector, rows = Detector(random_model(make=LastWord)), [WORDS[:6]]
    assert detector.candidate_tokens(rows, 1) == [[(5, 5, 1.0)]]
    detector.known_names = KnownNames(["Oslo"])
    assert detector.detect_tokens(rows) == [[(5, 5)]]


@pytest.mark.parametrize(
    "name", ["Who Goes There? Masks", "Go. Stop. The End", 'The "Why?" Files']
)
def test_a_known_name_is_a_candidate_across_a_stop_but_not_a_blank_line(name):
    detector = Detector.load(known=[name])
    assert name in [m.text for m in detector.candidates(f"We saw {name} there.", 1)]
    found = detector.candidates("\n\n".join(name.rsplit(" ", 1)), 1)
    assert name not in [mention.name for mention in found]


def test_conll_keeps_a_mention_across_a_stop_whole():
    document = {"text": "See Why? The End. Bye.", "mentions": [{"start": 4, "end": 16}]}
    first, second = as_conll(document).split("\n\n")
    assert first.split()[1::2] == ["O", "B-ENT", "I-ENT", "I-ENT", "I-ENT", "O"]
    assert second == "Bye O\n. O\n"


@pytest.mark.parametrize(
    "text, gold, name",
    [
        (
            "We read Who Goes There? Masks are fun.",
            "Who Goes There?",
            "Who Goes There? Masks",
        ),
        ("She joined Acme Inc. in May.", "Acme Inc.", "Acme Inc"),
    ],
)
def test_score_never_adjusts_a_known_name_to_fit_the_gold(
    file, capsys, text, gold, name
):
    label = [[text.index(gold), text.index(gold) + len(gold)]]
    labels = file(json.dumps({"text": text, "label": label}), "gold.jsonl")
    known = ["--known", file(name, "known.txt")]
    detect.main([labels, *known])
    found = file(capsys.readouterr().out, "found.jsonl")
    metrics.main([labels, found, "--json"])
    other = json.loads(capsys.readouterr().out)
    detect.main(["--score", labels, *known, "--format", "json", "--errors"])
    ours = json.loads(capsys.readouterr().out)
    assert (
        (ours["correct"], ours["found"]) == (other["correct"], other["found"]) == (0, 1)
    )
    assert len(ours["errors"]["wrong boundary"]) == 1


def test_no_sentence_to_label_or_on_the_page_ends_inside_a_known_name(file, capsys):
    name = "Who Goes There? Masks"
    text = f"We read {name} today. It rained."
    detect.main(["--text", text, "--known", file(name, "known.txt"), "--to-label", "9"])
    lines = capsys.readouterr().out.replace("[", "").replace("]", "").splitlines()
    assert sorted(lines) == ["It rained.", f"We read {name} today."]
    detector = Detector.load(known=[name])
    first, _ = ROUTES["/sentences"](detector, {"text": text})["sentences"]
    assert text[first["start"] : first["end"]] == f"We read {name} today."
    second = ROUTES["/heatmap"](detector, {"text": text, "sentence": 1})
    assert second["tokens"] == ["It", "rained", "."]
