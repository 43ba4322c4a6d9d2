"""Part 1 of the lab: spans, teacher forcing and F1.

In every part, each step has a case that you can check on paper, and a property. For a
test marked @given, the library Hypothesis makes up inputs and tries to break it.
"""

import pytest
from cases import sentences
from hypothesis import given
from hypothesis import strategies as st

from data import Sentence, tags_to_spans, teacher_steps
from metrics import Score, count

TOKENS = "Michael Jeffrey Jordan was born in Brooklyn , New York .".split()
EXAMPLE = Sentence(TOKENS, [(0, 2), (6, 6), (8, 9)])


@pytest.mark.parametrize(
    "tags, spans, rule",
    [
        ("O B-PER I-PER O B-LOC", [(1, 2), (4, 4)], "a span includes its last word"),
        ("B-X B-X I-X", [(0, 0), (1, 2)], "B always begins a mention"),
        ("I-X O I-X I-X", [(0, 0), (2, 3)], "an I with nothing to continue begins one"),
        ("I-LOC I-ORG I-ORG", [(0, 0), (1, 2)], "another type begins a mention"),
        ("B-X E-X I-X S-X I-X", [(0, 1), (2, 2), (3, 3), (4, 4)], "E and S finish one"),
        ("B-X L-X U-X PER PER", [(0, 1), (2, 2), (3, 4)], "the empty role is like I"),
        ("B I O I", [(0, 1), (3, 3)], "a tag need not have a type"),
    ],
)
def test_step_1_tags_give_their_spans(tags, spans, rule):
    assert tags_to_spans(tags.split()) == spans, f"{tags}: {rule}"


@given(sentences())
def test_step_1_any_spans_survive_being_written_as_tags(sentence):
    tags = ["O"] * len(sentence.tokens)
    for first, last in sentence.spans:
        tags[first : last + 1] = ["B-X"] + ["I-X"] * (last - first)
    assert tags_to_spans(tags) == sentence.spans, f"the tags are {tags}"


def test_step_2_the_papers_example_has_eight_steps():
    expected = [(0, 2), (3, None), (4, None), (5, None), (6, 6), (7, None), (8, 9)]
    rule = "section 3.3: the decoder does not read a mention's later words"
    assert teacher_steps(EXAMPLE) == [*expected, (10, None)], rule


@given(sentences())
def test_step_2_the_steps_cover_each_word_once_and_hold_the_spans(sentence):
    steps = teacher_steps(Sentence(sentence.tokens, sentence.spans[::-1]))
    mentions = [step for step in steps if step[1] is not None]
    assert mentions == sentence.spans, "section 3.5: each mention is one step"
    covered = [i for start, end in steps for i in range(start, (end or start) + 1)]
    words = list(range(len(sentence.tokens)))
    assert covered == words, "section 3.3: a step covers a mention, or one other word"


def test_step_3_a_mention_needs_both_of_its_ends():
    found = [[(0, 1, 0.9), (6, 6, 0.8)], []]
    counts = count([EXAMPLE, Sentence(["Ada"], [(0, 0)])], found)
    rule = "section 4.1: a row is (correct, found, gold)"
    assert counts.tolist() == [[1, 2, 3], [0, 0, 1]], rule


def test_step_3_a_mention_listed_twice_counts_once():
    assert count([EXAMPLE], [[(6, 6, 0.9), (6, 6, 0.8)]]).tolist() == [[1, 1, 3]]


def test_step_3_f1_of_one_right_answer_in_two_with_three_to_find():
    rule = "section 4.1: F1 for a precision of 1/2 and a recall of 1/3"
    assert Score(correct=1, found=2, gold=3).f1 == pytest.approx(0.4), rule


def test_step_3_an_empty_corpus_scores_0():
    assert count([], []).shape == (0, 3)
    assert Score(correct=0, found=0, gold=0).f1 == 0
    assert Score(correct=0, found=2, gold=3).f1 == 0


@given(sentences(), st.integers(0, 3), st.integers(0, 3))
def test_step_3_misses_and_wrong_ends_are_counted_apart(sentence, missed, wrong):
    right = sentence.spans[missed:]
    found = right + [(0, 50 + i) for i in range(wrong)]
    score = Score.of(count([sentence], [found]))
    assert score == Score(len(right), len(found), len(sentence.spans))
    if right:
        rule = "section 4.1: F1 is the harmonic mean of precision and recall"
        inverses = 1 / score.precision + 1 / score.recall
        assert 2 / score.f1 == pytest.approx(inverses), rule
