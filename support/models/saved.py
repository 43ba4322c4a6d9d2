"""A model as a folder: model.json (sizes, vocabulary) and model.pt (tensors only)."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from bdry import Config, InputLayer
from data import Vocabulary
from support.models.bert import Bert, check_version
from support.models.folder import (
    BUNDLED,
    FORMAT,
    SCALES,
    VECTORS,
    Arrays,
    opened,
    quantised,
    read_weights,
    weights_file,
    word_vectors,
)
from support.models.tagger import Model, Tagger
from support.system.files import atomic, write_json
from support.system.machine import load_checked, one_thread_after_fork


def save_model(model: Tagger, folder: Path, small: bool = False) -> None:
    """With `small` it is stored as the bundled model is, in model.npz."""
    tensors = {name: tensor.cpu() for name, tensor in model.state_dict().items()}
    vocabulary, context = model.inputs.vocabulary, model.inputs.context
    if isinstance(context, Bert):
        context.save_description(folder / "bert")
    description = {
        "format": FORMAT,
        "config": asdict(model.config),
        "bert": context is not None,
        "vocabulary": {
            key: getattr(vocabulary, key)
            for key in ("tuned", "pieces", "chars", "words")
        },
    }
    write_json(folder / "model.json", description, indent=None)
    with atomic(folder / ("model.npz" if small else "model.pt")) as file:
        if small:
            arrays: Any = quantised(
                {k: tensor.numpy() for k, tensor in tensors.items()}
            )
            np.savez(file, **arrays)
        else:
            torch.save(tensors, file)
    (folder / ("model.pt" if small else "model.npz")).unlink(missing_ok=True)


def as_tensors(arrays: Arrays) -> dict[str, Tensor]:
    if SCALES in arrays:
        arrays = arrays | {VECTORS: word_vectors(arrays, slice(None)).astype("f2")}
    return {k: torch.from_numpy(array) for k, array in arrays.items() if k != SCALES}


class OwnRandomNumbers(TorchFunctionMode):
    """A new layer draws its first weights. Here it leaves the program's seed alone."""

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if getattr(func, "__name__", "").endswith(("uniform_", "normal_", "randn")):
            kwargs["generator"] = torch.Generator()
        return func(*args, **kwargs)


def rebuild(
    description: dict[str, Any],
    tensors: dict[str, Tensor],
    make: Callable[[Config, InputLayer], Model],
    folder: Path = BUNDLED,
) -> Model:
    one_thread_after_fork()
    sizes = description["config"]
    config = Config(**sizes | {"char_windows": tuple(sizes["char_windows"])})
    vocabulary = Vocabulary(**description["vocabulary"])
    if len(tensors[VECTORS]) != 1 + len(vocabulary.words):
        raise ValueError("its vocabulary and its vectors differ in size")
    with OwnRandomNumbers():
        bert = Bert.untrained(folder / "bert") if description["bert"] else None
        model = make(config, InputLayer(config, vocabulary, tensors[VECTORS], bert))
    for weight in model.parameters():  # whatever the program's default type is
        weight.data = weight.data.float()
    try:
        model.load_state_dict(tensors)
    except RuntimeError as error:
        if bert:
            check_version(folder / "bert", error)
        raise
    model.train(False)
    return model


def load_model(
    folder: str | Path, make: Callable[[Config, InputLayer], Model]
) -> Model:
    """Rebuild a saved model, or "bundled", on the CPU. `make` is its class."""
    with opened(folder) as (path, description):
        if (file := weights_file(path)).suffix == ".npz":
            tensors = as_tensors(read_weights(path)[1])
        elif SCALES in (tensors := load_checked(file)):  # an earlier bundled model
            tensors = as_tensors({name: t.numpy() for name, t in tensors.items()})
        return rebuild(description, tensors, make, path)
