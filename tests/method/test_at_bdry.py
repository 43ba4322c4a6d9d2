import math
import random

import pytest
import torch
from cases import gradients, random_model
from torch.testing import assert_close

import at_bdry
from at_bdry import ALIGNMENTS, Adversary, LiteralAdversary, ramp
from data import Sentence

SOURCE = [Sentence(["Ada", "met", "the", "Bank"], [(0, 0)]), Sentence(["X"], [(0, 0)])]
TARGET = [Sentence(["of", "the", "X"]), Sentence(["met", "."])]


def backward(loss, model, adversary):
    model.zero_grad()
    adversary.zero_grad()
    loss.backward()
    return gradients(model) | gradients(adversary)


@pytest.mark.parametrize("alignment", ALIGNMENTS)
def test_eq_14_and_15_reverse_the_encoders_gradient_and_leave_the_decoders_alone(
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
def test_eq_9_to_13_one_number_at_a_time(alignment):
    torch.manual_seed(0)
    model, adversary = random_model(), Adversary(8, TARGET, 1, alignment)
    if alignment in ("balanced", "both"):
        adversary.importance = [0.25, 3.0, 1, 1, 1]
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
    adversary.follow(SOURCE, TARGET[:1], [[(1, 2, p)]])
    source = model.inputs.batch(SOURCE)
    drawn = max(adversary.draw(source, random.Random(1)), key=lambda s: len(s.tokens))
    target = model.inputs.batch([drawn if hidden else TARGET[0]])
    h = torch.randn(1, 3, 8, requires_grad=True)
    adversary.judge(source, torch.randn(2, 4, 8), target, h).backward()
    assert h.grad.any(-1).tolist() == [[True, not hidden, not hidden]]
    assert adversary.report()["target_mentions_hidden"] == hidden


def test_a_target_with_few_names_is_shown_whole():
    adversary = Adversary(8, TARGET, 1, "both")
    adversary.follow(SOURCE, TARGET * 2, [[(2, 2, 0.99)], [], [], []])
    assert adversary.target == TARGET[::-1]


@pytest.mark.parametrize("alignment", ALIGNMENTS)
def test_balancing_gives_the_source_the_targets_mix_of_mention_counts(alignment):
    adversary = Adversary(8, TARGET, 1, alignment)
    source = [Sentence(["a"])] * 200 + [Sentence(["A"], [(0, 0)])] * 800
    found = [[(0, 0, 0.6)]] * 450 + [[(0, 0, 0.99)]] * 50
    adversary.follow(source, TARGET * 250, found)
    weighted = [0.2 * adversary.importance[0], 0.8 * adversary.importance[1]]
    mix = [0.9, 0.1] if alignment in ("balanced", "both") else [0.2, 0.8]
    assert weighted == pytest.approx(mix, abs=0.01)


def test_lambda_rises_from_0_to_its_weight():
    assert [ramp(p) for p in (0, 0.1, 1)] == pytest.approx([0, 0.462, 1], abs=1e-3)


@pytest.mark.parametrize("length", [5, 40, 75])
def test_the_target_sentences_drawn_are_like_the_sources_in_length(length):
    target = [Sentence(["a"] * n) for n in range(80, 0, -1)]
    source = random_model().inputs.batch([Sentence(["b"] * length)] * 8)
    drawn = Adversary(8, target, 1, "both").draw(source, random.Random(0))
    assert drawn and all(abs(len(s.tokens) - length) <= 10 for s in drawn)


def test_an_unknown_alignment_is_refused():
    with pytest.raises(ValueError, match="literal.*'Both'"):
        Adversary(8, TARGET, 1.0, "Both")


def test_draw_gives_half_the_sources_words_and_other_sentences_each_time():
    target = [Sentence([str(i)] * 6) for i in range(40)]
    source = random_model().inputs.batch([Sentence(["b"] * 6)] * 8)
    adversary, rng = LiteralAdversary(8, target, 1), random.Random(0)
    draws = [[s.tokens[0] for s in adversary.draw(source, rng)] for _ in range(2)]
    assert [len(set(drawn)) for drawn in draws] == [4, 4] and draws[0] != draws[1]


def losses_of(adversary):
    model = random_model()
    source, target = model.inputs.batch(SOURCE), model.inputs.batch(TARGET)
    return adversary.loss(model, source, target, 0.5), model.loss(source)


@pytest.mark.parametrize("kind", [LiteralAdversary, Adversary])
def test_eq_13_is_written_once(kind, monkeypatch):
    monkeypatch.setattr(at_bdry, "domain_loss", lambda *_: torch.tensor(7.0))
    both, tag_loss = losses_of(kind(8, TARGET, 1))
    assert_close(both, tag_loss + 7)


def test_the_published_adversary_is_our_literal_one_and_follows_nothing():
    published, ours = LiteralAdversary(8, TARGET, 1), Adversary(8, TARGET, 1, "literal")
    ours.load_state_dict(published.state_dict())
    published.follow(SOURCE, TARGET, [[(0, 0, 1.0)]] * 2)
    assert losses_of(published) == losses_of(ours)
    assert published.target == TARGET[::-1]


@pytest.mark.parametrize("kind", [LiteralAdversary, Adversary])
def test_the_report_has_the_means_of_the_steps_since_the_last(kind):
    adversary = kind(8, TARGET, 2)
    losses_of(adversary)
    adversary.report()
    answers = [torch.tensor([-1.0, -1]), torch.tensor([1.0, 1, 1, -1])]  # one is wrong
    adversary.discriminator.forward = lambda h, mask: answers.pop(0)
    both, tag_loss = losses_of(adversary)
    report = adversary.report()
    assert report["domain_loss"] == pytest.approx((both - tag_loss).item(), abs=1e-4)
    assert report["discriminator_accuracy"] == (1 + 3 / 4) / 2
    assert report["lambda"] == 2 * ramp(0.5)


def test_the_targets_labels_are_never_kept():
    assert not any(sentence.spans for sentence in Adversary(8, SOURCE, 1).target)


def loss_of_words(source, alignment, judges_words):
    """Each word's loss is log 2. A source sentence with one mention has weight 2."""
    adversary = Adversary(8, TARGET, 1, alignment)
    adversary.judges_words = judges_words
    adversary.importance = [0, 2, 0, 0, 0]
    adversary.discriminator.forward = lambda h, mask: torch.zeros(mask.sum())
    batch = random_model().inputs.batch(source)
    h = torch.zeros(*batch.words.shape, 8)
    return adversary.judge(batch, h, batch, h).item() / math.log(2)


def test_a_word_that_is_judged_has_its_sentences_weight():
    source = [SOURCE[0], Sentence(["of"])]
    assert loss_of_words(source, "balanced", True) == pytest.approx((4 * 2 / 5 + 1) / 2)


def test_words_are_not_taken_for_sentences_when_there_are_as_many():
    source = [Sentence(["of", "the"]), SOURCE[1]]  # two words lie outside mentions
    assert loss_of_words(source, "both", True) == pytest.approx((2 / 3 + 1) / 2)
    with pytest.raises(ValueError, match="judges_words = True"):
        loss_of_words(source, "both", False)


@pytest.mark.parametrize("alignment", ["outside", "both"])
def test_a_discriminator_never_gets_a_sentence_with_no_word_shown(alignment):
    adversary = Adversary(8, TARGET, 1, alignment)
    adversary.discriminator.forward = lambda h, mask: (
        (h[..., 0] * mask).sum(1) / mask.sum(1)
    )
    batch, h = random_model().inputs.batch(SOURCE), torch.randn(2, 4, 8)
    assert adversary.judge(batch, h, batch, h).isfinite()
