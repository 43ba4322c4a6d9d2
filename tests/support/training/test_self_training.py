"""--adapt: its noise, its pseudo-labels and its rounds."""

import random

import pytest
import torch
from cases import random_model, sentences, tiny_flags, weights
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from data import Sentence
from support.datasets.splits import load_splits, load_target
from support.models.tagger import predict
from support.training.self_training import (
    SURE_NAME,
    PseudoLabelled,
    SelfTraining,
    add_capitals,
    answers,
    insert,
    label,
    lower_case,
    lower_names,
    odd_tokens,
    rename,
)
from train import train


@pytest.mark.slow
def test_adapting_a_saved_source_model_equals_adapting_from_the_start(tmp_path):
    adapt = dict(adapt=True, target="sample/social:test", rounds=2)
    train(tmp_path / "source", **tiny_flags(tmp_path))
    train(
        tmp_path / "a", **tiny_flags(tmp_path, **adapt, init=str(tmp_path / "source"))
    )
    train(tmp_path / "b", **tiny_flags(tmp_path, **adapt))
    assert (
        weights(tmp_path / "a")
        == weights(tmp_path / "b")
        != weights(tmp_path / "source")
    )


def names(sentence):
    return [sentence.tokens[first : last + 1] for first, last in sentence.spans]


@given(sentences(), st.randoms())
def test_noise_keeps_the_labels_true(sentence, rng):
    assert names(insert(sentence, ["RT", "@x"], rng)) == names(sentence)
    assert (
        str(names(add_capitals(sentence, rng))).lower() == str(names(sentence)).lower()
    )
    quiet = lower_names(sentence, 1, rng)
    assert names(quiet) == names(lower_case(sentence)) and quiet.spans == sentence.spans
    if sentence.spans:
        pairs = zip(
            names(rename(sentence, ["N", "M"], rng)), names(sentence), strict=True
        )
        assert [new for new, old in pairs if new != old] == [["N", "M"]]


def test_its_own_labels_are_the_models_mentions_with_the_unsure_ones_doubted():
    model, text = random_model(3), load_target("sample/social").train
    rows = zip(text, answers(model, text), strict=True)
    labelled = [label(s.tokens, row, set(), strict=False) for s, row in rows]
    for ours, found in zip(labelled, predict(model, text), strict=True):
        assert ours.spans == [m[:2] for m in found]
        assert all((i in ours.masked) == (p < SURE_NAME) for i, _, p in found)


def test_where_capitals_mean_little_a_weak_mention_is_taught_as_none():
    tokens = ["Ada", "Bo", "Cy", "so", "@x"]
    row = [(0, 0.95), (1, 0.85), (2, 0.6), (5, 0.85), (4, 0.99)]
    usual, strict = (label(tokens, row, {"@x"}, strict) for strict in (False, True))
    assert (usual.spans, usual.masked) == ([(0, 0), (1, 1), (2, 2)], {2, 3})
    assert (strict.spans, strict.masked) == ([(0, 0), (1, 1)], set())


def test_a_doubted_step_is_left_out_of_the_loss():
    model, tokens = random_model(), ["Ada", "met", "X"]
    batch = model.inputs.batch([PseudoLabelled(tokens, [(0, 0)], frozenset([2]))])
    log_p = model.point(batch, *model.encode(batch), torch.tensor([[0, 1, 2]]))[0]
    assert_close(model.loss(batch), -log_p[0, 0] - log_p[1, 3])


def test_markup_is_odd_but_a_frequent_new_name_is_not():
    target = [Sentence(["RT", "@ada", "Zork", "won", ":)"])] * 10
    assert odd_tokens([Sentence(["won"])], target) == {"RT", "@ada", ":)"}


def test_tidy_text_gets_no_noise_and_untidy_text_does():
    news, model = load_splits(["sample/news"]), random_model()
    tidy = SelfTraining(news.train, news.dev)
    untidy = SelfTraining(news.train, load_target("sample/social").train)
    assert tidy.capitalising + tidy.inserting < 0.05
    assert tidy.rate_scale < 0.04 and untidy.rate_scale == 1
    assert SelfTraining([], untidy.target).rate_scale == 0.1
    assert untidy.capitalising > 0.3 and untidy.inserting > 0.1
    assert len(untidy(model, 0, random.Random(0))) == len(news.train)


def test_beside_a_source_tidy_text_teaches_few_of_its_own_labels():
    news, model, rng = load_splits(["sample/news"]), random_model(), random.Random(0)
    beside, alone = (
        sum(
            isinstance(s, PseudoLabelled)
            for s in SelfTraining(source, news.dev)(model, 1, rng)
        )
        for source in (news.train, [])
    )
    assert beside < alone / 5 and alone == len(news.dev)


def test_a_target_without_capitals_takes_them_from_the_source():
    news, model = load_splits(["sample/news"]), random_model()
    adapting = SelfTraining(news.train, [lower_case(s) for s in news.dev])
    sentences = adapting(model, 0, random.Random(0))
    assert all(s == lower_case(s) for s in sentences)
    assert sum(len(s.spans) for s in sentences) == sum(len(s.spans) for s in news.train)


def test_the_targets_text_sets_the_rate_of_adaptation(tmp_path):
    settings = tiny_flags(
        tmp_path, adapt=True, target=str(tmp_path / "corpus"), epochs=1, rounds=2
    )
    record = train(tmp_path / "run", **settings)
    state = torch.load(tmp_path / "run/checkpoint.pt")["learner"]["adam"]
    scale = record["settings"]["rate_scale"]
    assert 0 < scale < 0.5
    assert state["param_groups"][0]["lr"] == pytest.approx(0.002 * scale / 1.09)


def self_trained(monkeypatch, tokens, row):
    """What a round adds for a target of one sentence, given the model's answers."""
    monkeypatch.setattr(
        "support.training.self_training.answers", lambda _, text: [row] * len(text)
    )
    source = [Sentence(["Zed", "met", "nobody"], [(0, 0)])]
    return SelfTraining(source, [Sentence(tokens)])(None, 1, random.Random(0))[1:]


def test_stray_capitals_in_the_target_make_a_round_strict(monkeypatch):
    row = [(0, 0.6), (2, 0.99)]
    [calm] = self_trained(monkeypatch, ["ada", "met"], row)
    [stray] = self_trained(monkeypatch, ["Ada", "MET"], row)
    assert (calm.spans, calm.masked, stray.spans, stray.masked) == (
        [(0, 0)],
        {0},
        [],
        set(),
    )


def test_a_sure_sentence_is_added_again_with_a_name_of_the_source(monkeypatch):
    added = self_trained(monkeypatch, ["ada", "met"], [(0, 0.99), (2, 0.99)])
    assert [s.tokens[0].lower() for s in added] == ["zed", "ada"]


def test_adapting_reads_its_source_once(tmp_path, caplog):
    caplog.set_level("INFO", "bdrybot")
    changes = dict(adapt=True, target="sample/social:test", epochs=1, rounds=2)
    train(tmp_path / "run", **tiny_flags(tmp_path, **changes))
    assert caplog.text.count("corpus train: 6 sentences") == 1
