"""What training and scoring ask of a model, and running one over many sentences."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from bdry import Config, InputLayer
from data import Batch, Found, Sentence, group_by_length

BATCH = 256, 3072  # sentences and words that are decoded together, at most
MOST_WORKERS = 4  # beyond a few, they would wait for Python's lock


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


def side_by_side(work: Callable[[list[int]], None], groups: list[list[int]]) -> None:
    """A batch for each core beats all cores on one batch, whose products are small."""
    threads = torch.get_num_threads()
    workers = min(threads, len(groups), MOST_WORKERS)
    if workers < 2:
        for group in groups:
            work(group)
        return
    pool = ThreadPoolExecutor(workers, "", torch.set_num_threads, (threads // workers,))
    try:
        list(pool.map(work, reversed(groups)))  # the longest first
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # which later threads would otherwise inherit


def predict(model: Tagger, sentences: Sequence[Sentence]) -> list[list[Found]]:
    """Mentions for any number of sentences, in their order, with dropout off."""
    model.train(False)
    found: list[list[Found]] = [[] for _ in sentences]

    def decode(group: list[int]) -> None:
        if group := [i for i in group if sentences[i].tokens]:
            with torch.inference_mode():
                batch = model.inputs.batch([sentences[i] for i in group])
                for i, mentions in zip(group, model.decode(batch), strict=True):
                    found[i] = mentions

    lengths = [len(sentence.tokens) for sentence in sentences]
    side_by_side(decode, group_by_length(lengths, *BATCH))
    return found
