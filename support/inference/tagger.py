"""What training and scoring ask of a model, and running one over many sentences."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor, nn

from bdry import Config, InputLayer
from data import Batch, Found, Sentence, group_by_length
from support.system.threads import CHECK, side_by_side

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
    results: list[list[Item]] = [[] for _ in sentences]
    device, check = model.inputs.vectors.device, CHECK.get()

    def work(group: list[int]) -> None:
        check()
        if group := [i for i in group if sentences[i].tokens]:
            kind = "cuda" if device.type == "cuda" else "cpu"
            with torch.inference_mode(), torch.autocast(kind, enabled=False):
                batch = model.inputs.batch([sentences[i] for i in group])
                for i, result in zip(group, read(batch), strict=True):
                    results[i] = result

    groups = group_by_length([len(s.tokens) for s in sentences], *BATCH)[::-1]
    if device.type == "cpu":
        side_by_side(work, groups)
    else:  # several threads gain nothing on a GPU, and abort on Apple's
        for group in groups:
            work(group)
    return results


def predict(model: Tagger, sentences: Sequence[Sentence]) -> list[list[Found]]:
    return in_batches(model, sentences, model.decode)
