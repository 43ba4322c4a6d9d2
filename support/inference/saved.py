"""A model as a folder: model.json (sizes, vocabulary) and model.pt (tensors only)."""

import json
import zipfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor

from bdry import Config, InputLayer
from data import Vocabulary
from support.inference.bert import Bert
from support.inference.tagger import Tagger
from support.system.files import atomic, write_json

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
    with zipfile.ZipFile(path) as archive:  # torch.load does not check the checksums
        if archive.testzip():
            raise ValueError(f"{path.name} fails its checksum")
    tensors: dict[str, Tensor] = torch.load(path, "cpu", weights_only=True)
    if SCALES in tensors:
        tensors[VECTORS] = tensors[VECTORS] * tensors.pop(SCALES)
    return tensors


def load_model(folder: Path, make: Callable[[Config, InputLayer], Model]) -> Model:
    """Rebuild a saved model on the CPU. `make` is its class, usually BdryBot."""
    for name in ("model.json", "model.pt"):
        if not (folder / name).is_file():
            raise ValueError(
                f"{folder}: no model here ({name} is missing); "
                "give the folder that training wrote with --out"
            )
    try:
        description = json.loads((folder / "model.json").read_bytes())
        version = description["format"]
        if version <= FORMAT:
            tensors = load_tensors(folder / "model.pt")
            sizes = description["config"]
            config = Config(**sizes | {"char_windows": tuple(sizes["char_windows"])})
            vocabulary = Vocabulary(**description["vocabulary"])
            if len(tensors[VECTORS]) != 1 + len(vocabulary.words):
                raise ValueError("its vocabulary and its vectors differ in size")
            with torch.random.fork_rng([]):  # loading leaves the caller's seed alone
                bert = Bert.untrained(folder / "bert") if description["bert"] else None
                model = make(
                    config, InputLayer(config, vocabulary, tensors[VECTORS], bert)
                )
            model.load_state_dict(tensors)
            model.train(False)
            return model
    except ImportError:
        raise
    except Exception as error:  # damage shows itself as almost any exception
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise ValueError(f"{folder}: the model is damaged ({cause})") from error
    raise ValueError(
        f"{folder}: the model has format {version}, newer than the {FORMAT} "
        "that this release reads; upgrade bdrybot"
    )
