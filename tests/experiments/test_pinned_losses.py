"""A change that moves these losses outdates the records: run those again with it."""

import pytest
import torch

from train import train

SMALL = dict(data="sample/news:dev", hidden=8, encoder_layers=1, decoder_layers=1)
TWEETS = dict(adversarial=True, target="sample/social")
RUNS = {
    "paper": ({}, [19.6312, 17.5751, 15.9976]),
    "compact": ({"recipe": "compact"}, [9.827, 7.7298, 6.7548]),
    "literal": (
        TWEETS | {"recipe": "paper", "alignment": "literal"},
        [19.4771, 17.2287, 16.0584],
    ),
    "adversarial": (TWEETS, [10.763, 8.1419, 6.9305]),
}


@pytest.mark.skipif(torch.__version__ < "2.11", reason="it may draw other numbers")
@pytest.mark.parametrize("name", RUNS)
def test_a_seed_gives_the_losses_that_it_gave_for_the_records(name, tmp_path):
    flags, losses = RUNS[name]
    rows = (f"{word} {i} {1 - i / 4}\n" for i, word in enumerate("the in of a".split()))
    (vectors := tmp_path / "vectors.txt").write_text("".join(rows))
    flags = SMALL | flags | dict(vectors=vectors, epochs=3, device="cpu")
    flags["precision"] = "float32"
    history = train(tmp_path / "run", **flags)["history"]
    assert [epoch["loss"] for epoch in history] == pytest.approx(losses, rel=1e-4)
