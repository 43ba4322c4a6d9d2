"""A model's folder, without torch: model.json, and model.pt or model.npz."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

BUNDLED = Path(__file__).parents[1] / "bundled"
FORMAT = 2  # format 1 lacks `toll` in its config, which then is off
# Word vectors take 8 bits a value, with a scale for each row. Other weights take 16.
VECTORS, SCALES = "inputs.vectors", "inputs.vectors.scales"
Arrays = dict[str, NDArray[Any]]  # named as in BdryBot's state_dict


class Unsupported(ValueError):
    """A saved model that is whole, but from software newer than this."""


@contextmanager
def opened(folder: str | Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """A model's folder and description. Any failure in the block names the model."""
    # A folder of that name still opens as a Path, or as "./bundled".
    path = BUNDLED if folder == "bundled" else Path(folder).expanduser()
    for name in ("model.json", weights_file(path).name):
        if not (path / name).is_file():
            raise ValueError(
                f"{path}: no model here ({name} is missing); "
                "give the folder that training wrote with --out"
            )
    try:
        description = json.loads((path / "model.json").read_bytes())
        if (version := description["format"]) > FORMAT:
            raise Unsupported(
                f"the model has format {version}, newer than the {FORMAT} "
                "that this release reads; upgrade bdrybot"
            )
        yield path, description
    except (ImportError, MemoryError):
        raise
    except Unsupported as error:
        raise ValueError(f"{path}: {error}") from error
    except Exception as error:  # damage shows itself as almost any exception
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise ValueError(f"{path}: the model is damaged ({cause})") from error


def weights_file(folder: Path) -> Path:
    small = folder / "model.npz"
    return small if small.exists() else folder / "model.pt"


def read_weights(folder: Path = BUNDLED) -> tuple[dict[str, Any], Arrays]:
    """The model's sizes and vocabulary, and its arrays as they are stored."""
    with np.load(folder / "model.npz", allow_pickle=False) as arrays:
        return json.loads((folder / "model.json").read_bytes()), dict(arrays)


def quantised(arrays: Arrays) -> Arrays:
    small = {name: array.astype(np.float16) for name, array in arrays.items()}
    vectors = small[VECTORS].astype(np.float32)
    small[SCALES] = np.abs(vectors).max(1, keepdims=True).clip(min=1e-6) / 127
    small[VECTORS] = (vectors / small[SCALES]).round().astype(np.int8)
    return small


def word_vectors(arrays: Arrays, rows: list[int] | slice) -> NDArray[np.float32]:
    vectors: NDArray[np.float32] = arrays[VECTORS][rows] * arrays[SCALES][rows]
    return vectors
