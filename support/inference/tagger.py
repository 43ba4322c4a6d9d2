"""What training and scoring ask of a model, and running one over many sentences."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor, nn

from bdry import Config, InputLayer
from data import Batch, Found, Sentence
from support.system.groups import in_groups
from support.system.machine import one_thread_after_fork

BATCH = 256, 3072  # sentences and words that are decoded together, at most
Item = TypeVar("Item")


class Tagger(Protocol):
    """BdryBot is one, and so is each neural baseline in experiments/."""

    config: Config
    inputs: InputLayer

    def loss(self, batch: Batch) -> Tensor: ...
    def decode(self, batch: Batch) -> list[list[Found]]: ...

    # From nn.Module.
    def train(self, mode: bool = True) -> object: ...
    def to(self, device: torch.device) -> object: ...
    def parameters(self) -> Iterator[nn.Parameter]: ...
    def state_dict(self) -> dict[str, Any]: ...
    def load_state_dict(self, state_dict: Mapping[str, Any]) -> object: ...


def in_batches(
    model: Tagger,
    sentences: Sequence[Sentence],
    read: Callable[[Batch], list[list[Item]]],
) -> list[list[Item]]:
    """What `read` gives for each of the sentences, in their order, with dropout off."""
    model.train(False)
    one_thread_after_fork()
    kind = "cuda" if model.inputs.vectors.is_cuda else "cpu"

    def work(group: list[int]) -> list[list[Item]]:
        return read(model.inputs.batch([sentences[i] for i in group]))

    with torch.inference_mode(), torch.autocast(kind, enabled=False):
        return in_groups([len(s.tokens) for s in sentences], work, *BATCH)


def predict(model: Tagger, sentences: Sequence[Sentence]) -> list[list[Found]]:
    """Each sentence's (first, last, probability). It leaves the model in eval mode."""
    return in_batches(model, sentences, model.decode)
