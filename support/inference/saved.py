"""A model as a folder: model.json (sizes, vocabulary) and model.pt (tensors only)."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from bdry import Config, InputLayer
from data import Vocabulary
from support.inference.bert import Bert, Unsupported, check_version
from support.inference.tagger import Tagger
from support.system.files import atomic, write_json
from support.system.machine import load_checked
from support.system.threads import side_by_side

FORMAT = 2  # format 1 lacks `toll` in its config, which then is off
BUNDLED = Path(__file__).parents[1] / "model"
VECTORS, SCALES = "inputs.vectors", "inputs.vectors.scales"
Model = TypeVar("Model", bound=Tagger)


def save_model(model: Tagger, folder: Path, small: bool = False) -> None:
    """With `small`, word vectors take 8 bits a value and the other weights 16."""
    tensors = {name: tensor.cpu() for name, tensor in model.state_dict().items()}
    if small:
        tensors = {name: tensor.half() for name, tensor in tensors.items()}
        vectors = tensors[VECTORS].float()
        tensors[SCALES] = vectors.abs().amax(1, keepdim=True).clamp(min=1e-6) / 127
        tensors[VECTORS] = (vectors / tensors[SCALES]).round().to(torch.int8)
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
    with atomic(folder / "model.pt") as file:
        torch.save(tensors, file)


def load_tensors(path: Path) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = load_checked(path)
    if SCALES in tensors:  # a few rows at a time, or loading would set the peak memory
        parts = (tensors[VECTORS].split(1024), tensors.pop(SCALES).split(1024))
        table = torch.empty_like(tensors[VECTORS], dtype=torch.half)
        for rows, values, scales in zip(table.split(1024), *parts, strict=True):
            rows.copy_(values * scales)
        tensors[VECTORS] = table
    return tensors


class OwnRandomNumbers(TorchFunctionMode):
    """A new layer draws its first weights. Here it leaves the program's seed alone."""

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if getattr(func, "__name__", "").endswith(("uniform_", "normal_", "randn")):
            kwargs["generator"] = torch.Generator()
        return func(*args, **kwargs)


def rebuild(folder: Path, make: Callable[[Config, InputLayer], Model]) -> Model:
    description = json.loads((folder / "model.json").read_bytes())
    if (version := description["format"]) > FORMAT:
        raise Unsupported(
            f"the model has format {version}, newer than the {FORMAT} "
            "that this release reads; upgrade bdrybot"
        )
    tensors, sizes = load_tensors(folder / "model.pt"), description["config"]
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
    # A folder of that name still opens as a Path, or as "./bundled".
    path = BUNDLED if folder == "bundled" else Path(folder).expanduser()
    for name in ("model.json", "model.pt"):
        if not (path / name).is_file():
            raise ValueError(
                f"{path}: no model here ({name} is missing); "
                "give the folder that training wrote with --out"
            )
    try:
        return side_by_side(lambda path: rebuild(path, make), [path])[0]
    except (ImportError, MemoryError):
        raise
    except Unsupported as error:
        raise ValueError(f"{path}: {error}") from error
    except Exception as error:  # damage shows itself as almost any exception
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise ValueError(f"{path}: the model is damaged ({cause})") from error
