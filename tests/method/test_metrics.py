import numpy as np
import pytest
from cases import sentences
from hypothesis import given
from hypothesis import strategies as st

from data import Sentence
from metrics import Score, bootstrap_interval, count, paired_test, pool_duplicates


@given(st.lists(st.tuples(sentences(), sentences()), max_size=6))
def test_f1_equals_a_brute_force_count(pairs):
    correct = sum(
        a == b for gold, found in pairs for a in gold.spans for b in found.spans
    )
    gold, found = (sum(len(pair[i].spans) for pair in pairs) for i in (0, 1))
    score = Score.of(count([g for g, _ in pairs], [f.spans for _, f in pairs]))
    assert (score.correct, score.found, score.gold) == (correct, found, gold)
    P, R = (correct / found, correct / gold) if correct else (0, 0)
    assert (score.precision, score.recall) == (P, R)
    assert score.f1 == pytest.approx(2 * P * R / (P + R) if correct else 0)


def test_the_interval_is_the_binomial_one_when_each_sentence_has_one_mention():
    counts = np.array([[1, 1, 1]] * 320 + [[0, 1, 1]] * 80)
    half = 1.96 * (0.8 * 0.2 / 400) ** 0.5
    assert bootstrap_interval(counts) == pytest.approx(
        (0.8 - half, 0.8 + half), abs=0.006
    )


def test_the_paired_test_is_the_sign_test_when_each_sentence_has_one_mention():
    right, wrong = [[1, 1, 1]], [[0, 1, 1]]
    a, b = np.array(right * 30), np.array(right * 26 + wrong * 4)
    assert paired_test(a, b) == pytest.approx(2 / 2**4, abs=0.02)
    assert paired_test(a, a) == 1
    with pytest.raises(ValueError, match="same corpus"):
        paired_test(a, b[1:])


def test_the_paired_test_is_two_sided():
    a, b = np.array([[1, 1, 1]] * 8), np.array([[0, 1, 1]] * 8)
    assert paired_test(a, b) == paired_test(b, a) < 0.02


def test_the_counts_of_duplicates_are_added_up():
    gold = [Sentence(["a", "b"]), Sentence(["c"]), Sentence(["ab"])]
    assert pool_duplicates(gold, np.eye(3, dtype=int)).tolist() == [
        [1, 0, 1],
        [0, 1, 0],
    ]
