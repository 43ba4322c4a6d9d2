"""Candidates for a linker, and being a good guest in someone else's program."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from cases import ROOT, WORDS, corpora, models, random_model
from hypothesis import given
from hypothesis import strategies as st

import detect
from data import Sentence
from detect import Detector

ADA = "Ada Lovelace lived in London."
RECIPES = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/pipelines.md").read_text("utf-8"), re.S
)
floors = st.floats(0.001, 1)


@pytest.fixture(scope="module")
def detector():
    return Detector.load()


@pytest.fixture
def two_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


@given(models, corpora, floors, floors)
def test_a_lower_floor_only_adds_and_any_has_what_is_detected(model, corpus, a, b):
    detector, rows = Detector(model), [s.tokens for s in corpus]
    low, high = (detector.candidate_tokens(rows, floor) for floor in sorted([a, b]))
    for more, fewer, found in zip(low, high, detector.detect_tokens(rows), strict=True):
        assert set(found) <= {c[:2] for c in fewer} <= {c[:2] for c in more}
        assert all(p >= max(a, b) - 1e-6 or (i, j) in found for i, j, p in fewer)
        assert len({c[:2] for c in more}) == len(more)


@given(models, corpora)
def test_candidates_are_the_same_in_any_batch(model, corpus):
    detector, rows = Detector(model), [s.tokens for s in corpus]
    for row, together in zip(rows, detector.candidate_tokens(rows), strict=True):
        [alone] = detector.candidate_tokens([row])
        assert [c[:2] for c in alone] == [c[:2] for c in together]
        assert [c[2] for c in alone] == pytest.approx(
            [c[2] for c in together], abs=1e-4
        )


@given(
    models, st.lists(st.sampled_from([*WORDS, " ", "\r\n", "🎉", "'s"])).map("".join)
)
def test_a_candidate_is_the_text_at_its_offsets_inside_one_sentence(model, text):
    for m in Detector(model).candidates(text):
        assert text[m.start : m.end] == m.text != ""
        assert any(a <= m.start < m.end <= b for a, b in detect.split_sentences(text))


def test_a_candidates_probability_sums_over_every_way_to_cut_the_sentence():
    model, tokens = random_model(2, layers=0), WORDS[:4]
    p = model(model.inputs.batch([Sentence(tokens)]))[0].exp().tolist()
    expected = Counter()

    def walk(start, chance, spans):
        if start == 4:
            return expected.update(dict.fromkeys(spans, chance))
        walk(start + 1, chance * p[start][4], spans)
        for end in range(start, 4):
            walk(end + 1, chance * p[start][end], [*spans, (start, end)])

    walk(0, 1, [])
    [found], [all_spans] = (
        Detector(model).score_tokens([tokens]),
        Detector(model).candidate_tokens([tokens], 0),
    )
    scores = dict(expected) | {m[:2]: m[2] for m in found}
    assert {c[:2]: c[2] for c in all_spans} == pytest.approx(scores, abs=1e-5)


def test_candidates_overlap_also_in_an_endless_sentence(detector):
    text = "then she joined the Bank of England and " * 60
    found = detector.candidates(text, 0.001)
    assert set(detector.detect(text)) < set(found) and len(set(found)) == len(found)
    with pytest.raises(ValueError, match="floor"):
        detector.candidates(text, 2)


def test_the_command_gives_candidates_and_their_recall(tmp_path, capsys):
    (path := tmp_path / "gold").write_text("[Ada Lovelace] lived in [London] .\n")
    detect.main(["--model", "bundled", "--candidates", str(path)])
    record = json.loads(capsys.readouterr().out)
    assert all(mention in record["candidates"] for mention in record["mentions"])
    detect.main(["--score", str(path), "--candidates", "1"])
    assert "recall 100.00, 1.00 per gold mention" in capsys.readouterr().out


def test_any_iterable_of_texts_will_do_but_not_one_text(detector):
    class Shuffled(list):  # as a pandas Series is, by label
        def __getitem__(self, i):
            return super().__getitem__(-1 - i)

    texts = [ADA, "We flew to Oslo."]
    for given_as in (Shuffled, iter):
        assert detector.detect_together(given_as(texts)) == [
            *map(detector.detect, texts)
        ]
    with pytest.raises(TypeError, match="for one, call detect"):
        detector.detect_together(ADA)
    with pytest.raises(TypeError, match="a dict would give its keys"):
        next(detector.detect_many({"first": ADA}))


def test_overlapping_calls_leave_the_thread_count_of_later_threads(two_threads):
    detector = Detector(random_model())
    rows = [["Ada"] * (1 + i % 2) for i in range(300)]
    for _ in range(3):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: detector.detect_tokens(rows), range(6)))
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(torch.get_num_threads).result() == 2


def test_loading_neither_draws_nor_rewinds_the_programs_random_numbers(monkeypatch):
    before = torch.get_rng_state()
    monkeypatch.delattr(torch, "set_rng_state")
    Detector.load(ROOT / "tests/format1")
    assert torch.equal(torch.get_rng_state(), before)


def test_autocast_and_another_default_type_change_nothing():
    detector = Detector(Detector.load().model)
    expected = detector.score_tokens([ADA.split()])
    with torch.autocast("cpu"):
        assert detector.score_tokens([ADA.split()]) == expected
    torch.set_default_dtype(torch.float64)
    try:
        assert Detector(Detector.load().model).score_tokens([ADA.split()]) == expected
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.slow
def test_a_fork_after_detection_on_two_threads_goes_on():
    code = """
import os, signal, torch, detect
torch.set_num_threads(2)
detector, text = detect.Detector.load(), "Ada Lovelace lived in London. " * 200
found, own = detector.detect(text), detect.Detector(detect.Detector.load().model)
own.detect(text)
if not os.fork():
    signal.alarm(20)
    torch.ones(1 << 20).exp()
    os._exit(not detector.detect(text) == own.detect(text) == found)
raise SystemExit(os.wait()[1] != 0)
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


@pytest.mark.parametrize("recipe", RECIPES, ids=range(len(RECIPES)))
def test_each_recipe_prints_what_it_says_with_the_installed_package(recipe, tmp_path):
    if not (site := os.environ.get("BDRY_TEST_PACKAGE")):
        pytest.skip("BDRY_TEST_PACKAGE does not name an installed copy")
    for module in re.findall(
        r"(?m)^(?:from|import) (pandas|spacy|distributed)", recipe
    ):
        pytest.importorskip(module)
    (tmp_path / "recipe.py").write_text(recipe)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": site}, "text": True}
    printed = subprocess.check_output([sys.executable, "recipe.py"], **options)
    assert printed.splitlines() == re.findall(r"# prints (.*)", recipe) != []


def test_only_so_many_sentences_are_held_at_once(monkeypatch):
    detector, sizes = Detector.load(), []
    text = "Ada Lovelace . . . . . 12\n" * 5
    whole = detector.with_candidates([text, text])
    find = detector.tokens_with_candidates
    monkeypatch.setattr("support.detection.mentions.SENTENCES", 7)
    detector.tokens_with_candidates = lambda r, f: sizes.append(len(r)) or find(r, f)
    assert detector.with_candidates([text, text]) == whole and whole[0][1]
    assert max(sizes) == 7 and len(sizes) > 3
