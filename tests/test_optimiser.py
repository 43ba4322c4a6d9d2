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
from train import Optimiser, train_epoch

CORPUS = [Sentence(WORDS, [(0, 0), (3, 5)])]


@pytest.mark.parametrize("clip", [0.5, 1e6])
def test_three_epochs_equal_adam_by_hand(clip):
    model = random_model(toll=True)
    model.config = model.inputs.config = replace(
        model.config, dropout=0, word_dropout=0
    )
    settings = Settings(learning_rate=0.05, decay=0.5, l2=0.3, clip=clip, average=0.15)
    plain, optimiser = copy.deepcopy(model), Optimiser(model, settings, None)
    weights = dict(plain.named_parameters())
    m, v = ({name: 0 for name in weights} for _ in range(2))
    mean = {name: weight.detach().clone() for name, weight in weights.items()}
    for t, keep in [(1, 1 / 10), (2, 0.15), (3, 0.15)]:  # the memory starts short
        train_epoch(optimiser, CORPUS, None, t - 1, random.Random(0))
        plain.zero_grad()
        plain.loss(plain.inputs.batch(CORPUS)).backward()
        grads = gradients(plain)
        norm = sum(g.square().sum() for g in grads.values()).sqrt()
        for name, weight in weights.items():
            g = grads[name] * min(clip / norm, 1)
            g = g if name == "inputs.shifts" else g + 0.3 * weight.detach()
            m[name], v[name] = 0.9 * m[name] + 0.1 * g, 0.999 * v[name] + 0.001 * g * g
            step = m[name] / (1 - 0.9**t) / ((v[name] / (1 - 0.999**t)).sqrt() + 1e-8)
            weight.data -= 0.05 / (1 + 0.5 * (t - 1)) * step
            mean[name] = keep * mean[name] + (1 - keep) * weight.detach()
    assert_close(dict(model.named_parameters()), weights, atol=1e-3, rtol=0)
    assert_close(dict(optimiser.average.named_parameters()), mean, atol=1e-3, rtol=0)
    assert not torch.allclose(mean["pointer.v"], weights["pointer.v"], atol=3e-3)


@pytest.mark.parametrize("done, warm", [(0, 0), (0.15, 0.5), (2, 1)])
def test_a_transformers_rate_warms_up_and_every_rate_is_scaled(done, warm):
    settings = Settings(learning_rate=0.1, bert_learning_rate=0.01, rate_scale=0.5)
    optimiser = Optimiser(random_model(), settings, None)
    optimiser.update(0.4, done)
    groups = optimiser.dense.param_groups + optimiser.sparse.param_groups
    assert [g["lr"] for g in groups] == pytest.approx([0.02, 0.002 * warm, 0.02])
