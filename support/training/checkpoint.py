"""A model's weights at one epoch, for keeping the best one and for resuming."""

from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from support.models.folder import VECTORS

Weights = dict[str, Tensor]


def weights_of(module: Any) -> Weights:
    """A copy of the module's state_dict, without the fixed table of word vectors."""
    state = module.state_dict()
    return {name: tensor.clone() for name, tensor in state.items() if name != VECTORS}


def load_weights(module: Any, weights: Weights) -> None:
    """Load the result of `weights_of`. The module keeps its own table of vectors."""
    table = {name: t for name, t in module.state_dict().items() if name == VECTORS}
    module.load_state_dict(weights | table)


@dataclass(frozen=True)
class Snapshot:
    """The model after an epoch, counted from 1. Epoch 0 is the starting model."""

    epoch: int = 0
    f1: float = 0.0  # on the dev set
    weights: Weights = field(default_factory=dict)
