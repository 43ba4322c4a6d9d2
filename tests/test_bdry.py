import json
import random
from itertools import islice

import pytest
import torch
import torch.nn.functional as F
from cases import ROOT, corpora, gradients, models, random_model, sentences
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import bdry
from bdry import dropout
from data import Sentence, group_by_length, teacher_steps
from support.models.tagger import predict


def plain_gru(gru, x, h):
    """Equations (1)-(4), for one word."""
    (U_z, U_r), (R_z, R_r), (b_z, b_r) = (
        w[0].chunk(2, -1) for w in (gru.U_zr, gru.R_zr, gru.b_zr[:, 0])
    )
    z = torch.sigmoid(x @ U_z + h @ R_z + b_z)
    r = torch.sigmoid(x @ U_r + h @ R_r + b_r)
    n = torch.tanh(x @ gru.U_h[0] + (r * h) @ gru.R_h[0] + gru.b_h[0, 0])
    return z * h + (1 - z) * n


def plain_walk(model, sentence, teacher):
    """One sentence, one step and one end at a time: (start, end or None, log p)."""
    x, h = (t[0] for t in model.encode(model.inputs.batch([sentence])))
    N, H, pointer = len(x), model.config.hidden, model.pointer
    states = [torch.cat([h[-1, :H], h[0, H:]])] * len(model.decoder)
    start = 0
    while start < N:
        d = (h if model.config.decoder_reads_states or not states else x)[start]
        for i, gru in enumerate(model.decoder):
            d = states[i] = plain_gru(gru, d, states[i])
        ends = [*range(start, N), None]
        rows = [torch.zeros(2 * H) if end is None else h[end] for end in ends]
        u = [pointer.v @ torch.tanh(pointer.G1(row) + pointer.G2(d)) for row in rows]
        for i, end in enumerate(ends[:-1] if model.config.toll else []):
            for k in range(start + 1, end + 1):
                u[i] = u[i] + torch.sigmoid(model.toll.w(h[k]))[0].log()
        log_p = torch.stack(u).log_softmax(0)
        end = dict(sentence.spans).get(start) if teacher else ends[log_p.argmax()]
        yield start, end, log_p[ends.index(end)]
        start = (start if end is None else end) + 1


def assert_same_mentions(a, b):
    assert [m[:2] for m in a] == [m[:2] for m in b]
    assert [m[2] for m in a] == pytest.approx([m[2] for m in b], abs=1e-3)


def test_bigru_gives_the_states_of_onnx_runtime():
    oracle = json.loads((ROOT / "tests/gru.json").read_text())
    layer = bdry.BiGRU(3, 2)

    def joined(name):
        letter, gates = name.split("_")
        sides = [oracle["forward"], oracle["backward"]]
        rows = [sum((side[f"{letter}_{g}"] for g in gates), []) for side in sides]
        return torch.tensor(rows)[:, None] if letter == "b" else torch.tensor(rows).mT

    layer.gru.load_state_dict({name: joined(name) for name in layer.gru.state_dict()})
    xs = [torch.tensor(s["x"]) for s in oracle["sentences"]]
    x = torch.nn.utils.rnn.pad_sequence(xs, batch_first=True, padding_value=9.0)
    states = layer(x, torch.tensor([len(row) for row in xs]))
    for h, sentence in zip(states, oracle["sentences"], strict=True):
        expected = torch.tensor(sentence["h"])
        assert_close(h[: len(expected)], expected, atol=1e-5, rtol=0)


@given(sentences())
def test_teacher_steps_turn_back_into_the_gold_spans(sentence):
    steps = teacher_steps(sentence)
    assert [step for step in steps if step[1] is not None] == sentence.spans
    skipped = {i for first, last in sentence.spans for i in range(first + 1, last + 1)}
    assert [s for s, _ in steps] == sorted(set(range(len(sentence.tokens))) - skipped)


@given(models, corpora)
def test_spans_are_in_range_ordered_and_apart(model, corpus):
    for sentence, found in zip(corpus, predict(model, corpus), strict=True):
        previous = -1
        for first, last, probability in found:
            assert previous < first <= last < len(sentence.tokens)
            assert 0 < probability <= 1
            previous = last


@given(models, corpora)
def test_a_sentence_gets_the_same_alone_and_in_any_batch(model, corpus):
    for sentence, found in zip(corpus, predict(model, corpus), strict=True):
        assert_same_mentions(found, predict(model, [sentence])[0])


@given(models, corpora)
def test_batched_decoding_equals_a_plain_loop(model, corpus):
    for sentence, found in zip(corpus, predict(model, corpus), strict=True):
        steps = plain_walk(model, sentence, teacher=False)
        expected = [(a, b, p.exp().item()) for a, b, p in steps if b is not None]
        assert_same_mentions(found, expected)


@pytest.mark.parametrize("long_sentence", [bdry.LONG_SENTENCE, 0])
@pytest.mark.parametrize("kind", [(False, False, 2), (True, True, 1), (False, True, 0)])
def test_loss_and_gradients_equal_a_plain_loop(long_sentence, kind, monkeypatch):
    monkeypatch.setattr(bdry, "LONG_SENTENCE", long_sentence)
    model = random_model(1, *kind)
    corpus = [
        Sentence(
            ["Ada", "met", "the", "Bank", "of", "X"] * 4, [(3, 5), (6, 6), (21, 23)]
        ),
        Sentence(["the", "Bank"], [(1, 1)]),
    ]
    (loss := model.loss(model.inputs.batch(corpus))).backward()
    fast = gradients(model)
    model.zero_grad()
    plain = -sum(p for s in corpus for *_, p in plain_walk(model, s, teacher=True)) / 2
    plain.backward()
    assert_close(loss, plain)
    assert_close(fast, gradients(model), atol=1e-3, rtol=1e-3)


@given(st.lists(st.integers(1, 50), max_size=40), st.integers(1, 8), st.integers(1, 99))
def test_groups_hold_every_sentence_once_within_their_limits(lengths, size, words):
    groups = group_by_length(lengths, size, words, random.Random(0))
    assert sorted(i for group in groups for i in group) == list(range(len(lengths)))
    for group in groups:
        assert len(group) <= size
        assert len(group) == 1 or len(group) * max(lengths[i] for i in group) <= words


def test_the_character_cnn_equals_conv1d_on_each_word_alone():
    model = random_model()
    cnn, vocabulary = model.inputs.spelling, model.inputs.vocabulary
    words = [
        "Bad"[: 1 + i % 3] + "met."[: i % 5] * (i % 4) + str(i) for i in range(150)
    ]
    batch = model.inputs.batch([Sentence(words)])
    for word, row in zip(words, cnn(batch.chars), strict=True):
        E, best = cnn.embed.weight[vocabulary.spell(word)].T, []  # (E, C)
        for width, linear in zip((2, 3, 4, 5), cnn.convolutions, strict=True):
            filters = linear.weight.view(2, width, 3).mT
            padded = torch.cat([E, cnn.embed.weight[[0] * (width - 1)].T], 1)
            best.append(F.conv1d(padded, filters, linear.bias).amax(1))
        assert_close(row, torch.cat(best).tanh())


def test_the_pointer_takes_its_starts_in_any_order():
    model = random_model()
    batch = model.inputs.batch([Sentence(["Ada"] * 12)])
    log_p = model.point(batch, *model.encode(batch), torch.tensor([[0] * 9 + [7, 2]]))
    assert log_p[0].isfinite().sum(1).tolist() == [13] * 9 + [6, 11]


@pytest.mark.parametrize("rate", [0.125, 0.5, 0.75])
def test_fast_dropout_drops_its_rate_in_every_column_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    x = torch.ones(20_001, 8, requires_grad=True)
    y = dropout(x, rate, training=True)
    assert (y == 0).float().mean(0).tolist() == pytest.approx([rate] * 8, abs=0.015)
    assert y.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    assert_close(torch.autograd.grad(y.sum(), x)[0], y)
    assert dropout(x, rate, training=False) is x


def test_an_edited_step_still_gets_its_true_gradient():
    class ResetAfter(bdry.GRU):  # nn.GRU's variant
        def step(self, Ux_zr, Ux_h, h):
            z, r = torch.sigmoid(Ux_zr + h @ self.R_zr).chunk(2, -1)
            return z * h + (1 - z) * torch.tanh(Ux_h + r * (h @ self.R_h))

    torch.manual_seed(0)
    gru = ResetAfter(2, 2, D=2).double()
    x, h = torch.randn(2, 2, 3, 2).double(), torch.randn(2, 2, 2).double()

    def states(R_zr, R_h):
        return torch.func.functional_call(gru, {"R_zr": R_zr, "R_h": R_h}, (x, h))

    assert torch.autograd.gradcheck(states, (gru.R_zr, gru.R_h))


@given(models, corpora)
def test_the_batched_walk_equals_the_one_of_section_3_4(model, corpus):
    for sentence, found in zip(corpus, predict(model, corpus), strict=True):
        assert_same_mentions(found, list(islice(model.walk(sentence), 99)))


def test_equation_8_sees_the_shape_in_its_comment_unless_that_is_too_large(monkeypatch):
    model, shapes, tanh = random_model(), [], torch.tanh
    batch = model.inputs.batch([Sentence(["Ada"] * 12, [(0, 1)])] * 3)
    monkeypatch.setattr(torch, "tanh", lambda x: shapes.append(x.shape) or tanh(x))
    model.loss(batch)
    assert shapes[-1] == (3, 11, 13, 8)
    monkeypatch.setattr(bdry, "MOST_VALUES", 3000)
    model.loss(batch)
    assert shapes[-2:] == [(3, 8, 13, 8), (3, 3, 4, 8)]
    assert_close(model(batch).exp().sum(-1), torch.ones(3, 12))


def test_word_dropout_hides_whole_vectors_in_training_only():
    inputs, rows = random_model().inputs, torch.ones(4000, 1, dtype=torch.long)
    assert inputs.look_up(rows).all()
    hidden = inputs.train().look_up(rows) == 0
    assert torch.equal(hidden.all(1), hidden.any(1))
    assert hidden.float().mean().item() == pytest.approx(0.05, abs=0.015)


def test_an_accent_that_training_never_saw_falls_back_on_the_plain_letter():
    vocabulary = random_model().inputs.vocabulary
    assert vocabulary.spell("Ádà") == vocabulary.spell("Ada") != vocabulary.spell("Zdq")
    assert vocabulary.rows("Ádà") == vocabulary.rows("ada") != [0]
