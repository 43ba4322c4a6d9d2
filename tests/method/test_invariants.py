"""What decoding promises, whatever the weights: pytest tests/method/test_invariants.py

Each test states a property, and `@given` has Hypothesis try it on many inputs. From
cases.py, `models` are tiny untrained ones of every shape, and `corpora` are a few short
sentences with any legal spans. When a property fails, Hypothesis shrinks the input and
prints the smallest one that it can find.

A property that only forbids is true of a decoder that finds nothing. So those come
first, and then the ones that demand.
"""

from itertools import islice, pairwise

import pytest
import torch
from cases import assert_same_mentions, corpora, decoded, models
from hypothesis import given

from data import teacher_steps

# ------------------------------------------------------------- What must never happen


@given(models, corpora)
def test_an_end_is_at_or_after_its_start(model, corpus):
    for found in decoded(model, corpus):
        assert all(start <= end for start, end, _ in found)


@given(models, corpora)
def test_a_mention_lies_in_its_sentence_and_has_a_probability(model, corpus):
    for sentence, found in zip(corpus, decoded(model, corpus), strict=True):
        for start, end, probability in found:
            assert start >= 0 and end < len(sentence.tokens)
            assert 0 < probability <= 1


@given(models, corpora)
def test_mentions_are_in_order_and_never_overlap(model, corpus):
    for found in decoded(model, corpus):
        assert all(before[1] < after[0] for before, after in pairwise(found))


@given(models, corpora)
def test_a_sentence_gets_the_same_alone_and_in_any_batch(model, corpus):
    for sentence, found in zip(corpus, decoded(model, corpus), strict=True):
        assert_same_mentions(found, decoded(model, [sentence])[0])


# ------------------------------------------------------------------- What must happen


def pointing_as_the_teacher(starts, d, batch, h, G1h):
    """In place of BdryBot.log_p_of_ends: sure of the right end from each start."""
    B, N = batch.words.shape
    # Inside a mention the teacher says nothing. There we tempt the decoder with a
    # mention of one word, which it must skip.
    ends = torch.arange(N).repeat(B, 1)
    for row, sentence in zip(ends, batch.sentences, strict=True):
        row[len(sentence.tokens) :] = N
        for start, end in teacher_steps(sentence):
            row[start] = N if end is None else end
    return torch.eye(N + 1)[ends.gather(1, starts)].log()


@given(models, corpora)
def test_any_legal_spans_come_back_if_the_pointer_points_to_them(model, corpus):
    model.log_p_of_ends = pointing_as_the_teacher
    for sentence, found in zip(corpus, decoded(model, corpus), strict=True):
        assert [mention[:2] for mention in found] == sentence.spans
        walked = islice(model.walk(sentence), 99)  # a broken walk may never end
        assert [mention[:2] for mention in walked] == sentence.spans


@given(models, corpora)
def test_eq_9_each_starts_probabilities_sum_to_one_over_its_legal_ends(model, corpus):
    log_p = model(model.inputs.batch(corpus)).detach()  # (B, N, N+1)
    sentinel = log_p.size(1)
    for sentence, rows in zip(corpus, log_p, strict=True):
        length = len(sentence.tokens)
        for start in range(length):
            legal = [*range(start, length), sentinel]
            assert rows[start].isfinite().nonzero().flatten().tolist() == legal
            assert rows[start, legal].exp().sum().item() == pytest.approx(1, abs=1e-5)


@given(models, corpora)
def test_batched_decoding_equals_the_walk_of_section_3_4(model, corpus):
    for sentence, found in zip(corpus, decoded(model, corpus), strict=True):
        assert_same_mentions(found, list(islice(model.walk(sentence), 99)))
