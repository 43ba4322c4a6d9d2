"""A model as a folder: model.json (sizes, vocabulary) and model.pt (tensors only)."""

import json
import re
import zlib
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from bdry import BdryBot, Config, InputLayer
from data import Vocabulary
from support import UserError
from support.datasets.seen import TrainedOn
from support.models import folder as stored
from support.models.bert import Bert, check_version
from support.models.folder import BUNDLED, SCALES, VECTORS, reporting_damage
from support.models.identity import (
    ANYWAY,
    agree,
    answer_of,
    check_decode,
    class_in,
    name_of,
    other_class,
    own_decode,
)
from support.models.tagger import Make, copy_of
from support.system.files import atomic
from support.system.machine import full_precision, load_checked, one_thread_after_fork


def checksum(model: Any) -> int:
    """Of the weights' values, whatever type and device they have."""
    total = 0
    for _, tensor in sorted(model.state_dict().items()):
        total = zlib.crc32(tensor.cpu().float().contiguous().numpy(), total)
    return total


def list_of(model: Any, current_checksum: int) -> TrainedOn:
    """A loaded model's list. It is incomplete if the weights have changed since."""
    seen: TrainedOn = getattr(model, "trained_on", TrainedOn())
    unchanged = getattr(model, "loaded_checksum", None) == current_checksum
    return seen if unchanged else replace(seen, complete=False)


def save_model(
    model: Any, folder: str | Path, trained_on: TrainedOn | None = None
) -> None:
    """Write model.json and model.pt, in place of any that are there.

    `trained_on` lists the sentences that the model learned from. By default, the model
    keeps the list that it was loaded with.
    """
    folder = Path(folder).expanduser()
    vocabulary = model.inputs.vocabulary
    context = model.inputs.context
    if isinstance(context, Bert):
        context.save_description(folder / "bert")
    modes = {part: part.training for part in model.modules()}
    has_forward = type(model).forward is not torch.nn.Module.forward  # a tagger has not
    in_32_bits = all(weight.dtype == torch.float32 for weight in model.parameters())
    as_loaded = model if in_32_bits else copy_of(model).float()
    with full_precision():
        answer = answer_of(as_loaded) if has_forward else None
    for part, training in modes.items():
        part.training = training
    weights_checksum = checksum(model)
    description = {
        "format": stored.FORMAT,
        "class": name_of(type(model)),
        "own_decode": own_decode(model),
        "answer": answer,
        "checksum": weights_checksum,
        "config": asdict(model.config),
        "bert": context is not None,
        "vocabulary": {key: getattr(vocabulary, key) for key in stored.VOCABULARY},
        **(trained_on or list_of(model, weights_checksum)).entries(),
    }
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


def check_code(model: Any, path: Path, description: dict[str, Any]) -> None:
    """Refuse a model that computes other results with the same weights."""
    ours = name_of(type(model))
    check_decode(path, description, ours, own_decode(model))
    with full_precision():
        if not (answer := description.get("answer")) or agree(answer_of(model), answer):
            return
    if class_in(description["class"]) != class_in(ours):
        raise other_class(path, description, ours, f"gives other results as {ours}")
    if "checksum" not in description:
        raise UserError(
            f"{path}: the model no longer gives the results that it was saved with, so "
            "either the code or its weights have changed. If the code is as it was in "
            f"training, save it again: save_model({ANYWAY}, folder)"
        )
    if description["checksum"] == checksum(model):
        raise UserError(
            f"{path}: the code of {ours} has changed since the model was saved, and "
            "gives other results with its weights. Restore that code or train again; "
            f"{ANYWAY} loads it anyway"
        )


def load_weights(
    model: Any,
    tensors: dict[str, Tensor],
    path: Path,
    description: dict[str, Any],
    strict: bool,
) -> None:
    """As load_state_dict, but the error is one line, with the first key at fault."""
    try:
        model.load_state_dict(tensors, strict)
    except RuntimeError as error:
        if description["bert"]:
            check_version(path / "bert", error)
        fault = str(error).partition("\n")[2].strip().partition("\n")[0]
        fault = re.sub(r'(, "[^"]*")+', " and others", fault).rstrip(". ")
        ours = name_of(type(model))
        cause = f"its weights do not fit {ours} ({fault})"
        if not strict or description.get("class", ours) == ours:
            raise UserError(f"{path}: {cause}") from error
        raise other_class(path, description, ours, cause) from error


def rebuild(
    description: dict[str, Any],
    tensors: dict[str, Tensor],
    make: Make = BdryBot,
    folder: Path = BUNDLED,
    strict: bool = True,
) -> Any:
    one_thread_after_fork()
    with reporting_damage(folder):
        sizes = description["config"]
        config = Config(**sizes | {"char_windows": tuple(sizes["char_windows"])})
        stored.check_arrays(description, {VECTORS: tensors[VECTORS].half().numpy()})
    vocabulary = Vocabulary(**description["vocabulary"])
    # Layers that the saved weights may not cover are drawn as in any new model.
    with OwnRandomNumbers() if strict else nullcontext(), torch.device("cpu"):
        with reporting_damage(folder / "bert"):
            bert = Bert.untrained(folder / "bert") if description["bert"] else None
        inputs = InputLayer(config, vocabulary, tensors[VECTORS], bert)
        model: Any = make(config, inputs)
    for weight in model.parameters():  # whatever the program's default type is
        weight.data = weight.data.float()
    load_weights(model, tensors, folder, description, strict)
    if strict:
        with reporting_damage(folder):  # buffers may be masks of infinities
            weights = {k: w.detach().numpy() for k, w in model.named_parameters()}
            stored.check_finite(weights)
        check_code(model, folder, description)
    model.trained_on = TrainedOn.read(description)
    model.loaded_checksum = description.get("checksum")
    return model.eval()


def read_tensors(path: Path) -> dict[str, Tensor]:
    with reporting_damage(file := stored.weights_file(path)):
        if file.suffix == ".npz":
            return as_tensors(stored.read_arrays(path))
        tensors = dict(load_checked(file))
        if SCALES in tensors:  # an earlier bundled model
            return as_tensors({name: t.numpy() for name, t in tensors.items()})
        return tensors


def load_model(folder: str | Path, make: Make = BdryBot, strict: bool = True) -> Any:
    """Rebuild a saved model, or "bundled", on the CPU, as the class `make`.

    It must compute what it did when it was saved. With `strict=False` it need not, and
    as in torch the class may have more layers or fewer.
    """
    path, description = stored.read_description(folder)
    return rebuild(description, read_tensors(path), make, path, strict)
