"""Saves and loads a model as a folder: model.json (sizes, vocabulary) and model.pt."""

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
    """A checksum of the weights' values, independent of their dtype and device."""
    total = 0
    for _, tensor in sorted(model.state_dict().items()):
        total = zlib.crc32(tensor.cpu().float().contiguous().numpy(), total)
    return total


def inherited_trained_on(model: Any, current_checksum: int) -> TrainedOn:
    """The list of training sentences that the model was loaded with.

    If its weights have changed since, it may have trained on other sentences too, so
    the list is marked as incomplete.
    """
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
    # The baseline taggers have no `forward`, so no answer is stored for them.
    has_forward = type(model).forward is not torch.nn.Module.forward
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
        **(trained_on or inherited_trained_on(model, weights_checksum)).entries(),
    }
    with atomic(folder / "model.json") as text, atomic(folder / "model.pt") as file:
        text.write(json.dumps(description).encode() + b"\n")
        text.flush()  # so that a full disk fails here, before either file is replaced
        torch.save({name: t.cpu() for name, t in model.state_dict().items()}, file)


def as_tensors(arrays: stored.Arrays) -> dict[str, Tensor]:
    """The stored arrays as a state_dict, with the word vectors in float16."""
    arrays = arrays | {VECTORS: stored.word_vectors(arrays, slice(None)).astype("f2")}
    return {k: torch.from_numpy(a.copy()) for k, a in arrays.items() if k != SCALES}


class OwnRandomNumbers(TorchFunctionMode):
    """Makes new layers draw their initial weights from a separate generator.

    Loading a model then does not change the random numbers that a seeded program gets.
    """

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if getattr(func, "__name__", "").endswith(("uniform_", "normal_", "randn")):
            kwargs["generator"] = torch.Generator()
        return func(*args, **kwargs)


def check_code(model: Any, path: Path, description: dict[str, Any]) -> None:
    """Raise if the code gives different results with these weights than when saved.

    If the class is the same but the checksum differs, the weights were replaced after
    saving. That explains the different results, so the model is accepted.
    """
    ours = name_of(type(model))
    check_decode(path, description, ours, own_decode(model))
    with full_precision():
        if not (answer := description.get("answer")) or agree(answer_of(model), answer):
            return
    if class_in(description["class"]) != class_in(ours):
        raise other_class(path, description, ours, f"gives different results as {ours}")
    if "checksum" not in description:
        raise UserError(
            f"{path}: the model no longer gives the results that it was saved with, so "
            "either the code or its weights have changed. If the code is as it was in "
            f"training, save it again: save_model({ANYWAY}, folder)"
        )
    if description["checksum"] == checksum(model):
        raise UserError(
            f"{path}: the code of {ours} has changed since the model was saved, and "
            "gives different results with the same weights. Restore that code or "
            f"train again; {ANYWAY} loads it anyway"
        )
    # The weights were replaced after saving, so they may have learned other sentences.
    model.trained_on = replace(model.trained_on, complete=False)


def load_weights(
    model: Any,
    tensors: dict[str, Tensor],
    path: Path,
    description: dict[str, Any],
    strict: bool,
) -> None:
    """Call load_state_dict. On failure, raise one line that names the first bad key."""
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
    """Build a model of the class `make` from its description and its tensors."""
    one_thread_after_fork()
    with reporting_damage(folder):
        sizes = description["config"]
        config = Config(**sizes | {"char_windows": tuple(sizes["char_windows"])})
        stored.check_arrays(description, {VECTORS: tensors[VECTORS].half().numpy()})
    vocabulary = Vocabulary(**description["vocabulary"])
    # Without `strict`, some layers may have no saved weights. They keep their initial
    # ones, so those must come from the program's own random generator.
    with OwnRandomNumbers() if strict else nullcontext(), torch.device("cpu"):
        with reporting_damage(folder / "bert"):
            bert = Bert.untrained(folder / "bert") if description["bert"] else None
        inputs = InputLayer(config, vocabulary, tensors[VECTORS], bert)
        model: Any = make(config, inputs)
    for weight in model.parameters():  # even if torch's default dtype is not float32
        weight.data = weight.data.float()
    load_weights(model, tensors, folder, description, strict)
    model.trained_on = TrainedOn.read(description)
    model.loaded_checksum = description.get("checksum")
    if strict:
        # Check only the parameters, since a buffer may be a mask that holds -inf.
        with reporting_damage(folder):
            weights = {k: w.detach().numpy() for k, w in model.named_parameters()}
            stored.check_finite(weights)
        check_code(model, folder, description)
    return model.eval()


def read_tensors(path: Path) -> dict[str, Tensor]:
    with reporting_damage(file := stored.weights_file(path)):
        if file.suffix == ".npz":
            return as_tensors(stored.read_arrays(path))
        tensors = dict(load_checked(file))
        if SCALES in tensors:  # 8-bit word vectors, stored in a model.pt
            return as_tensors({name: t.numpy() for name, t in tensors.items()})
        return tensors


def load_model(folder: str | Path, make: Make = BdryBot, strict: bool = True) -> Any:
    """Load the model in `folder`, or "bundled", onto the CPU as the class `make`.

    By default, the model must give the results that it gave when it was saved.
    `strict=False` skips that check and, as in torch's load_state_dict, allows the class
    to have more or fewer layers than were saved.
    """
    path, description = stored.read_description(folder)
    return rebuild(description, read_tensors(path), make, path, strict)
