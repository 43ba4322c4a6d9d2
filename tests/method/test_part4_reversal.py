"""Part 4 of the lab: equations (9)-(15) of the AT-Bdry paper."""

from math import atanh, log

import torch
from cases import check, corpora, random_model, random_tensor, seeds, set_weights
from hypothesis import given, settings
from hypothesis import strategies as st

from at_bdry import (
    Discriminator,
    LiteralAdversary,
    domain_loss_terms,
    objective,
    reverse_gradient,
)

lambdas = st.sampled_from([0.0, 0.3, 1.0, 2.0])


def test_step_13_the_attention_takes_in_the_sentinel_and_no_padding():
    """A state of 3 scores log 2, and a state of 0 scores 0. The MLP doubles c."""
    discriminator = set_weights(
        Discriminator(1), P_weight=atanh(log(2)) / 3, mlp_0_weight=1, mlp_2_weight=2
    )
    h = torch.tensor([[3.0, 0], [3, 9]])[..., None]
    got = discriminator(h, torch.tensor([[True, True], [True, False]]))
    rule = "AT eq. (9)-(11), where omega is [1/2, 1/4, 1/4] and then [2/3, 0, 1/3]"
    check(got, [3, 4], rule)


@given(seeds, st.integers(1, 6), st.integers(1, 6))
def test_step_13_neither_padding_nor_word_order_matters(seed, words, padding):
    torch.manual_seed(seed)
    discriminator, h = Discriminator(4), torch.randn(1, words + padding, 4)
    mask = torch.arange(words + padding)[None] < words
    plain = discriminator(h[:, :words].flip(1), mask[:, :words])
    assert plain.shape == (1,), "AT eq. (11) gives one value for each sentence"
    check(discriminator(h, mask), plain, "AT eq. (9) and (10)")


def test_step_14_a_sentence_costs_more_the_less_likely_its_true_domain():
    """The log-odds log 3 mean that "target" has a probability of 3/4."""
    source, target = torch.tensor([log(3), 0]), torch.tensor([log(3)])
    of_source, of_target = domain_loss_terms(source, target)
    check(of_source, [log(4), log(2)], "AT eq. (13), for the source's sentences")
    check(of_target, [log(4 / 3)], "AT eq. (13), for the target's sentences")


def test_step_14_a_sure_discriminator_has_a_finite_loss():
    sure = torch.tensor([200.0, -200])
    terms = torch.stack(domain_loss_terms(sure, sure))
    check(terms, [[200, 0], [0, 200]], "AT eq. (13), for the log-odds 200 and -200")


@given(seeds)
def test_step_14_the_two_domains_probabilities_sum_to_one(seed):
    log_odds = 3 * random_tensor(seed, 4)
    of_source, of_target = domain_loss_terms(log_odds, log_odds)
    total = (-of_source).exp() + (-of_target).exp()
    check(total, torch.ones(4), "AT eq. (13): p(source) + p(target)")


def test_step_15_only_the_gradient_below_the_layer_changes():
    below = torch.tensor(2.0, requires_grad=True)  # like the encoder
    above = torch.tensor(3.0, requires_grad=True)  # like the discriminator
    loss = above * reverse_gradient(below, 0.5)
    check(loss, 6, "AT section 3.5: the loss")
    loss.backward()
    check(above.grad, 2, "AT eq. (15): the gradient above the layer")
    check(below.grad, -1.5, "AT eq. (14): the gradient below it, with lambda 0.5")


@given(seeds, lambdas)
def test_step_15_two_layers_in_a_row_undo_the_reversal(seed, weight):
    h, gradient = random_tensor(seed, 2, 3, 4)
    result = reverse_gradient(reverse_gradient(h.requires_grad_(), weight), 0.5)
    check(result, h, "AT section 3.5: the states that the discriminator gets")
    result.backward(gradient)
    check(h.grad, gradient * weight / 2, "AT eq. (14), applied twice")


class TwoWeights:
    """A model whose batches are single numbers."""

    def __init__(self):
        self.encoder = torch.tensor(2.0, requires_grad=True)
        self.decoder = torch.tensor(3.0, requires_grad=True)

    def encode(self, batch):
        return batch, self.encoder * batch

    def tag_loss(self, batch, x, h):
        return self.decoder * h

    def loss(self, batch):
        return self.tag_loss(batch, *self.encode(batch))


def test_step_16_three_sets_of_weights_get_three_gradients():
    """The tag loss is 3 * 2 * 1, and the domain loss is 4 * (2 * 10 - 2 * 1)."""
    model, discriminator = TwoWeights(), torch.tensor(4.0, requires_grad=True)

    def judge(source, h_source, target, h_target):
        assert (source, target) == (1, 10), "judge takes the source batch first"
        return discriminator * (h_target - h_source)

    loss = objective(model, 1, 10, 0.5, judge)
    check(loss, 6 + 72, "AT eq. (12) and (13): the value, with lambda 0.5")
    loss.backward()
    check(model.decoder.grad, 2, "AT eq. (14): the decoder's gradient")
    check(model.encoder.grad, 3 - 0.5 * 36, "AT eq. (14): the encoder's gradient")
    check(discriminator.grad, 18, "AT eq. (15): the discriminator's gradient")


@settings(max_examples=10)
@given(seeds, corpora, corpora, lambdas)
def test_step_16_the_model_lowers_e_and_the_discriminator_its_own_loss(
    seed, source, target, weight
):
    model, adversary = random_model(seed, layers=1), LiteralAdversary(8, target, weight)
    source, target = model.inputs.batch(source), model.inputs.batch(target)
    R, P = model.encoder[0].gru.R_h, adversary.discriminator.P.weight
    states = model.encode(source)[1], model.encode(target)[1]
    domain_loss = adversary.judge(source, states[0], target, states[1])
    E = model.loss(source) - weight * domain_loss
    [of_R] = torch.autograd.grad(E, R, retain_graph=True)
    [of_P] = torch.autograd.grad(domain_loss, P)
    objective(model, source, target, weight, adversary.judge).backward()
    check(R.grad, of_R, "AT eq. (14): the gradient of one of the encoder's matrices")
    check(P.grad, of_P, "AT eq. (15): the gradient of the discriminator's P")
