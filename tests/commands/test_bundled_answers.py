"""What the bundled model answers. A rebuild may change these, and no test of a rule."""

import json
import re

import pytest
from cases import ROOT

from data import read_corpus
from detect import Detector


@pytest.fixture(scope="module")
def detector():
    return Detector.load()


def is_right(path, case, detector):
    if "known" in case:
        detector = Detector.load(known=case["known"])
    found = detector.detect(path.read_bytes().decode(), case.get("markup"))
    if "finds" in case:
        return set(case["finds"]) <= {mention.name for mention in found}
    texts = [m.text for m in found if m.text not in case.get("may_be", [])]
    return texts == case["mentions"]


def test_it_finds_the_names_in_the_cases_of_the_text_rules(detector):
    right = {
        name: is_right(listing.with_name(name), case, detector)
        for listing in ROOT.glob("tests/*/expected.json")
        if listing.parent.name != "forms"
        for name, case in json.loads(listing.read_bytes()).items()
        if case["type"] == "raw" and {"finds", "mentions"} & case.keys()
    }
    assert len(right) > 40 and [name for name in right if not right[name]] == []


def test_it_gets_nearly_all_simple_sentences_right(detector):
    gold = read_corpus(ROOT / "experiments/bundle/simple.txt")
    found = detector.detect_tokens(sentence.tokens for sentence in gold)
    wrong = [s for s, spans in zip(gold, found, strict=True) if spans != s.spans]
    assert len(wrong) <= 0.015 * len(gold)


def test_the_bundled_model_gets_nearly_all_everyday_sentences_right(detector):
    right = 0
    for line in (ROOT / "tests/inputs/everyday.txt").read_text("utf-8").splitlines():
        text = re.sub(r" ([.,?])(?= |$)", r"\1", re.sub(r"[][{}]", "", line))
        free = " ".join(re.findall(r"\{(.*?)\}", line))
        found = [m.text for m in detector.detect(text) if m.text not in free]
        right += found == re.findall(r"\[(.*?)\]", line)
    assert right >= 108
