"""Part 2 of the lab: the character CNN, and equations (1)-(5) of the BdryBot paper."""

from math import atanh, log, tanh

import torch
from cases import WORDS, check, random_model, random_tensor, seeds, set_weights
from hypothesis import given
from hypothesis import strategies as st

from bdry import GRU, BiGRU, CharCNN, Config
from data import PAD, Sentence


def test_step_4_each_filter_keeps_its_best_match():
    """The characters 1, 2 and 3 have the embeddings 0.1, 0.5 and -0.4."""
    cnn = CharCNN(4, Config(char_windows=(1, 2), char_filters=2, char_width=1))
    set_weights(
        cnn,
        embed_weight=[[0], [0.1], [0.5], [-0.4]],
        convolutions_0_weight=[[1]],  # this filter gives one character's embedding
        convolutions_1_weight=[[1, -1]],  # and this one the first minus the second
    )
    got = cnn(torch.tensor([[1, 2, 3], [3, PAD, PAD]]))
    first = [tanh(max(0.1, 0.5, -0.4)), tanh(max(0.1 - 0.5, 0.5 + 0.4, -0.4 - 0))]
    second = [tanh(-0.4), tanh(-0.4 - 0)]  # only one window starts inside this word
    check(got, [first, second], "section 3.1: convolution, max pooling and tanh")


@given(seeds, st.lists(st.sampled_from(WORDS), min_size=1, unique=True))
def test_step_4_a_word_gets_the_same_vector_in_any_batch(seed, words):
    inputs = random_model(seed).inputs
    together = inputs.spelling(inputs.batch([Sentence(words)]).chars)
    alone = [inputs.spelling(inputs.batch([Sentence([w])]).chars)[0] for w in words]
    check(together, torch.stack(alone), "section 3.1: padding must change nothing")


def one_step(gru, Ux_zr, Ux_h, h):
    tensors = (torch.tensor([[row]], dtype=torch.float) for row in (Ux_zr, Ux_h, h))
    return gru.step(*tensors)


def test_step_5_the_update_gate_mixes_the_old_state_with_the_new():
    """sigmoid(log 3) is 3/4. Half of that log 3 comes from x, and half from h."""
    gru = set_weights(GRU(K=1, H=1), R_zr=[log(3) / 2, 0])
    got = one_step(gru, Ux_zr=[log(3) / 2, 0], Ux_h=[atanh(0.2)], h=[1])
    check(got, [[[0.8]]], "eq. (1), (3) and (4), with z = 3/4, n = 0.2 and h = 1")


def test_step_5_the_reset_gate_scales_the_old_state():
    """z is 0, so the result is n. R_h moves the first value to the second place."""
    gru = set_weights(GRU(K=1, H=2), R_h=[[0, 1], [0, 0]], R_zr=[0, 0, log(3), 0])
    got = one_step(gru, Ux_zr=[-30, -30, 0, -log(3)], Ux_h=[0, 0], h=[1, 0])
    rule = "eq. (2) and (3), with r = [3/4, 1/4] and h = [1, 0]"
    check(got, [[[0, tanh(0.75)]]], rule)


@given(seeds, st.integers(1, 2), st.integers(1, 3), st.integers(1, 4))
def test_step_5_shut_gates_keep_or_forget_the_whole_state(seed, D, B, H):
    gru = GRU(1, H, D)
    Ux_h, h = random_tensor(seed, 2, D, B, H)
    high, low = torch.full((D, B, H), 99.0), torch.full((D, B, H), -99.0)
    kept = gru.step(torch.cat([high, low], -1), Ux_h, h)
    check(kept, h, "eq. (4): with z = 1 the state stays as it is")
    forgotten = gru.step(torch.cat([low, low], -1), Ux_h, h)
    rule = "eq. (3) and (4): with z = r = 0 the old state has no effect"
    check(forgotten, Ux_h.tanh(), rule)


def test_step_6_each_direction_reads_only_the_sentences_words():
    """z is 1/2, so each state is the mean of the one before and n. The forward GRU has
    n = tanh(x), and the backward one n = -tanh(x). tanh(20) is 1."""
    layer = set_weights(BiGRU(K=1, H=1), gru_U_h=[[[1]], [[-1]]])
    x = torch.tensor([[20.0, 0, 20], [20, 0, 20]])[..., None]
    h = layer(x, torch.tensor([3, 2]))  # the last 20 is padding
    rule = "eq. (5): each word has its forward state, and then its backward state"
    check(h[0], [[0.5, -0.625], [0.25, -0.25], [0.625, -0.5]], rule)
    check(h[1, :2], [[0.5, -0.5], [0.25, 0]], f"{rule}, whatever padding follows")


@given(seeds, st.lists(st.integers(1, 6), min_size=1, max_size=3))
def test_step_6_a_sentence_gets_the_same_states_in_any_batch(seed, lengths):
    torch.manual_seed(seed)
    layer, x = BiGRU(K=3, H=2), random_tensor(seed, len(lengths), max(lengths), 3)
    together = layer(x, torch.tensor(lengths))
    for b, length in enumerate(lengths):
        alone = layer(x[None, b, :length], torch.tensor([length]))
        check(together[b, :length], alone[0], "eq. (5): padding must change nothing")
