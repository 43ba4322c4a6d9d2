"""The bundled model on disk: model.json as for any model, and arrays in model.npz."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

BUNDLED = Path(__file__).parent
# Word vectors take 8 bits a value, with a scale for each row. Other weights take 16.
VECTORS, SCALES = "inputs.vectors", "inputs.vectors.scales"
Arrays = dict[str, NDArray[Any]]  # named as in BdryBot's state_dict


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
