"""The papers' baselines that are not neural: RegEx and Shallow-CRF."""

import re
from collections.abc import Sequence
from pathlib import Path

from data import Sentence, Span, tags_to_spans
from experiments.baselines.chain import bioes


def capitalised_runs(sentence: Sentence) -> list[Span]:
    """The RegEx baseline: each run of capitalised words is a mention."""
    return tags_to_spans(
        "I" if token[:1].isupper() else "O" for token in sentence.tokens
    )


def shape(word: str) -> str:
    """A word's pattern of capitals and digits: "London" is "Xxx", and "B52" "X00"."""
    classes = "".join(
        "X" if c.isupper() else "x" if c.islower() else "0" if c.isdigit() else c
        for c in word
    )
    return re.sub(r"(.)\1+", r"\1\1", classes)


def features(sentence: Sentence) -> list[list[str]]:
    words = ["<", "<", *sentence.tokens, ">", ">"]
    lower = [word.lower() for word in words]
    shapes = [shape(word) for word in words]
    return [
        [
            *(f"word{d}={lower[i + d]}" for d in range(-2, 3)),
            *(f"shape{d}={shapes[i + d]}" for d in range(-2, 3)),
            *(f"prefix={lower[i][:n]}" for n in range(1, 5)),
            *(f"suffix={lower[i][-n:]}" for n in range(1, 5)),
            f"shapes={shapes[i - 1 : i + 2]}",
        ]
        for i in range(2, len(words) - 2)
    ]


class ShallowCrf:
    """A CRF on hand-made features, saved in `path`. It needs python-crfsuite."""

    def __init__(self, sentences: Sequence[Sentence], path: Path) -> None:
        import pycrfsuite

        trainer = pycrfsuite.Trainer(verbose=False)
        for sentence in sentences:
            trainer.append(features(sentence), list(bioes(sentence)))
        trainer.set_params({"c1": 0.05, "c2": 0.05, "max_iterations": 150})
        trainer.train(str(path))
        self.tagger = pycrfsuite.Tagger()
        self.tagger.open(str(path))

    def __call__(self, sentence: Sentence) -> list[Span]:
        return tags_to_spans(self.tagger.tag(features(sentence)))
