import json

import pytest
import torch
import torch.nn.functional as F
from cases import (
    ROOT,
    assert_same_mentions,
    corpora,
    decoded,
    gradients,
    models,
    random_model,
)
from hypothesis import given
from torch.testing import assert_close

import bdry
from data import Sentence, Vocabulary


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


def test_eq_1_to_5_give_the_states_of_onnx_runtime():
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


@given(models, corpora)
def test_eq_6_to_9_decode_as_a_plain_loop_does(model, corpus):
    for sentence, found in zip(corpus, decoded(model, corpus), strict=True):
        steps = plain_walk(model, sentence, teacher=False)
        expected = [(a, b, p.exp().item()) for a, b, p in steps if b is not None]
        assert_same_mentions(found, expected)


@pytest.mark.parametrize("most_values", [bdry.MOST_VALUES, 0])
@pytest.mark.parametrize("kind", [(False, False, 2), (True, True, 1), (False, True, 0)])
def test_eq_10_and_its_gradients_equal_a_plain_loop(most_values, kind, monkeypatch):
    monkeypatch.setattr(bdry, "MOST_VALUES", most_values)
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


def test_eq_8_is_computed_in_blocks_only_if_it_is_too_large(monkeypatch):
    model, steps = random_model(), []
    batch = model.inputs.batch([Sentence(["Ada"] * 12, [(0, 1)])] * 3)
    score = model.pointer.score_ends
    model.pointer.score_ends = lambda h, d: steps.append(d.size(1)) or score(h, d)
    whole = model.loss(batch)
    assert steps == [11]
    monkeypatch.setattr(bdry, "MOST_VALUES", 3000)
    assert_close(model.loss(batch), whole)
    assert max(steps[1:]) < 11


def test_word_dropout_hides_whole_vectors_in_training_only():
    inputs, rows = random_model().inputs, torch.ones(4000, 1, dtype=torch.long)
    assert inputs.look_up(rows).all()
    hidden = inputs.train().look_up(rows) == 0
    assert torch.equal(hidden.all(1), hidden.any(1))
    assert hidden.float().mean().item() == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize("layers", [0, 1])
def test_an_overridden_score_ends_sees_every_end_at_any_length(layers, monkeypatch):
    class PrefersLateEnds(bdry.Pointer):
        def score_ends(self, G1h, G2d):
            return super().score_ends(G1h, G2d) + torch.arange(G1h.size(1)) / 10

    model = random_model(layers=layers)
    model.pointer.__class__ = PrefersLateEnds
    batch = model.inputs.batch([Sentence(["Ada", "met"] * 70, [(130, 131)])])
    whole = model(batch), model.loss(batch)
    monkeypatch.setattr(bdry, "MOST_VALUES", 0)
    assert_close((model(batch), model.loss(batch)), whole)


def test_blocks_keep_no_pairs_and_repeat_their_random_numbers(monkeypatch):
    def score(G1h, G2d):
        return F.dropout(G1h[:, None] + G2d[:, :, None]).sum(-1)

    monkeypatch.setattr(bdry, "MOST_VALUES", 0)
    G1h, kept = torch.ones(1, 20, 4, requires_grad=True), []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda tensor: kept.append(tensor.ndim) or tensor, lambda tensor: tensor
    ):
        u = bdry.in_blocks(score, G1h, torch.zeros(1, 19, 4))
    u.sum().backward()
    assert_close(G1h.grad.sum(-1), u.sum(1))  # u is linear in G1h, which is all ones
    assert kept.count(4) <= 1  # of the single step that is tried first


@pytest.mark.parametrize("toll, layers", [(False, 1), (True, 1), (True, 0)])
def test_the_pointer_gets_three_arguments_and_no_toll(toll, layers):
    model, seen = random_model(toll=toll, layers=layers), []
    model.pointer.register_forward_hook(lambda _, args, out: seen.append((args, out)))
    batch = model.inputs.batch([Sentence(["Ada", "met", "X"])])
    log_p = model.point(batch, *model.encode(batch), batch.positions[None])
    [(arguments, untolled)] = seen
    assert len(arguments) == 3 and torch.equal(log_p, untolled) != toll


def test_decode_reads_what_forward_gives():
    model = random_model()
    batch = model.inputs.batch([Sentence(["Ada", "met"])])
    answer = torch.tensor([[[0, 1.0, 0], [0, 0, 1]]]).log()
    model.register_forward_hook(lambda *_: answer)
    assert model.decode(batch) == [[(0, 1, 1.0)]]


@pytest.mark.parametrize("rows", [2, 4])
def test_a_table_needs_a_row_for_each_word_and_the_unknown_one(rows):
    vocabulary = Vocabulary(["ada", "met"], ["a"], tuned=2)
    with pytest.raises(ValueError, match=f"needs 3 rows, not {rows}"):
        bdry.InputLayer(bdry.Config(), vocabulary, torch.zeros(rows, 5))


def test_eq_10_leaves_out_the_steps_that_are_masked():
    class Unsure(Sentence):
        masked = frozenset([2])

    model, sentence = random_model(), Unsure(["the", "Bank", "met"], [(0, 1)])
    (*_, first), _ = plain_walk(model, sentence, teacher=True)
    assert_close(model.loss(model.inputs.batch([sentence])), -first)


@pytest.mark.parametrize("training, share", [(True, 0.5), (False, 0)])
def test_dropout_follows_the_input_and_each_recurrent_layer(training, share):
    model, zeros = random_model().train(training), []

    def count_zeros(x):
        zeros.append((x == 0).float().mean().item())

    for layer in [*model.encoder, model.decoder[1], model.pointer.G2]:
        layer.register_forward_pre_hook(lambda _, inputs: count_zeros(inputs[0]))
    model.pointer.G1.register_forward_pre_hook(lambda _, h: count_zeros(h[0][:, :-1]))
    model.loss(model.inputs.batch([Sentence(["Ada", "met", "the"] * 20)] * 8))
    assert zeros == pytest.approx([share] * 5, abs=0.05)


def test_a_words_vector_is_its_row_plus_its_shift_if_it_is_tuned():
    inputs = random_model().inputs  # of its five words, the first three are tuned
    expected = inputs.vectors[1:].float() + F.pad(inputs.shifts[1:], (0, 0, 0, 2))
    assert_close(inputs.look_up(torch.arange(1, 6)[:, None]), expected)


def test_x_is_each_words_own_vector_and_then_its_spelling():
    inputs, words = random_model().inputs, ["met", "Ada", "met"]
    for word, x in zip(words, inputs(inputs.batch([Sentence(words)]))[0], strict=True):
        alone = inputs.batch([Sentence([word])])
        parts = inputs.look_up(alone.rows)[0], inputs.spelling(alone.chars)[0]
        assert_close(x, torch.cat(parts))


def test_the_defaults_are_those_of_section_4_1():
    papers = dict(hidden=200, encoder_layers=3, decoder_layers=3, dropout=0.5)
    papers |= dict(char_windows=(2, 3, 4, 5), char_filters=100)
    papers |= dict(toll=False, decoder_reads_states=False)
    assert papers.items() <= vars(bdry.Config()).items()


def test_under_autocast_the_toll_and_the_probabilities_keep_32_bits():
    model = random_model(toll=True)
    batch = model.inputs.batch([Sentence(["Ada"] * 200)])
    h, starts = torch.randn(1, 200, 8), batch.positions[None]
    with torch.autocast("cpu", torch.bfloat16):
        log_p = model.pointer(model.pointer.keys(h), h, batch.ends(starts))
        steps = model.toll(h, starts)[0].diagonal(1)  # for taking in the next word
    assert_close(log_p.exp().sum(-1), torch.ones(1, 200))
    assert_close(steps, model.toll(h, starts)[0].diagonal(1), atol=0.03, rtol=0.02)


@pytest.mark.parametrize("kind", [torch.float16, torch.bfloat16, torch.float64])
def test_a_model_runs_in_another_type_of_float(kind):
    model = random_model(toll=True)
    batch = model.inputs.batch([Sentence(["Ada", "met", "the", "Bank"])])
    expected = model(batch).exp()
    assert_close(model.to(kind)(batch).exp(), expected, atol=0.1, rtol=0)
