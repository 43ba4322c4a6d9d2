"""A target that differs from the source in known ways: CoNLL-2003 in lower case."""

from pathlib import Path

from data import Sentence
from experiments.records import write_sentences
from support.datasets.splits import load_splits

PART = 4500  # sentences of the source, and at most of the target
TWEETS = 0.032  # mentions a token in WNUT16's and WNUT17's training sets


def thinned(text: list[Sentence], rate: float) -> list[Sentence]:
    """The sentences with the fewest mentions a token, as many as stay within `rate`."""
    kept = []
    excess = 0.0
    for sentence in sorted(text, key=lambda s: len(s.spans) / len(s.tokens)):
        if (excess := excess + len(sentence.spans) - rate * len(sentence.tokens)) > 0:
            break
        kept.append(sentence)
    return kept


def in_lower_case(target: str, runs: Path) -> dict[str, Path]:
    """Write the files for a `target` with "many" or "few" names, and point to them.

    The dev file is the target's, so that the history is its curve. It chooses nothing:
    these runs keep their last epoch.
    """
    corpus = load_splits(["conll03"])
    folder = runs / f"lower-{target}"
    text, dev = (
        [Sentence([t.lower() for t in s.tokens], s.spans) for s in part]
        for part in (corpus.train[PART:], corpus.dev)
    )
    if target == "few":
        text, dev = thinned(text, TWEETS), thinned(dev, TWEETS)
    else:
        text = text[:PART]
    for name, part in {"train": corpus.train[:PART], "dev": dev, "text": text}.items():
        write_sentences(folder / f"{name}.jsonl", part)
    return {"data": folder, "target": folder / "text.jsonl"}
