import random

import pytest
from cases import ROOT, WORDS, random_model, sentences
from hypothesis import given
from hypothesis import strategies as st

from data import Sentence, group_by_length, read_conll, read_corpus, teacher_steps
from support.datasets import splits
from support.datasets.corpora import is_conll, locate, published


@pytest.mark.parametrize(
    "name", ["iob1_conll2003.conll", "bom_crlf.conll", "bioes_tab.tsv", "bilou.conll"]
)
def test_read_conll_gives_what_the_forgiving_reader_gives(name):
    assert read_conll(path := ROOT / "tests/forms" / name) == read_corpus(path)


def test_read_conll_keeps_neighbours_apart_and_needs_no_last_line_end(file):
    path = file("-DOCSTART- O\n\nUK I-LOC\nPost I-ORG\nOffice\xa0X I-ORG")
    assert read_conll(path) == [
        Sentence(["UK", "Post", "Office\xa0X"], [(0, 0), (1, 2)])
    ]


@pytest.mark.parametrize("line", ["ran", "ran 0", "ran VBD"])
def test_read_conll_names_a_line_without_a_tag(file, line):
    with pytest.raises(ValueError, match="a.csv, line 2: expected a word and a tag"):
        read_conll(file(f"Ada B-PER\n{line}\n"))


def test_a_named_corpus_goes_through_read_conll_unless_it_has_a_flag(file, monkeypatch):
    path = ROOT / file("Ada NNP B-NP B-PER\nran VBD B-VP O\n", "test")
    monkeypatch.setattr(splits, "locate", lambda name: {"test": [path]})
    monkeypatch.setattr(splits, "read_conll", lambda _: [Sentence(["plain"], [(0, 0)])])
    assert splits.load_test("conll03")[0].tokens == ["plain"]
    assert splits.load_test("conll03", columns=(1, 3))[0].spans == [(0, 0), (1, 1)]


@pytest.mark.parametrize("name", list(filter(is_conll, published())))
def test_both_readers_agree_on_the_named_test_sets(real_data, name):
    [path] = locate(name)["test"]
    assert read_conll(path) == splits.load_test(name, encoding="utf-8")


@given(sentences())
def test_teacher_steps_turn_back_into_the_gold_spans(sentence):
    steps = teacher_steps(sentence)
    assert [step for step in steps if step[1] is not None] == sentence.spans
    skipped = {i for first, last in sentence.spans for i in range(first + 1, last + 1)}
    assert [s for s, _ in steps] == sorted(set(range(len(sentence.tokens))) - skipped)


@given(st.lists(st.integers(1, 50), max_size=40), st.integers(1, 8), st.integers(1, 99))
def test_groups_hold_every_sentence_once_within_their_limits(lengths, size, words):
    groups = group_by_length(lengths, size, words, random.Random(0))
    assert sorted(i for group in groups for i in group) == list(range(len(lengths)))
    for group in groups:
        assert len(group) <= size
        assert len(group) == 1 or len(group) * max(lengths[i] for i in group) <= words


def test_an_accent_that_training_never_saw_falls_back_on_the_plain_letter():
    vocabulary = random_model().inputs.vocabulary
    assert vocabulary.spell("Ádà") == vocabulary.spell("Ada") != vocabulary.spell("Zdq")
    assert vocabulary.rows("Ádà") == vocabulary.rows("ada") != [0]


@pytest.mark.parametrize(
    "spans", [[(0, 2), (2, 3)], [(0, 2), (0, 1)], [(1, 3, "ORG")], [(3, 1)], [(9, 10)]]
)
def test_the_teacher_refuses_spans_that_it_cannot_teach(spans):
    with pytest.raises(ValueError, match=r"a span is \(first, last\)"):
        teacher_steps(Sentence(WORDS, spans))


def test_the_teacher_takes_spans_in_any_order_and_as_lists():
    steps = teacher_steps(Sentence(WORDS, [[3, 5], (0, 0), (0, 0)]))
    assert steps == teacher_steps(Sentence(WORDS, [(0, 0), (3, 5)]))
