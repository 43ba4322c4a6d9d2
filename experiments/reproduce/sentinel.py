"""Ours: more recall, from a constant taken off the sentinel's score in decoding."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor

from bdry import BdryBot
from data import Found, Sentence
from metrics import Score, count
from support.models.tagger import predict

PENALTIES = (0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0)


def with_penalty(
    model: BdryBot, text: Sequence[Sentence], penalty: float
) -> list[list[Found]]:
    def lower(pointer: object, inputs: object, log_p: Tensor) -> Tensor:
        log_p[..., -1] -= penalty
        return F.log_softmax(log_p, -1)

    with model.pointer.register_forward_hook(lower):
        return predict(model, text)


def best_penalty(model: BdryBot, dev: Sequence[Sentence]) -> float:
    def f1(penalty: float) -> float:
        return Score.of(count(dev, with_penalty(model, dev, penalty))).f1

    return max(PENALTIES, key=f1)
