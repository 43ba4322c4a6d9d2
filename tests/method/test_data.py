import random

import pytest
from cases import WORDS, random_model
from hypothesis import given
from hypothesis import strategies as st

from data import (
    WORD_END,
    WORD_START,
    Sentence,
    Vocabulary,
    common_characters,
    group_by_length,
    read_conll,
    split_word,
    teacher_steps,
    teacher_tensors,
)


def test_read_conll_keeps_neighbours_apart_and_needs_no_last_line_end(file):
    path = file("-DOCSTART- O\n\nUK I-LOC\nPost I-ORG\nOffice\xa0X I-ORG")
    assert read_conll(path) == [
        Sentence(["UK", "Post", "Office\xa0X"], [(0, 0), (1, 2)])
    ]


@pytest.mark.parametrize("line", ["ran", "ran 0", "ran VBD"])
def test_read_conll_names_a_line_without_a_tag(file, line):
    with pytest.raises(ValueError, match="a.csv, line 2: expected a word and a tag"):
        read_conll(file(f"Ada B-PER\n{line}\n"))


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
        teacher_tensors(random_model().inputs.batch([Sentence(WORDS, spans)]))


def test_the_teacher_takes_spans_in_any_order_and_as_lists():
    steps = teacher_steps(Sentence(WORDS, [[3, 5], (0, 0), (0, 0)]))
    assert steps == teacher_steps(Sentence(WORDS, [(0, 0), (3, 5)]))


def test_groups_are_of_like_length_and_come_in_any_order():
    lengths = [1, 5, 9] * 12
    groups = group_by_length(lengths, 4, 99, random.Random(0))
    sizes = [{lengths[i] for i in group} for group in groups]
    assert all(len(size) == 1 for size in sizes)
    assert sizes != sorted(sizes, key=min)


def test_a_word_is_looked_up_as_written_before_it_is_in_lower_case():
    vocabulary = Vocabulary(["us", "US"], [], 0)
    assert [vocabulary.rows(word) for word in ("US", "Us", "we")] == [[2], [1], [0]]


def test_a_long_word_is_spelled_by_its_two_ends():
    a, b = Vocabulary([], ["a", "b"], 0).char_ids.values()
    spelled = Vocabulary([], ["a", "b"], 0).spell("a" * 30 + "b" * 30)
    assert spelled == [WORD_START, *[a] * 10, *[b] * 10, WORD_END]


def test_a_character_seen_once_stays_unknown():
    assert common_characters([Sentence(["ab", "bc"]), Sentence(["c"])]) == ["b", "c"]


def test_a_word_is_split_into_its_longest_pieces():
    ids = {"o": 1, "os": 2, "lo": 3, "##lo": 4, "-": 5}
    assert (split_word("oslo-lo", ids), split_word("x", ids)) == ([2, 4, 5, 3], [0])
