"""Named entity boundary detection: `Detector.load().detect(text)`."""

from importlib import import_module
from typing import TYPE_CHECKING

from detect import Detector, Mention, split_sentences
from support import VERSION

__all__ = ["Detector", "Mention", "Sentence", "read_corpus", "split_sentences"]
__version__ = VERSION

if TYPE_CHECKING:
    from data import Sentence, read_corpus
else:

    def __getattr__(name: str) -> object:
        """What needs torch is imported when it is first asked for."""
        if name in ("Sentence", "read_corpus"):
            return getattr(import_module(".data", __name__), name)
        if name in ("data", "bdry", "metrics"):
            return import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
