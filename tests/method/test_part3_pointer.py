"""Part 3 of the lab: equations (6)-(10) of the BdryBot paper, and decoding."""

from math import atanh, log

import torch
from cases import (
    check,
    corpora,
    random_model,
    random_tensor,
    seeds,
    sentences,
    set_weights,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from bdry import BdryBot, Config, InputLayer, Pointer
from data import Sentence, Vocabulary, teacher_steps

VOCABULARY = Vocabulary([], [], tuned=0)


def batch_of(*lengths):
    text = [Sentence(["a"] * length) for length in lengths]
    return VOCABULARY.batch(text, torch.device("cpu"))


def test_step_7_an_end_is_a_word_that_does_not_precede_its_start():
    allowed = batch_of(3, 2).ends(torch.tensor([[0, 2], [0, 1]]))
    expected = [[[1, 1, 1], [0, 0, 1]], [[1, 1, 0], [0, 1, 0]]]
    check(allowed, expected, "the range of j in eq. (8); 1 stands for True")
    assert allowed.dtype == torch.bool


@given(st.lists(st.integers(1, 6), min_size=1, max_size=3), st.data())
def test_step_7_the_allowed_ends_are_the_rest_of_the_sentence(lengths, data):
    starts = [[data.draw(st.integers(0, n - 1)) for _ in range(2)] for n in lengths]
    allowed = batch_of(*lengths).ends(torch.tensor(starts))
    for b, length in enumerate(lengths):
        for m, start in enumerate(starts[b]):
            ends = allowed[b, m].nonzero().flatten().tolist()
            assert ends == list(range(start, length)), "the range of j in eq. (8)"


def test_step_8_the_sentinel_is_the_last_key():
    pointer = set_weights(Pointer(2), G1_weight=[[1, 1], [0, 2]])
    got = pointer.keys(torch.tensor([[[1.0, 2], [3, 0]]]))
    check(got, [[[3, 4], [3, 0], [0, 0]]], "eq. (7), and then G1 h")


def test_step_8_every_end_is_scored_at_every_step():
    """v is [2, 1], tanh(a) is 1/2, and tanh(20) is 1."""
    a, pointer = atanh(0.5), set_weights(Pointer(2), v=[2, 1])
    G1h = torch.tensor([[[a, 0], [0, 20], [0, 0]]])
    G2d = torch.tensor([[[0, 0], [-a, a]]])
    check(pointer.score_ends(G1h, G2d), [[[1, 1, 0], [0.5, 0, -0.5]]], "eq. (8)")


@given(seeds, st.integers(1, 3), st.integers(1, 3), st.integers(1, 3))
def test_step_8_a_score_depends_only_on_its_own_end_and_step(seed, B, M, N):
    torch.manual_seed(seed)
    pointer, h, G2d = Pointer(4), torch.randn(B, N, 4), torch.randn(B, M, 4)
    u = pointer.score_ends(pointer.keys(h), G2d)
    assert u.shape == (B, M, N + 1), "eq. (8) gives u the shape (B, M, N+1)"
    alone = pointer.score_ends(pointer.keys(h[-1:, :1]), G2d[-1:, -1:])
    rule = "eq. (8), for the first word and the sentinel at the batch's last step"
    check(u[-1, -1, [0, N]], alone[0, 0], rule)


def test_step_9_only_the_allowed_ends_and_the_sentinel_share_the_probability():
    u = torch.tensor([[[1.0, 2, 1], [9, 3, 1], [9, 9, 1]]]).log()
    allowed = torch.tensor([[[True, True], [False, True], [False, False]]])
    expected = torch.tensor([[[1 / 4, 1 / 2, 1 / 4], [0, 3 / 4, 1 / 4], [0, 0, 1]]])
    got = Pointer(2).normalise(u, allowed)
    check(got.exp(), expected, "eq. (9): exp of the log-probabilities that you return")


@given(seeds, st.integers(1, 3), st.integers(1, 5))
def test_step_9_each_steps_probabilities_sum_to_one(seed, M, N):
    u = 5 * random_tensor(seed, 2, M, N + 1)
    allowed = random_tensor(seed + 1, 2, M, N) > 0
    p = Pointer(2).normalise(u, allowed).exp()
    check(p.sum(-1), torch.ones(2, M), "eq. (9): the sum over each step's ends")
    check(p[..., :N] > 0, allowed, "eq. (9): which words have any probability")


class Echo(Pointer):
    """A pointer that returns the decoder's states d, so that a test can see them."""

    def forward(self, G1h, d, allowed):
        return d


def averaging_model(layers):
    """Each decoder state is the mean of the one before and tanh(20 * the input)."""
    config = Config(1, 1, layers, char_windows=(1,), char_filters=1)
    model = BdryBot(config, InputLayer(config, VOCABULARY, torch.zeros(1, 1)))
    for layer in model.decoder:
        set_weights(layer, U_h=[[20, 0], [0, 20]])
    model.pointer = Echo(2)
    return model.eval()


def test_step_10_the_decoder_reads_the_start_words_in_turn():
    """The decoder's first state is [0.5, -0.5]. It skips word 1."""
    x = torch.tensor([[[1.0, 0], [-1, -1], [0, 1]]])
    h = torch.tensor([[[0, -0.5], [0, 0], [0.5, 0]]])
    arguments = batch_of(3), x, h, torch.tensor([[0, 2]])
    got = averaging_model(layers=1).point(*arguments)
    check(got, [[[0.75, -0.25], [0.375, 0.375]]], "eq. (6): the states d of one layer")
    got = averaging_model(layers=2).point(*arguments)
    check(got, [[[0.75, -0.75], [0.875, 0.125]]], "eq. (6): d of the second layer")


def test_step_10_dropout_follows_the_decoder_in_training():
    torch.manual_seed(0)
    x, starts = torch.ones(200, 1, 2), torch.zeros(200, 1, dtype=torch.long)
    d = averaging_model(layers=1).train().point(batch_of(*[1] * 200), x, x, starts)
    share = (d == 0).float().mean().item()
    assert 0.4 < share < 0.6, "section 4.1: dropout sets half of d to zero"


@settings(max_examples=10)
@given(seeds, corpora)
def test_step_10_a_step_depends_on_no_later_step_and_no_other_sentence(seed, corpus):
    model = random_model(seed)
    batch, alone = model.inputs.batch(corpus), model.inputs.batch(corpus[:1])
    starts = batch.positions.expand(len(corpus), -1)
    log_p = model.point(batch, *model.encode(batch), starts)
    first = model.point(alone, *model.encode(alone), starts[:1, :1])
    ends = [*range(len(corpus[0].tokens)), -1]
    check(log_p[0, 0, ends].exp(), first[0, 0].exp(), "eq. (6)-(9), at the first step")


class Table(Pointer):
    """A pointer whose probabilities from each start are a row of a given table."""

    def __init__(self, rows):
        super().__init__(8)
        self.log_p = torch.as_tensor(rows).float().log()

    def forward(self, G1h, d, allowed):
        starts = allowed.int().argmax(-1)  # the first allowed end is the start
        return self.log_p[starts]


def test_step_11_the_loss_sums_over_steps_and_averages_over_sentences():
    model = random_model()
    model.pointer = Table([[1 / 4, 1 / 2, 1 / 4], [0, 7 / 8, 1 / 8]])
    one_step = Sentence(["New", "York"], [(0, 1)])  # its answer has p = 1/2
    two_steps = Sentence(["it", "rains"])  # the sentinel has p = 1/4, and then 1/8
    batch = model.inputs.batch([one_step, two_steps])
    loss = model.tag_loss(batch, *model.encode(batch))
    check(
        loss, (log(2) + log(4) + log(8)) / 2, "eq. (10), as a mean over two sentences"
    )


@settings(max_examples=10)
@given(seeds, corpora)
def test_step_11_a_batchs_loss_is_the_mean_of_its_sentences_losses(seed, corpus):
    model = random_model(seed)
    loss = model.loss(model.inputs.batch(corpus))
    alone = torch.stack([model.loss(model.inputs.batch([s])) for s in corpus])
    check(loss, alone.mean(), "eq. (10): padding must change nothing")
    assert loss.requires_grad, "eq. (10): training needs the gradient of the loss"
    loss.backward()
    gradient = model.pointer.v.grad
    assert gradient.isfinite().all(), f"eq. (10) gives v the gradient {gradient}"


def test_step_12_decoding_goes_on_after_each_mentions_end():
    model = random_model()
    model.pointer = Table(
        [
            [0.1, 0.6, 0.1, 0.1, 0.1],  # word 0 points to word 1
            [0.0, 0.9, 0.0, 0.0, 0.1],  # word 1 is inside that mention
            [0.0, 0.0, 0.2, 0.1, 0.7],  # word 2 points to the sentinel
            [0.0, 0.0, 0.0, 0.8, 0.2],  # word 3 points to itself
        ]
    )
    found = list(model.walk(Sentence(["New", "York", "beat", "Leeds"])))
    check(found, [(0, 1, 0.6), (3, 3, 0.8)], "section 3.4: (start, end, probability)")
    assert [type(value) for value in found[0]] == [int, int, float]


@settings(max_examples=10)
@given(sentences())
def test_step_12_any_spans_come_back_if_the_pointer_points_to_them(sentence):
    N = len(sentence.tokens)
    ends = list(range(N))  # a word inside a mention points to itself, as a trap
    for start, end in teacher_steps(sentence):
        ends[start] = N if end is None else end
    model = random_model()
    model.pointer = Table(torch.eye(N + 1)[ends])
    assert [found[:2] for found in model.walk(sentence)] == sentence.spans, (
        "section 3.4"
    )


@settings(max_examples=10)
@given(seeds, sentences())
def test_step_12_decoding_has_the_same_states_as_training(seed, sentence):
    model = random_model(seed)
    found = list(model.walk(sentence))
    steps = teacher_steps(Sentence(sentence.tokens, [mention[:2] for mention in found]))
    batch = model.inputs.batch([sentence])
    starts = torch.tensor([[start for start, _ in steps]])
    p = model.point(batch, *model.encode(batch), starts)[0].exp()
    expected = [
        p[m].max().item() for m, (_, end) in enumerate(steps) if end is not None
    ]
    rule = "eq. (6): if the states carry over, walk has the probabilities of `point`"
    check([mention[2] for mention in found], expected, rule)
