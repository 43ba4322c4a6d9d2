"""What a run needs to go on after its last epoch, as tensors that can be saved: the
learner's state and, in tuning, the model to fall back on.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from data import Sentence
from metrics import Counts, Score, count, paired_test
from support.models.tagger import Tagger, copy_of, predict

State = dict[str, Any]
SIGNIFICANT = 0.05


def copy_into(tensors: Sequence[Tensor], saved: Sequence[Tensor]) -> None:
    for tensor, values in zip(tensors, saved, strict=True):
        tensor.detach().copy_(values)


def tensors_of(learner: Any) -> list[Tensor]:
    """The weights of train.py's Learner, and their average if it keeps one."""
    tensors = list(learner.weights)
    if learner.average is not learner.model:
        tensors += learner.average.parameters()
    return [tensor.detach() for tensor in tensors]


def state_of(learner: Any) -> State:
    return {
        "steps": learner.steps,
        "tensors": tensors_of(learner),
        "adam": learner.adam.state_dict(),
    }


def one_adam(dense: State, sparse: State) -> State:
    """Up to version 0.4 the word vectors had a sparse Adam. They join the other one."""
    groups = dense["param_groups"]
    index = sum(len(group["params"]) for group in groups)
    groups.append(groups[-1] | {"params": [index]})  # as the transformer's: with no L2
    if moments := sparse["state"].get(0):
        dense["state"][index] = moments | {"step": torch.tensor(float(moments["step"]))}
    return dense


def take_up(learner: Any, state: State) -> None:
    learner.steps = state["steps"]
    copy_into(tensors_of(learner), state["tensors"])
    adam = state.get("adam") or one_adam(state["dense"], state["sparse"])
    learner.adam.load_state_dict(adam)


class Fallback:
    """In tuning: the best model on dev so far. The starting model is epoch 0."""

    def __init__(self, start: Tagger, dev: Sequence[Sentence]) -> None:
        self.model = copy_of(start)
        self.epoch = 0
        self.start = count(dev, predict(start, dev))
        self.f1 = Score.of(self.start).f1

    def consider(self, model: Tagger, epoch: int, dev: Counts) -> None:
        if (f1 := Score.of(dev).f1) > self.f1:
            self.model = copy_of(model)
            self.epoch = epoch
            self.f1 = f1

    def is_needed(self, dev: Counts) -> bool:
        """Whether a model with these counts is significantly below the starting one."""
        worse = Score.of(dev).f1 < Score.of(self.start).f1
        return worse and paired_test(dev, self.start) < SIGNIFICANT

    def state(self) -> State:
        return {
            "tensors": [weight.detach() for weight in self.model.parameters()],
            "epoch": self.epoch,
            "start": self.start.tolist(),
            "f1": self.f1,
        }

    def take_up(self, state: State) -> None:
        copy_into(list(self.model.parameters()), state["tensors"])
        self.epoch = state["epoch"]
        self.start = torch.tensor(state["start"], device="cpu").numpy()
        self.f1 = state["f1"]
