"""Counts the words in CoNLL-2003's test mentions that have no pretrained vector.

The vocabulary is the one that train.py builds by default.
"""

from support.system.command import command
from support.training.self_training import names_in
from train import load_splits, new_model


def main() -> None:
    with command():
        corpus = load_splits(["conll03"])
        inputs = new_model(corpus.train).inputs
        words = [word for s in corpus.test for name in names_in(s) for word in name]
        rows = [inputs.vocabulary.rows(word)[0] for word in words]
        missing = len(words) - int(inputs.vectors[rows].any(1).sum())
        share = missing / len(words)
        print(f"{missing:,} of {len(words):,} words have no vector: {share:.1%}")


if __name__ == "__main__":
    main()
