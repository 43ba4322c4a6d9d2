"""How loading tells whether the code at hand is what a model was trained with.

A saved model stores its "answer": the pointer's log p on one fixed sentence. That shows
a change to the equations. A change to `decode` it cannot show, so the class that
overrides that method is stored by name.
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
IMPOSSIBLE = -99  # stands for log 0, which JSON lacks
STOCK = ("bdry.BdryBot", "forward.NumpyBdryBot")
ANYWAY = "load_model(folder, strict=False)"


def name_of(kind: type) -> str:
    """The same in a clone and once installed."""
    return f"{kind.__module__.rpartition('.')[2]}.{kind.__name__}"


def class_in(name: str) -> str:
    """A script's class is __main__'s in training, and its module's when imported."""
    return name.rpartition(".")[2]


def own_decode(model: Any) -> str | None:
    """The class that gives the model its `decode`, unless that is greedy decoding."""
    kind = next((k for k in type(model).__mro__ if "decode" in vars(k)), type(model))
    return None if name_of(kind) in STOCK else kind.__name__


def answer_of(model: Any) -> Answer:
    def read(batch: Any) -> Any:
        log_p = as_array(model(batch)).astype(float)
        return log_p.clip(min=IMPOSSIBLE).round(4).tolist()

    return in_batches(model, [QUESTION], read)[0]


def agree(a: Answer, b: Answer) -> bool:
    """As probabilities, with room for another device's rounding.

    The numpy pass leaves out the ends with a high toll, as torch did up to version 0.4.
    Those must be improbable, and the others are compared closely without them.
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
    saver = description["class"]
    advice = "load it from Python, with make= and the class that it was trained as"
    if ours not in STOCK:  # the caller has named a class
        advice = f"name the class that it was trained as, or call {ANYWAY} with make="
    return UserError(f"{path}: the model was saved by {saver}, and {cause}; {advice}")


def check_decode(
    path: Path, description: dict[str, Any], ours: str, decode: str | None
) -> None:
    """A model that decoded greedily may be given another `decode`. No other may."""
    if description.get("own_decode") not in (None, decode):
        raise other_class(path, description, ours, f"decodes differently from {ours}")


def on_numpy(folder: str | Path) -> NumpyBdryBot | None:
    """The model, if the numpy pass gives the answer that it was saved with."""
    path, description = read_description(folder)
    check_decode(path, description, STOCK[0], None)
    words = description["vocabulary"]
    frozen_pieces = words["pieces"] and not words["tuned"]
    if not description.get("answer") or description["bert"] or not frozen_pieces:
        return None
    # A KeyError is from other types or other weights than the pass knows.
    with reporting_damage(path), suppress(KeyError):
        arrays = read_arrays(path)
        check_arrays(description, arrays)
        with suppress(ValueError):  # other shapes
            model = NumpyBdryBot(description, arrays)
            if agree(answer_of(model), description["answer"]):
                return model
    return None
