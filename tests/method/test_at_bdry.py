import math
import random

import pytest
import torch
from cases import ROOT, gradients, random_model, tiny_flags, weights
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from at_bdry import ALIGNMENTS, Adversary, Discriminator, ramp
from data import Sentence
from support.datasets.splits import load_target
from support.training import open_run
from support.training.report import departures
from support.training.resolve import recipe_settings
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
    domain_loss = adversary.judge(source, h_source, target, h_target)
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
    loss = adversary.judge(s, h_source, t, h_target)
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
    adversary.judge(source, h, target, torch.randn(2, 3, 8)).backward()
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
    adversary.judge(source, torch.randn(2, 4, 8), target, h).backward()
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
        rounds = {"rounds": 2} if method == "adapt" else {}
        settings = tiny_flags(tmp_path, **{method: True}, target=str(target), **rounds)
        record = train(tmp_path / name, **settings)
        assert record["scores"]["target"]["gold"] == 1
        assert "mentions_per_100_target_tokens" in record["history"][0]
    assert weights(tmp_path / "a") == weights(tmp_path / "b")
    if method == "adversarial":
        assert '"zork"' in (tmp_path / "a/model.json").read_text()


@pytest.mark.parametrize("content", ["", "\n \n"])
def test_an_empty_target_is_refused(tmp_path, content):
    (path := tmp_path / "target.txt").write_text(content)
    with pytest.raises(ValueError, match="target is empty"):
        train(
            tmp_path / "run", **tiny_flags(tmp_path, adversarial=True, target=str(path))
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
        tmp_path / "run",
        **tiny_flags(tmp_path, adversarial=True, target=target, epochs=2),
    )
    (even, none), (shares, hidden) = states
    assert even == [1] * 5 and not none
    assert shares[1] > 1 > shares[0] and len(hidden) == 6


def test_only_the_papers_model_is_called_published():
    paper = dict(
        adversarial=True, target="sample/social", alignment="literal", recipe="paper"
    )
    assert departures(recipe_settings(**paper)) == "AT-Bdry as published"
    for init in ("bundled", str(ROOT / "tests/format1")):
        run = open_run(ROOT / "unused", None, **paper, data="sample/news", init=init)
        assert "unlike the paper" in departures(run.settings)


def test_the_adversary_is_at_work_towards_edited_text_too():
    flags = dict(data="sample/news", adversarial=True, target="sample/news:test")
    assert open_run(ROOT / "unused", **flags).settings.domain_weight == 1


def test_an_unknown_alignment_is_refused():
    with pytest.raises(ValueError, match="literal.*'Both'"):
        Adversary(8, TARGET, 1.0, "Both")
