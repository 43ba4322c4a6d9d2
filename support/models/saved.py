"""A model as a folder: model.json (sizes, vocabulary) and model.pt (tensors only)."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from bdry import BdryBot, Config, InputLayer
from data import Vocabulary
from support.models import folder as stored
from support.models.bert import Bert, check_version
from support.models.folder import BUNDLED, SCALES, VECTORS, Unsupported
from support.models.tagger import Make, agrees, answer_of
from support.system.files import atomic
from support.system.machine import load_checked, one_thread_after_fork

log = logging.getLogger("bdrybot")


def name_of(kind: type) -> str:
    """The same in a clone and once installed."""
    return f"{kind.__module__.rpartition('.')[2]}.{kind.__name__}"


def save_model(model: Any, folder: str | Path) -> None:
    """Write model.json and model.pt, in place of any that are there."""
    folder = Path(folder).expanduser()
    vocabulary, context = model.inputs.vocabulary, model.inputs.context
    if isinstance(context, Bert):
        context.save_description(folder / "bert")
    modes = {part: part.training for part in model.modules()}
    description = {
        "format": stored.FORMAT,
        "class": name_of(type(model)),
        "answer": answer_of(model),
        "config": asdict(model.config),
        "bert": context is not None,
        "vocabulary": {key: getattr(vocabulary, key) for key in stored.VOCABULARY},
    }
    for part, training in modes.items():
        part.training = training
    with atomic(folder / "model.json") as text, atomic(folder / "model.pt") as file:
        text.write(json.dumps(description).encode() + b"\n")
        text.flush()  # if the disk is full, neither is replaced
        torch.save({name: t.cpu() for name, t in model.state_dict().items()}, file)


def as_tensors(arrays: stored.Arrays) -> dict[str, Tensor]:
    arrays = arrays | {VECTORS: stored.word_vectors(arrays, slice(None)).astype("f2")}
    return {k: torch.from_numpy(a.copy()) for k, a in arrays.items() if k != SCALES}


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
    make: Make | None = None,
    folder: Path = BUNDLED,
) -> Any:
    one_thread_after_fork()
    sizes = description["config"]
    config = Config(**sizes | {"char_windows": tuple(sizes["char_windows"])})
    vocabulary = Vocabulary(**description["vocabulary"])
    if len(tensors[VECTORS]) != 1 + len(vocabulary.words):
        raise ValueError("its vocabulary and its vectors differ in size")
    with OwnRandomNumbers(), torch.device("cpu"):
        bert = Bert.untrained(folder / "bert") if description["bert"] else None
        inputs = InputLayer(config, vocabulary, tensors[VECTORS], bert)
        model = (make or BdryBot)(config, inputs)
    for weight in model.parameters():  # whatever the program's default type is
        weight.data = weight.data.float()
    saver, ours = description.get("class"), name_of(type(model))
    refusal = Unsupported(
        f"the model was saved by {saver}, and does not fit the code of {ours}; "
        "load it from Python, with make= and the class that it was trained as"
    )
    try:
        model.load_state_dict(tensors)
    except RuntimeError as error:
        if bert:
            check_version(folder / "bert", error)
        if saver:
            raise refusal from error
        raise
    if (answer := description.get("answer")) and not agrees(model, answer):
        if saver != ours and not make:
            raise refusal
        log.warning(
            f"the model no longer gives the answers that it gave as a {saver}: the "
            "code has changed since it was saved, or its weights have. See make="
        )
    return model.eval()


def load_model(folder: str | Path, make: Make | None = None) -> Any:
    """Rebuild a saved model, or "bundled", on the CPU.

    `make` is its class. Without it that is BdryBot, and a model that another class
    saved must give the answer that it gave then.
    """
    with stored.opened(folder) as (path, description):
        if (file := stored.weights_file(path)).suffix == ".npz":
            tensors = as_tensors(stored.read_arrays(path))
        elif SCALES in (tensors := load_checked(file)):  # an earlier bundled model
            tensors = as_tensors({name: t.numpy() for name, t in tensors.items()})
        return rebuild(description, tensors, make, path)
