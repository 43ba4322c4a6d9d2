"""Named entity boundary detection: `Detector.load().detect(text)`."""

from data import Sentence, read_corpus
from detect import Detector, Mention, split_sentences
from support import VERSION

__all__ = ["Detector", "Mention", "Sentence", "read_corpus", "split_sentences"]
__version__ = VERSION
