"""A model's folder, without torch: model.json, and model.pt or model.npz."""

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
FORMAT = 2  # format 1 lacks `toll` in its config, which then is off
# In model.npz word vectors take 8 bits a value, with a scale for each row.
VECTORS, SCALES = "inputs.vectors", "inputs.vectors.scales"
VOCABULARY = ("tuned", "pieces", "chars", "words")
SIZES = ("hidden", "encoder_layers", "decoder_layers", "char_filters", "char_width")
Arrays = dict[str, NDArray[Any]]  # named as in BdryBot's state_dict


def path_of(folder: str | Path) -> Path:
    """The word "bundled" names the bundled model, but as a Path it is a folder."""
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
    """Around reading a file, and never around a model's code, whose faults are bugs."""
    try:
        yield
    except (UserError, ImportError, PermissionError):
        raise
    except Exception as error:  # damage shows itself as almost any exception
        if is_out_of_memory(error):
            raise
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise UserError(f"{path} is damaged ({cause})") from error


def check_description(description: dict[str, Any]) -> None:
    """Each entry that a model is built from is there, and of its type."""
    config, vocabulary = description["config"], description["vocabulary"]
    sizes = [*(config[name] for name in SIZES), *config["char_windows"]]
    if not all(type(size) is int and size >= 0 for size in sizes):
        raise TypeError("its sizes are not whole numbers")
    if not all(0 <= config[name] < 1 for name in ("dropout", "word_dropout")):
        raise ValueError("its dropout is no probability")
    if vocabulary.keys() != set(VOCABULARY) or vocabulary["tuned"] < 0:
        raise TypeError("its vocabulary has other entries than ours")
    "".join(vocabulary["words"] + vocabulary["chars"])  # which takes only strings
    if description.get("answer"):
        np.array(description["answer"], float)
        description["class"].rpartition(".")
    if type(description["bert"]) is not bool:
        raise TypeError('"bert" is neither true nor false')


def read_description(folder: str | Path) -> tuple[Path, dict[str, Any]]:
    """A model's folder, and its model.json."""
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
    """What torch.save wrote, as arrays. Anything but float tensors is a KeyError."""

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
    size = values.itemsize
    return np.ndarray(shape, values.dtype, values, at * size, [n * size for n in steps])


def read_arrays(folder: Path) -> Arrays:
    """The weights as they are stored. There is no second copy that could go stale."""
    if (file := weights_file(folder)).suffix == ".npz":
        with np.load(file, allow_pickle=False) as arrays:
            return dict(arrays)
    with open_archive(file) as archive:
        return dict(TorchFile(archive).load())


def check_arrays(description: dict[str, Any], arrays: Arrays) -> None:
    """Damage that leaves a file whole."""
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
