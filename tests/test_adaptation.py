import math
import random

import pytest
import torch
from cases import ROOT, gradients, random_model, sentences, tiny_settings, weights
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from at_bdry import ALIGNMENTS, Adversary, Discriminator, ramp
from data import Sentence
from support.datasets.splits import load_splits, load_target
from support.models.tagger import predict
from support.training.run import Run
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
from support.training.settings import Settings
from support.training.stages import Corpora, departures
from train import train

SOURCE = [Sentence(["Ada", "met", "the", "Bank"], [(0, 0)]), Sentence(["X"], [(0, 0)])]
TARGET = [Sentence(["of", "the", "X"]), Sentence(["met", "."])]


def backward(loss, model, adversary):
    model.zero_grad()
    adversary.zero_grad()
    loss.backward()
    return gradients(model) | gradients(adversary)


@pytest.mark.parametrize("alignment", ALIGNMENTS)
def test_encoder_gets_the_reversed_gradient_discriminator_the_plain_decoder_none(
    alignment,
):
    model, adversary = random_model(), Adversary(8, TARGET, 0.7, alignment)
    source, target = model.inputs.batch(SOURCE), model.inputs.batch(TARGET)
    h_source, h_target = model.encode(source)[1], model.encode(target)[1]
    domain_loss = adversary.domain_loss(source, h_source, target, h_target)
    domain = backward(domain_loss, model, adversary)
    tag = backward(model.loss(source), model, adversary)
    both = backward(adversary.loss(model, source, target, 0.2), model, adversary)
    for name, gradient in both.items():
        if name.startswith("discriminator"):
            assert_close(gradient, domain[name])
        elif name.startswith(("decoder", "pointer")):
            assert name not in domain and torch.equal(gradient, tag[name])
        else:
            assert domain[name].any()
            expected = tag[name] - 0.7 * ramp(0.2) * domain[name]
            assert_close(gradient, expected, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("alignment", ALIGNMENTS)
def test_the_domain_loss_is_equations_9_to_13_one_number_at_a_time(alignment):
    torch.manual_seed(0)
    model, adversary = random_model(), Adversary(8, TARGET, 1, alignment)
    adversary.shares = [0.25, 3.0, 1, 1, 1]
    source, judge = [*SOURCE, Sentence(["of", "."])], adversary.discriminator
    h_source, h_target = torch.randn(3, 4, 8), torch.randn(2, 3, 8)

    def p_target(sentence, h, hidden=()):
        rows = [h[i] for i in range(len(sentence.tokens)) if i not in hidden]
        rows.append(torch.zeros(8))
        e = [
            math.exp(math.tanh(judge.P.weight[0] @ row + judge.P.bias)) for row in rows
        ]
        c = sum(weight / sum(e) * row for weight, row in zip(e, rows, strict=True))
        return 1 / (1 + math.exp(-judge.mlp(c)))

    expected = 0
    with torch.no_grad():
        for sentence, h in zip(source, h_source, strict=True):
            named = [0] if sentence.spans and alignment in ("outside", "both") else []
            share = 3.0 if sentence.spans else 0.25
            share = share if alignment in ("balanced", "both") else 1
            expected -= share * math.log(1 - p_target(sentence, h, named)) / 3 / 2
        for sentence, h in zip(TARGET, h_target, strict=True):
            expected -= math.log(p_target(sentence, h)) / 2 / 2
    s, t = model.inputs.batch(source), model.inputs.batch(TARGET)
    loss = adversary.domain_loss(s, h_source, t, h_target)
    assert loss.item() == pytest.approx(expected, rel=1e-4)


def test_lambda_0_leaves_the_taggers_gradients_as_without_a_target():
    model, adversary = random_model().train(), Adversary(8, TARGET, 0.0, "literal")
    source, target = model.inputs.batch(SOURCE), model.inputs.batch(TARGET)
    torch.manual_seed(0)
    alone = backward(model.loss(source), model, adversary)
    torch.manual_seed(0)
    both = backward(adversary.loss(model, source, target, 1.0), model, adversary)
    assert_close({name: both[name] for name in alone}, alone)


@given(st.integers(0, 6), st.integers(1, 6))
def test_padding_does_not_change_the_discriminators_output(words, padding):
    torch.manual_seed(0)
    discriminator, h = Discriminator(4), torch.randn(1, words + padding, 4)
    mask = torch.arange(words + padding)[None] < words
    assert_close(discriminator(h, mask), discriminator(h[:, :words], mask[:, :words]))


def test_outside_alignment_hides_exactly_the_source_mentions():
    model, adversary = random_model(), Adversary(8, TARGET, 1, "outside")
    source, target = model.inputs.batch(SOURCE), model.inputs.batch(TARGET)
    h = torch.randn(2, 4, 8, requires_grad=True)
    adversary.domain_loss(source, h, target, torch.randn(2, 3, 8)).backward()
    assert h.grad.any(-1).tolist() == [[False, True, True, True], [False] * 4]


@pytest.mark.parametrize(
    "alignment, p, hidden",
    [("both", 0.95, True), ("both", 0.8, False), ("literal", 0.95, False)],
)
def test_a_target_rich_in_sure_mentions_has_them_hidden_too(alignment, p, hidden):
    model, adversary = random_model(), Adversary(8, TARGET, 1, alignment)
    adversary.spare(SOURCE, TARGET[:1], [[(1, 2, p)]])
    source = model.inputs.batch(SOURCE)
    drawn = max(adversary.draw(source, random.Random(1)), key=lambda s: len(s.tokens))
    target = model.inputs.batch([drawn if hidden else TARGET[0]])
    h = torch.randn(1, 3, 8, requires_grad=True)
    adversary.domain_loss(source, torch.randn(2, 4, 8), target, h).backward()
    assert h.grad.any(-1).tolist() == [[True, not hidden, not hidden]]
    assert adversary.report()["target_mentions_hidden"] == hidden


def test_a_target_with_few_names_is_shown_whole():
    adversary = Adversary(8, TARGET, 1, "both")
    adversary.spare(SOURCE, TARGET * 2, [[(2, 2, 0.99)], [], [], []])
    assert not adversary.spared


def test_balancing_gives_the_source_the_targets_mix_of_mention_counts():
    adversary = Adversary(8, TARGET, 1, "balanced")
    source = [Sentence(["a"])] * 200 + [Sentence(["A"], [(0, 0)])] * 800
    adversary.balance(source, [[(0, 0, 0.6)]] * 450 + [[(0, 0, 0.99)]] * 50)
    weighted = [0.2 * adversary.shares[0], 0.8 * adversary.shares[1]]
    assert weighted == pytest.approx([0.9, 0.1], abs=0.01)


@pytest.mark.parametrize("method", ["adversarial", "adapt"])
def test_scrambling_the_targets_labels_leaves_the_weights_identical(method, tmp_path):
    for name, text in dict(
        a="[Zork] beat Quux zork", b="Zork [beat Quux] zork"
    ).items():
        (target := tmp_path / f"target-{name}").mkdir()
        for part in ("train", "dev", "test"):
            (target / f"{part}.txt").write_text(text)
        settings = tiny_settings(
            tmp_path, **{method: True}, target=str(target), rounds=2
        )
        record = train(settings, tmp_path / name)
        assert record["scores"]["target"]["gold"] == 1
        assert "mentions_per_100_target_tokens" in record["history"][0]
    assert weights(tmp_path / "a") == weights(tmp_path / "b")
    if method == "adversarial":
        assert '"zork"' in (tmp_path / "a/model.json").read_text()


def test_adapting_a_saved_source_model_equals_adapting_from_the_start(tmp_path):
    adapt = dict(adapt=True, target="sample/social:test", rounds=2)
    train(tiny_settings(tmp_path), tmp_path / "source")
    train(
        tiny_settings(tmp_path, **adapt, init=str(tmp_path / "source")), tmp_path / "a"
    )
    train(tiny_settings(tmp_path, **adapt), tmp_path / "b")
    assert (
        weights(tmp_path / "a")
        == weights(tmp_path / "b")
        != weights(tmp_path / "source")
    )


@pytest.mark.parametrize("content", ["", "\n \n"])
def test_an_empty_target_is_refused(tmp_path, content):
    (path := tmp_path / "target.txt").write_text(content)
    with pytest.raises(ValueError, match="target is empty"):
        train(
            tiny_settings(tmp_path, adversarial=True, target=str(path)),
            tmp_path / "run",
        )


@pytest.mark.parametrize(
    "content",
    [
        "Ada's here!\n\nso am I\n",
        "Ada B-PER\n's O\nhere O\n! O\n\nso O\nam O\nI O\n",
        '{"text": "Ada\'s here!"}\n{"text": "so am I"}\n',
    ],
)
def test_a_target_is_its_tokens_whether_labelled_or_plain(tmp_path, content):
    (path := tmp_path / "target").write_text(content)
    expected = [Sentence(["Ada", "'s", "here", "!"]), Sentence(["so", "am", "I"])]
    assert load_target(str(path)).train == expected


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
        assert all(ours.teaches(start) == (p >= SURE_NAME) for start, _, p in found)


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
    lessons = SelfTraining(news.train, [lower_case(s) for s in news.dev])
    sentences = lessons(model, 0, random.Random(0))
    assert all(s == lower_case(s) for s in sentences)
    assert sum(len(s.spans) for s in sentences) == sum(len(s.spans) for s in news.train)


def test_lambda_rises_from_0_to_its_weight():
    assert [ramp(p) for p in (0, 0.1, 1)] == pytest.approx([0, 0.462, 1], abs=1e-3)


@pytest.mark.parametrize("length", [5, 40, 75])
def test_the_target_sentences_drawn_are_like_the_sources_in_length(length):
    target = [Sentence(["a"] * n) for n in range(80, 0, -1)]
    source = random_model().inputs.batch([Sentence(["b"] * length)] * 8)
    drawn = Adversary(8, target, 1, "both").draw(source, random.Random(0))
    assert drawn and all(abs(len(s.tokens) - length) <= 10 for s in drawn)


def test_training_follows_the_targets_mentions_from_its_second_epoch(
    tmp_path, monkeypatch
):
    states, report = [], Adversary.report
    monkeypatch.setattr(
        "train.predict", lambda model, text: [[(0, 0, 1.0)]] * len(text)
    )
    monkeypatch.setattr(
        Adversary,
        "report",
        lambda self: states.append((self.shares, self.spared)) or report(self),
    )
    target = str(tmp_path / "corpus")
    train(
        tiny_settings(tmp_path, adversarial=True, target=target, epochs=2),
        tmp_path / "run",
    )
    (even, none), (shares, hidden) = states
    assert even == [1] * 5 and not none
    assert shares[1] > 1 > shares[0] and len(hidden) == 6


def test_the_targets_text_sets_the_rate_of_adaptation(tmp_path):
    settings = tiny_settings(
        tmp_path, adapt=True, target=str(tmp_path / "corpus"), epochs=1, rounds=2
    )
    record = train(settings, tmp_path / "run")
    state = torch.load(tmp_path / "run/checkpoint.pt")["optimiser"]["dense"]
    scale = record["settings"]["rate_scale"]
    assert 0 < scale < 0.5 and record["origins"]["rate_scale"] == "data"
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


def test_only_the_papers_model_is_called_published():
    paper = dict(
        adversarial=True, target="sample/social", alignment="literal", recipe="paper"
    )
    assert departures(Settings.of(**paper)) == "AT-Bdry as published"
    for init in ("bundled", str(ROOT / "tests/format1")):
        run = Run(ROOT / "unused", Settings.of(**paper, init=init), False)
        assert "unlike the paper" in departures(run.settings)


def test_adapting_reads_its_source_once(tmp_path, caplog):
    caplog.set_level("INFO", "bdrybot")
    changes = dict(adapt=True, target="sample/social:test", epochs=1, rounds=2)
    train(tiny_settings(tmp_path, **changes), tmp_path / "run")
    assert caplog.text.count("corpus train: 6 sentences") == 1


@pytest.mark.parametrize("target, tidy", [("news:test", True), ("social", False)])
def test_the_adversary_warns_of_a_tidy_target(target, tidy, caplog):
    settings = Settings.of(
        data="sample/news", adversarial=True, target=f"sample/{target}"
    )
    Corpora().read(settings)
    assert ("as tidy as the source" in caplog.text) == tidy
