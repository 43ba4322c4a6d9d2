"""Decay, L2, clipping and the moving average, against Adam written out by hand."""

import copy
import random
from dataclasses import replace

import pytest
import torch
from cases import WORDS, gradients, random_model
from torch.testing import assert_close

from data import Sentence
from support.training.settings import Settings
from train import Learner, new_model, train_epoch

CORPUS = [Sentence(WORDS, [(0, 0), (3, 5)])]


@pytest.mark.parametrize("clip", [0.5, 1e6])
def test_three_epochs_equal_adam_by_hand(clip):
    model = random_model(toll=True)
    model.config = model.inputs.config = replace(
        model.config, dropout=0, word_dropout=0
    )
    model.dropout.p = 0
    settings = Settings(learning_rate=0.05, decay=0.5, l2=0.3, clip=clip, average=0.15)
    plain, learner = copy.deepcopy(model), Learner(model, settings)
    weights = dict(plain.named_parameters())
    m, v = ({name: 0 for name in weights} for _ in range(2))
    mean = {name: weight.detach().clone() for name, weight in weights.items()}
    for t, keep in [(1, 1 / 10), (2, 0.15), (3, 0.15)]:  # the memory starts short
        train_epoch(learner, CORPUS, t - 1, random.Random(0))
        plain.zero_grad()
        plain.loss(plain.inputs.batch(CORPUS)).backward()
        grads = gradients(plain)
        norm = sum(g.square().sum() for g in grads.values()).sqrt()
        for name, weight in weights.items():
            g = grads[name] * min(clip / norm, 1)
            g = g if name == "inputs.shifts" else g + 0.3 * weight.detach()
            m[name], v[name] = 0.9 * m[name] + 0.1 * g, 0.999 * v[name] + 0.001 * g * g
            step = m[name] / (1 - 0.9**t) / ((v[name] / (1 - 0.999**t)).sqrt() + 1e-8)
            rate = 0.005 if name == "inputs.shifts" else 0.05
            weight.data -= rate / (1 + 0.5 * (t - 1)) * step
            mean[name] = keep * mean[name] + (1 - keep) * weight.detach()
    assert_close(dict(model.named_parameters()), weights, atol=1e-3, rtol=0)
    assert_close(dict(learner.average.named_parameters()), mean, atol=1e-3, rtol=0)
    assert not torch.allclose(mean["pointer.v"], weights["pointer.v"], atol=3e-3)


@pytest.mark.parametrize("done, decay, warm", [(0, 1, 0), (0.15, 1, 0.5), (2, 0.5, 1)])
def test_a_transformers_rate_warms_up_and_every_rate_is_scaled(done, decay, warm):
    rates = dict(learning_rate=0.1, bert_learning_rate=0.01, decay=0.5)
    learner = Learner(random_model(), Settings(**rates, rate_scale=0.5))
    learner.set_rates(done)
    assert [
        group["lr"] / decay for group in learner.adam.param_groups
    ] == pytest.approx([0.05, 0.005 * warm, 0.005])


def test_a_learner_goes_on_alike_from_its_state_dict():
    settings = Settings(learning_rate=0.05, average=0.5)
    first, second = (Learner(random_model(seed), settings) for seed in (0, 0))
    train_epoch(first, CORPUS, 0, random.Random(0))
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    for learner in (first, second):
        torch.manual_seed(0)
        train_epoch(learner, CORPUS, 1, random.Random(0))
    assert_close(
        first.average.state_dict(), second.average.state_dict(), atol=0, rtol=0
    )


def test_vectors_that_are_learned_from_nothing_keep_the_full_rate():
    learner = Learner(new_model(CORPUS, vectors="none", hidden=4), Settings())
    learner.set_rates(0)
    assert learner.adam.param_groups[-1]["lr"] == 0.001
