"""AT-Bdry's published adversary at work: from the sample's news to news in lower case.

The two domains hold the same names, and differ only in how they are written. Each seed
is trained at lambda 0, where the discriminator only watches, and then at lambda 1.
"""

import logging
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

from data import Sentence
from experiments.records import write_sentences
from train import load_splits, train

SEEDS = (1, 2, 3)
EPOCHS = 12
Record = dict[str, Any]  # what train() returns, and a run's metrics.json holds


def lower_case(sentences: list[Sentence]) -> list[Sentence]:
    return [Sentence([t.lower() for t in s.tokens], s.spans) for s in sentences]


def write_corpus(folder: Path) -> None:
    """Each domain's dev set is the same held-out news, in its own letter case."""
    news = load_splits(["sample/news"])
    held_out = news.dev + news.test
    parts = {
        "source/train": news.train,
        "source/dev": held_out,
        "target/train": [Sentence(s.tokens) for s in lower_case(news.train)],
        "target/dev": lower_case(held_out),
    }
    for name, sentences in parts.items():
        write_sentences(folder / f"{name}.jsonl", sentences)


def run(folder: Path, weight: float, seed: int) -> Record:
    flags: dict[str, Any] = dict(
        data=folder / "source",
        target=folder / "target",
        adversarial=True,
        alignment="literal",
        domain_weight=weight,
        seed=seed,
        epochs=EPOCHS,
        keep_last=True,
        recipe="paper",
        vectors="bundled",
        hidden=32,
        encoder_layers=1,
        decoder_layers=1,
        dropout=0.25,
        batch_size=8,
        learning_rate=0.003,
    )
    with TemporaryDirectory() as out:
        return train(out, device="cpu", precision="float32", **flags)


def target_curve(records: list[Record]) -> list[float]:
    """The runs' mean F1 on the target after each epoch."""
    epochs = zip(*(record["history"] for record in records), strict=True)
    return [100 * mean(e["target_dev"]["f1"] for e in epoch) for epoch in epochs]


def row(weight: float, label: str, records: list[Record]) -> str:
    source = 100 * mean(record["scores"]["dev"]["f1"] for record in records)
    target = target_curve(records)[-1]
    accuracy = mean(r["history"][-1]["discriminator_accuracy"] for r in records)
    loss = mean(record["history"][-1]["domain_loss"] for record in records)
    scores = f"{source:10.1f} {target:10.1f} {loss:12.2f} {accuracy:25.2f}"
    return f"{weight:6g} {label:>5} {scores}"


def explain(control: list[float], reversal: list[float]) -> str:
    lines = ["Mean target F1 after each epoch"]
    for weight, curve in enumerate([control, reversal]):
        lines.append(f"lambda {weight}:" + "".join(f"{f1:4.0f}" for f1 in curve))
    lines += [
        "\nThe reversal changes the last epoch's target F1 by "
        f"{reversal[-1] - control[-1]:+.1f}.",
        f"Of that, {max(reversal) - max(control):+.1f} is a change in the curve's "
        "peak. The rest is in how far it then falls:",
        f"by {max(control) - control[-1]:.1f} without the reversal, "
        f"and by {max(reversal) - reversal[-1]:.1f} with it.",
        "This is only a sample: docs/results.md has the figures on real corpora.",
    ]
    return "\n".join(lines)


def main() -> None:
    logging.getLogger("bdrybot").setLevel(logging.ERROR)  # we print our own table
    curves = {}
    print("From the sample's news (source) to news in lower case (target)\n")
    print("lambda  seed  source F1  target F1  domain loss  discriminator's accuracy")
    with TemporaryDirectory() as folder:
        write_corpus(Path(folder))
        for weight in (0.0, 1.0):
            records = []
            for seed in SEEDS:
                records.append(run(Path(folder), weight, seed))
                print(row(weight, str(seed), records[-1:]), flush=True)
            print(row(weight, "mean", records), end="\n\n")
            curves[weight] = target_curve(records)
    print(explain(curves[0.0], curves[1.0]))


if __name__ == "__main__":
    main()
