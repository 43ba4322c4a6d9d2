"""Named entity boundary detection: `Detector.load().detect(text)`."""

from data import Sentence, read_corpus
from detect import Detector, Mention

__all__ = ["Detector", "Mention", "Sentence", "read_corpus"]
