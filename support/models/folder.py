"""Reads a saved model's folder without importing torch.

model.json is the model's "description": its sizes, its vocabulary and so on. The
weights are in model.pt or, for the bundled model, in the smaller model.npz.
"""

import json
import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from support import UserError
from support.system.command import is_out_of_memory
from support.system.files import open_archive

BUNDLED = Path(__file__).parents[1] / "bundled"
FORMAT = 2  # the version of model.json; version 1 has no `toll`, which means no toll
# model.npz stores word vectors as 8-bit integers, with a scale factor for each row.
VECTORS, SCALES = "inputs.vectors", "inputs.vectors.scales"
VOCABULARY = ("tuned", "pieces", "chars", "words")
SIZES = ("hidden", "encoder_layers", "decoder_layers", "char_filters", "char_width")
Arrays = dict[str, NDArray[Any]]  # named as in BdryBot's state_dict


def path_of(folder: str | Path) -> Path:
    """A model's folder. "bundled" means the bundled model, unless it is a Path."""
    if folder != "bundled":
        return Path(folder).expanduser()
    if Path(folder, "model.json").exists() and not BUNDLED.samefile(folder):
        raise UserError(
            '"bundled" names both the bundled model and a model in this folder; '
            f"write ./bundled for yours, or {BUNDLED} for the bundled one"
        )
    return BUNDLED


@contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    """Turn an exception in the block into a UserError that says `path` is damaged.

    Use it only around reading a file. An exception in a model's own code is a bug, and
    should keep its traceback.
    """
    try:
        yield
    except (UserError, ImportError, PermissionError):
        raise
    except Exception as error:  # a damaged file can raise almost any exception
        if is_out_of_memory(error):
            raise
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise UserError(f"{path} is damaged ({cause})") from error


def check_description(description: dict[str, Any]) -> None:
    """Raise if an entry that is needed to build the model is missing or invalid."""
    config, vocabulary = description["config"], description["vocabulary"]
    sizes = [*(config[name] for name in SIZES), *config["char_windows"]]
    if not all(type(size) is int and size >= 0 for size in sizes):
        raise TypeError("its sizes are not whole numbers")
    if not all(0 <= config[name] < 1 for name in ("dropout", "word_dropout")):
        raise ValueError("its dropout is not at least 0 and below 1")
    if vocabulary.keys() != set(VOCABULARY) or vocabulary["tuned"] < 0:
        raise TypeError("its vocabulary has missing, unknown or invalid entries")
    "".join(vocabulary["words"] + vocabulary["chars"])  # raises unless all are str
    if description.get("answer"):
        np.array(description["answer"], float)
        description["class"].rpartition(".")
    if type(description["bert"]) is not bool:
        raise TypeError('"bert" is neither true nor false')


def read_description(folder: str | Path) -> tuple[Path, dict[str, Any]]:
    """The path of a model's folder, and the checked contents of its model.json."""
    path = path_of(folder)
    for name in ("model.json", weights_file(path).name):
        if not (path / name).is_file():
            raise UserError(
                f"{path}: no model here ({name} is missing); "
                "give the folder that training wrote with --out"
            )
    with reporting_damage(path / "model.json"):
        description = json.loads((path / "model.json").read_bytes())
        if (version := description["format"]) > FORMAT:
            raise UserError(
                f"{path}: the model has format {version}, newer than the {FORMAT} "
                "that this release reads; upgrade bdrybot"
            )
        check_description(description)
    return path, description


def weights_file(folder: Path) -> Path:
    small, full = folder / "model.npz", folder / "model.pt"
    return small if small.exists() and not full.exists() else full


class TorchFile(pickle.Unpickler):
    """Reads a file from torch.save as numpy arrays, without importing torch.

    It knows only tensors of float32 and float16, and raises a KeyError for other types.
    """

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.root = archive.namelist()[0].partition("/")[0]
        super().__init__(archive.open(f"{self.root}/data.pkl"))

    def find_class(self, module: str, name: str) -> Any:
        types = {"FloatStorage": "<f4", "HalfStorage": "<f2"}
        return {"OrderedDict": OrderedDict, "_rebuild_tensor_v2": view, **types}[name]

    def persistent_load(self, storage: Any) -> NDArray[Any]:
        _, kind, key, *_ = storage
        return np.frombuffer(self.archive.read(f"{self.root}/data/{key}"), kind)


def view(values: NDArray[Any], at: int, shape: Any, steps: Any, *_: Any) -> Any:
    """The numpy version of torch's _rebuild_tensor_v2. `steps` are the strides."""
    size = values.itemsize
    return np.ndarray(shape, values.dtype, values, at * size, [n * size for n in steps])


def read_arrays(folder: Path) -> Arrays:
    """Read the weights as numpy arrays, in the types in which they were stored."""
    if (file := weights_file(folder)).suffix == ".npz":
        with np.load(file, allow_pickle=False) as arrays:
            return dict(arrays)
    with open_archive(file) as archive:
        return dict(TorchFile(archive).load())


def check_arrays(description: dict[str, Any], arrays: Arrays) -> None:
    """Raise if a readable file has the wrong number of vectors, or NaN or infinity."""
    if len(arrays[VECTORS]) != 1 + len(description["vocabulary"]["words"]):
        raise ValueError("its vocabulary and its vectors differ in size")
    check_finite(arrays)


def check_finite(arrays: Arrays) -> None:
    for name, array in arrays.items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(f"{name} holds values that are not finite")


def word_vectors(arrays: Arrays, rows: list[int] | slice) -> NDArray[np.float32]:
    vectors: NDArray[np.float32] = arrays[VECTORS][rows].astype(np.float32)
    return vectors * arrays[SCALES][rows] if SCALES in arrays else vectors
