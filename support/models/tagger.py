"""What training and scoring ask of a model, and running one over many sentences."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np

from data import Batch, Found, Sentence, as_array, group_by_length
from support.models.folder import opened, read_arrays
from support.models.forward import NumpyBdryBot

if TYPE_CHECKING:  # the numpy pass comes this way too
    from torch import Tensor

    from bdry import Config, InputLayer

# Sentences and words that are decoded together, at most.
TORCH_BATCH, NUMPY_BATCH = (256, 3072), (192, 2048)
# Called before each batch. The server's raises once nobody waits for the answer.
CHECK: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)
QUESTION = Sentence("Ada Lovelace left the Bank of England for Oslo .".split())


class Tagger(Protocol):
    """BdryBot is one, and so is each neural baseline in experiments/."""

    config: Config
    inputs: InputLayer

    def loss(self, batch: Batch) -> Tensor: ...
    def decode(self, batch: Batch) -> list[list[Found]]: ...
    def __getattr__(self, name: str) -> Any: ...  # the rest is nn.Module's


Item = TypeVar("Item")
Model = TypeVar("Model", bound=Tagger)
Make = Callable[["Config", "InputLayer"], Tagger]  # a model's class


@contextmanager
def predicting(model: Tagger) -> Iterator[None]:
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
    """What `read` gives for each sentence, in order, and [] for an empty one.

    It gets a Batch with dropout off or, for the numpy pass, the sentences themselves.
    """
    numpy, lengths = isinstance(model, NumpyBdryBot), [len(s.tokens) for s in sentences]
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
    """Each sentence's (first, last, probability). It leaves the model in eval mode."""
    return in_batches(model, sentences, model.decode)


def answer_of(model: Any) -> list[list[float]] | None:
    """The pointer's log p on one sentence. A saved model's tells what code it needs."""

    def read(batch: Any) -> Any:
        log_p = as_array(model.point_freely(batch)).astype(float)
        return log_p.clip(min=-99).round(4).tolist()

    try:
        return in_batches(model, [QUESTION], read)[0]
    except (AttributeError, RuntimeError, TypeError):  # it has no pointer like ours
        return None


def agrees(model: Any, answer: list[list[float]]) -> bool:
    """With room for another device's rounding."""
    ours = np.array(answer_of(model), float)
    return ours.shape == np.shape(answer) and np.allclose(ours, answer, 1e-3, 2e-3)


def on_numpy(folder: str | Path) -> NumpyBdryBot | None:
    """The model, if the numpy pass gives the answer that it was saved with."""
    with opened(folder) as (path, description), suppress(KeyError, ValueError):
        words, answer = description["vocabulary"], description["answer"]
        if answer and words["pieces"] and not (words["tuned"] or description["bert"]):
            model = NumpyBdryBot(description, read_arrays(path))
            return model if agrees(model, answer) else None
    return None
