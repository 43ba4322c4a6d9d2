"""Checks that a loaded model computes what it computed when it was saved.

A model's folder holds weights but no code, so the equations may have been edited since.
To detect that, model.json stores an "answer": the pointer's log-probabilities for one
fixed sentence, QUESTION. Loading computes them again and compares the two.

The answer does not depend on `decode`. So if a class overrides that method, its name is
stored too.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from data import Sentence, as_array
from support import UserError
from support.models.folder import (
    check_arrays,
    read_arrays,
    read_description,
    reporting_damage,
)
from support.models.forward import NumpyBdryBot
from support.models.tagger import in_batches

Answer = list[list[float]]
QUESTION = Sentence("Ada Lovelace left the Bank of England for Oslo .".split())
IMPOSSIBLE = -99  # stands for log 0, since JSON has no -inf
# The project's own model classes, both of which decode greedily.
STOCK = ("bdry.BdryBot", "forward.NumpyBdryBot")
ANYWAY = "load_model(folder, strict=False)"


def name_of(kind: type) -> str:
    """A class's name as "module.Class".

    The package is left out, so the name is the same in a clone and once installed.
    """
    return f"{kind.__module__.rpartition('.')[2]}.{kind.__name__}"


def class_in(name: str) -> str:
    """The "Class" of "module.Class", for comparing names without their modules.

    A script's module is "__main__" when it is run, but has its own name when imported.
    """
    return name.rpartition(".")[2]


def own_decode(model: Any) -> str | None:
    """The name of the class that defines the model's `decode`, or None if in STOCK."""
    kind = next((k for k in type(model).__mro__ if "decode" in vars(k)), type(model))
    return None if name_of(kind) in STOCK else kind.__name__


def answer_of(model: Any) -> Answer:
    """The model's log-probabilities for QUESTION, rounded for storing in JSON."""

    def read(batch: Any) -> Any:
        log_p = as_array(model(batch)).astype(float)
        return log_p.clip(min=IMPOSSIBLE).round(4).tolist()

    return in_batches(model, [QUESTION], read)[0]


def agree(a: Answer, b: Answer) -> bool:
    """Whether two answers are the same, allowing for rounding on different devices.

    The numpy pass gives probability 0 to ends with a high toll, so an end may be
    possible in only one answer. We first compare all the probabilities loosely. Then we
    renormalise over the ends that both answers allow, and compare those closely.
    """
    if np.shape(a) != np.shape(b):
        return False
    both = np.array([a, b])
    if not np.allclose(np.exp(a), np.exp(b), 0, 0.02):
        return False
    shared = (both > IMPOSSIBLE).all(0)
    both -= np.log((np.exp(both) * shared).sum(-1, keepdims=True))
    return np.allclose(both[0][shared], both[1][shared], 1e-3, 2e-3)


def other_class(
    path: Path, description: dict[str, Any], ours: str, cause: str
) -> UserError:
    """The error for a model that is loaded as a class that does not match it."""
    saver = description["class"]
    advice = "load it from Python, with make= and the class that it was trained as"
    if ours not in STOCK:  # the caller has named a class
        advice = f"name the class that it was trained as, or call {ANYWAY} with make="
    return UserError(f"{path}: the model was saved by {saver}, and {cause}; {advice}")


def check_decode(
    path: Path, description: dict[str, Any], ours: str, decode: str | None
) -> None:
    """Raise if the model was saved with a custom `decode`, but now has another.

    A model that was saved with greedy decoding may be loaded with any `decode`.
    """
    if description.get("own_decode") not in (None, decode):
        raise other_class(path, description, ours, f"decodes differently from {ours}")


def on_numpy(folder: str | Path) -> NumpyBdryBot | None:
    """Load the model as a NumpyBdryBot, or return None if it needs torch.

    The numpy pass is used only if it reproduces the answer that was saved in
    model.json.
    """
    path, description = read_description(folder)
    check_decode(path, description, STOCK[0], None)
    words = description["vocabulary"]
    frozen_pieces = words["pieces"] and not words["tuned"]
    if not description.get("answer") or description["bert"] or not frozen_pieces:
        return None
    # A KeyError means that the model has weights, or types of tensor, that the numpy
    # pass does not support.
    with reporting_damage(path), suppress(KeyError):
        arrays = read_arrays(path)
        check_arrays(description, arrays)
        with suppress(ValueError):  # raised if the weights have unexpected shapes
            model = NumpyBdryBot(description, arrays)
            if agree(answer_of(model), description["answer"]):
                return model
    return None
