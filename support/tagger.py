"""What training and scoring ask of a model, and running one over many sentences."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from bdry import Config, InputLayer
from data import Batch, Found, Sentence, group_by_length

BATCH = 256, 3072  # sentences and words that are decoded together, at most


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


def predict(model: Tagger, sentences: Sequence[Sentence]) -> list[list[Found]]:
    """Mentions for any number of sentences, in their order, with dropout off."""
    model.train(False)
    found: list[list[Found]] = [[] for _ in sentences]
    lengths = [len(sentence.tokens) for sentence in sentences]
    for group in group_by_length(lengths, *BATCH):
        if group := [i for i in group if lengths[i]]:
            with torch.inference_mode():
                batch = model.inputs.batch([sentences[i] for i in group])
                for i, mentions in zip(group, model.decode(batch), strict=True):
                    found[i] = mentions
    return found
