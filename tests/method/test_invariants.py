"""What holds for the mentions of any model, whatever its weights."""

from itertools import pairwise

from cases import assert_same_mentions, corpora, models
from hypothesis import given

from support.models.tagger import predict


@given(models, corpora)
def test_an_end_is_at_or_after_its_start(model, corpus):
    for found in predict(model, corpus):
        assert all(start <= end for start, end, _ in found)


@given(models, corpora)
def test_a_mention_lies_in_its_sentence_and_has_a_probability(model, corpus):
    for sentence, found in zip(corpus, predict(model, corpus), strict=True):
        for start, end, probability in found:
            assert start >= 0 and end < len(sentence.tokens)
            assert 0 < probability <= 1


@given(models, corpora)
def test_mentions_are_in_order_and_never_overlap(model, corpus):
    for found in predict(model, corpus):
        assert all(before[1] < after[0] for before, after in pairwise(found))


@given(models, corpora)
def test_a_sentence_gets_the_same_alone_and_in_any_batch(model, corpus):
    for sentence, found in zip(corpus, predict(model, corpus), strict=True):
        assert_same_mentions(found, predict(model, [sentence])[0])
