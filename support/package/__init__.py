"""Named entity boundary detection: `Detector.load().detect(text)`."""

from importlib import import_module

from data import Sentence, read_corpus
from detect import Detector, Mention, split_sentences
from support import VERSION

__all__ = ["Detector", "Mention", "Sentence", "read_corpus", "split_sentences"]
__version__ = VERSION


def __getattr__(name: str) -> object:
    if name not in ("bdry", "metrics"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f".{name}", __name__)  # only when asked: bdry needs torch
