"""The bundled model's recipe and the card's for one's own domain, at toy size."""

import json
import random
import re

import pytest
import torch
from cases import (
    ROOT,
    WORDS,
    random_model,
    sentences,
    tiny_corpus,
    tiny_transformer,
)
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import detect
import train
from data import Sentence, check_spans, read_corpus
from experiments.bundle import __main__ as bundle
from experiments.bundle import labelled, own_domain, student, teacher, text
from experiments.bundle.distillation import SoftLabelled, Student
from experiments.bundle.grammar import COUNTS, Grammar, parse, read_rules, with_phrase
from experiments.bundle.variation import Names, begun_at, vary
from experiments.records import read_result
from support.training.run import read_record
from support.training.self_training import names_in


def test_the_students_loss_is_the_mean_over_the_teachers_ways_to_cut():
    model, plain = (
        random_model(toll=True, layers=0, make=m) for m in (Student, train.BdryBot)
    )
    cuts = {((0, 1), (3, 3)): 0.5, ((0, 0), (1, 3)): 0.3, (): 0.2}
    probable = [(*span, p) for spans, p in cuts.items() for span in spans]
    batches = {c: model.inputs.batch([Sentence(WORDS[:5], list(c))]) for c in cuts}
    soft = model.loss(model.inputs.batch([SoftLabelled(WORDS[:5], [], probable)]))
    assert_close(soft, sum(p * plain.loss(batches[cut]) for cut, p in cuts.items()))
    assert all(torch.isclose(model.loss(b), plain.loss(b)) for b in batches.values())


@given(sentences(st.sampled_from(["the", "owner", "long", "Ada", "."])), st.randoms())
def test_variation_changes_only_capitals_and_what_is_outside_names(sentence, rng):
    names = Names([sentence])
    names.ambiguous = {"long"}
    before, after = (
        str(names_in(s)).lower() for s in (sentence, vary(sentence, names, rng))
    )
    assert after == "[]" or before.endswith(after[1:])


def test_a_name_that_is_also_a_word_is_found_and_a_sentence_may_begin_with_the_word():
    plain = Sentence("a long trip took Ada home".split(), [(4, 4)])
    named = Sentence("Jo Long and Long met".split(), [(0, 1), (3, 3)])
    assert Names([named, *[plain] * 3]).also_words == ["Long"]
    assert begun_at(plain, 1) == Sentence("Long trip took Ada home".split(), [(3, 3)])


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """Tiny stand-ins for the downloads: each genre's file, the corpora and RoBERTa."""
    corpus, line = (
        str(tiny_corpus(tmp_path / "corpus")),
        "We met Ada in Oslo on day {}.",
    )
    contents = dict.fromkeys(text.GENRES, "\n\n".join(map(line.format, range(9))))
    contents["gap"] = "ID\tText\n1\tAda left Oslo."
    contents["gsm8k"] = '{"question": "Ada has 2 pens. How many?", "answer": "2"}'
    contents["nq-open"] = '{"question": "who is ada"}'
    contents["multiconer1"] = "ada _ _ B-PER\nleft _ _ O\n"
    ada = {"sent_id": 0, "type": "PER", "pos": [0, 1]}
    contents["re-docred"] = json.dumps(
        [{"sents": [["Ada", "left"]], "vertexSet": [[ada]]}]
    )
    files = {genre: [tmp_path / genre.replace("/", "-")] for genre in contents}
    for genre, [path] in files.items():
        path.write_text(contents[genre])
    few = [Sentence(["Ada", "left", "."], [(0, 0)])]
    monkeypatch.setattr(labelled, "load_splits", lambda _: train.load_splits([corpus]))
    monkeypatch.setattr(labelled, "read_corpus", lambda _: few)
    monkeypatch.setattr(teacher, "SHARES", dict.fromkeys(teacher.SHARES, 4))
    monkeypatch.setattr(student, "WATCHED", corpus)
    monkeypatch.setattr(bundle, "typed_names", lambda _: TYPED)
    monkeypatch.setattr("experiments.bundle.grammar.OWN_SENTENCES", {"simple": 9})
    monkeypatch.setattr("experiments.bundle.grammar.COUNTS", dict.fromkeys(COUNTS, 2))
    monkeypatch.setitem(student.MIXTURE, "hard", (0.02, 0.5))
    monkeypatch.setattr("experiments.records.RESULTS", tmp_path)
    bert = str(tiny_transformer("bert", tmp_path / "bert"))
    return bundle.Recipe(bert, 2, 200, 1, 1, (corpus,), (corpus,)), files


@pytest.mark.slow
def test_the_whole_recipe_runs_resumes_and_ships_only_what_is_no_worse(
    toy, tmp_path, monkeypatch
):
    runs, into = tmp_path / "runs", tmp_path / "shipped"
    bundle.build(*toy, runs, bundle.STAGES, into)
    assert read_result("bundled-rejected")["dev"] and not into.exists()
    assert len(list(runs.glob("labels/*.jsonl"))) == 2
    for stage in ("train_teacher", "train_student", "write_labels"):
        monkeypatch.delattr(bundle, stage)
    monkeypatch.setattr("detect.BUNDLED", runs / "student/small")
    bundle.build(*toy, runs, bundle.STAGES, into)
    assert read_result("bundled")["tests"] and read_result("bundled-before")["teacher"]
    shipped = detect.Detector.load(into)
    assert shipped.detect_tokens([WORDS]) == detect.Detector.load().detect_tokens(
        [WORDS]
    )


@pytest.mark.slow
def test_the_cards_commands_for_ones_own_domain_run(tmp_path, monkeypatch):
    bert = tiny_transformer("roberta", tmp_path / "roberta")
    monkeypatch.setenv("BDRY_VECTORS", "not to be read")
    for path in tiny_corpus(tmp_path / "labelled").iterdir():
        stop = "" if "train" in path.name else " ."
        path.write_text(f"[Ada] ran{stop}\nsee [Oslo]{stop}\n" * 8)
    (tmp_path / "text.txt").write_text("Ada ran\n\nsee Oslo\n")
    toy = f"{bert} --hidden 16 --learning-rate 0.05 --average 0"
    commands = own_domain.script().replace("FacebookAI/roberta-base", toy)
    own_domain.run(commands, tmp_path)
    assert any(sentence.spans for sentence in read_corpus(tmp_path / "taught.jsonl"))
    assert read_record(tmp_path / "runs/student")["scores"]["test"]["f1"] == 1


TYPED = {"PER": {"Ada Byron"}, "ORG": {"Tarn Motors"}, "LOC": {"Oslo"}}
REAL = parse("[Ada Byron] later left the very big old [Tarn Motors] for [Oslo] .")


def test_the_grammar_gives_sound_labels_and_leaves_no_symbol():
    grammar, rng = Grammar(TYPED, [REAL]), random.Random(0)
    made = grammar.sample(rng)
    for sentence in made:
        check_spans(sentence)
    assert not re.search(
        r"[{}<>|]|\S[][]|[][]\S", " ".join(t for s in made for t in s.tokens)
    )
    plain = [s for s in made if "old" in s.tokens and "left" in s.tokens]
    assert len(plain) > 4000 and all(len(s.spans) >= 3 for s in plain)


def test_no_mention_of_the_grammar_holds_half_a_pair_of_brackets():
    made = Grammar(TYPED, [REAL]).sample(random.Random(0))
    names = [name for sentence in made for name in names_in(sentence)]
    assert sum("(" in name for name in names) > 500
    assert all(name.count("(") == name.count(")") for name in names)
    assert parse("{ [AP] }") == Sentence(["[", "AP", "]"], [(1, 1)])


def test_the_simple_dev_sentences_have_names_and_verbs_that_the_grammar_lacks():
    rules = read_rules(ROOT / "experiments/bundle/grammar.txt")
    words = set(re.findall(r"\w+", str(rules).lower()))
    dev = read_corpus(bundle.SIMPLE)
    assert len({tuple(sentence.tokens) for sentence in dev}) == 500
    assert not words & {token.lower() for s in dev for token in s.tokens[:2]}


def test_a_phrase_takes_a_mentions_place_and_the_other_labels_move():
    new = with_phrase(REAL, 0, 2, parse("[Bo] , PhD ,"))
    assert new == parse(
        "[Bo] , PhD , later left the very big old [Tarn Motors] for [Oslo] ."
    )
    new = with_phrase(REAL, 11, 12, parse("[Elm , Inc.]"))
    assert new == parse(
        "[Ada Byron] later left the very big old [Tarn Motors] for [Elm , Inc.]"
    )


def test_the_grammar_has_no_name_of_the_everyday_sentences():
    everyday = (ROOT / "tests/inputs/everyday.txt").read_text("utf-8")
    rules = read_rules(ROOT / "experiments/bundle/grammar.txt")
    words = {choice.lower() for choices in rules.values() for choice in choices}
    assert not words & set(re.findall(r"\[(.*?)\]", everyday.lower()))
