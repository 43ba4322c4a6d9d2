"""What training and scoring need from a model, and how to run one in batches."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from data import Batch, Found, Sentence, group_by_length
from support.models.forward import NumpyBdryBot

if TYPE_CHECKING:  # detection on numpy imports this file, and must not load torch
    from torch import Tensor

    from at_bdry import LiteralAdversary
    from bdry import Config, InputLayer

# The most sentences, and the most words, in one batch.
TORCH_BATCH = 256, 3072
NUMPY_BATCH = 192, 2048
# A function that is called before each batch. The server sets one that raises if the
# client has disconnected, which stops the work.
CHECK: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)


class Tagger(Protocol):
    """A model that finds mentions: BdryBot, or a neural baseline in experiments/."""

    config: Config
    inputs: InputLayer

    def loss(self, batch: Batch) -> Tensor: ...
    def decode(self, batch: Batch) -> list[list[Found]]: ...
    def __getattr__(self, name: str) -> Any: ...  # the rest is nn.Module's


Item = TypeVar("Item")
Make = Callable[["Config", "InputLayer"], Tagger]  # a model's class
MakeAdversary = Callable[[int, list[Sentence], float], "LiteralAdversary"] | None


def copy_of(model: Tagger) -> Tagger:
    """A deep copy of the model, sharing only the fixed word vectors and vocabulary."""
    inputs = model.inputs
    shared = {id(part): part for part in (inputs.vectors, inputs.vocabulary)}
    return copy.deepcopy(model, shared)


@contextmanager
def predicting(model: Tagger) -> Iterator[None]:
    """Put the model in eval mode, and turn off gradients and autocast in the block."""
    import torch

    from support.system.machine import one_thread_after_fork

    model.train(False)
    one_thread_after_fork()
    kind = "cuda" if model.inputs.vectors.is_cuda else "cpu"
    with torch.inference_mode(), torch.autocast(kind, enabled=False):
        yield


def in_batches(
    model: Any, sentences: Sequence[Sentence], read: Callable[[Any], list[list[Item]]]
) -> list[list[Item]]:
    """Call `read` on batches of the sentences, and return its result for each one.

    The results are in the sentences' order, with [] for an empty sentence. For a torch
    model, `read` gets a Batch and runs with dropout off. For the numpy model it gets a
    list of sentences.
    """
    numpy = isinstance(model, NumpyBdryBot)
    lengths = [len(sentence.tokens) for sentence in sentences]
    groups = group_by_length(lengths, *(NUMPY_BATCH if numpy else TORCH_BATCH))
    results: list[list[Item]] = [[] for _ in sentences]
    with nullcontext() if numpy else predicting(model):
        for group in reversed(groups):
            CHECK.get()()
            if group := [i for i in group if lengths[i]]:
                part = [sentences[i] for i in group]
                found = read(part if numpy else model.inputs.batch(part))
                for i, result in zip(group, found, strict=True):
                    results[i] = result
    return results


def predict(model: Tagger, sentences: Sequence[Sentence]) -> list[list[Found]]:
    """Each sentence's mentions as (first, last, probability). Sets eval mode."""
    return in_batches(model, sentences, model.decode)
