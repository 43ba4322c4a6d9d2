"""The teacher: BdryBot+RoBERTa, trained for one epoch on a sample of each set."""

import random
from pathlib import Path

from bdry import BdryBot, Config, InputLayer
from data import Sentence
from experiments.bundle.variation import recase
from support.models.bert import Bert
from train import train

# How many sentences are drawn from each labelled set.
SHARES = {
    "conll03": 4600,
    "wnut17": 3000,
    "crossner": 400,
    "re-docred": 1900,
    "written": 600,
}
FROZEN_LAYERS = 4


def partly_frozen(config: Config, inputs: InputLayer) -> BdryBot:
    assert isinstance(inputs.context, Bert)
    transformer = inputs.context.transformer
    transformer.embeddings.requires_grad_(False)
    transformer.encoder.layer[:FROZEN_LAYERS].requires_grad_(False)
    return BdryBot(config, inputs)


def train_teacher(sets: dict[str, list[Sentence]], transformer: str, out: Path) -> None:
    rng = random.Random(0)
    text = []
    for name, count in SHARES.items():
        # Skip sentences that are mostly numbers and punctuation, such as tables of
        # scores, and half of the WNUT17 posts that have no name. They teach little.
        worth = [
            s
            for s in sets[name]
            if 2 * sum(map(str.isalpha, s.tokens)) >= len(s.tokens)
            and (s.spans or name != "wnut17" or rng.random() < 0.5)
        ]
        chosen = rng.sample(worth, len(worth)) * (1 + count // len(worth))
        text += [recase(sentence, rng) for sentence in chosen[:count]]
    train(
        out,
        resume=True,
        make=partly_frozen,
        sample_epoch=lambda *_: text,
        # The training text comes from sample_epoch. This corpus supplies the character
        # vocabulary, and its dev set has no effect, since there is only one epoch.
        data=["sample/news"],
        recipe="compact",
        bert=transformer,
        vectors="none",
        encoder_layers=1,
        decoder_layers=0,
        dropout=0.125,
        batch_size=20,
        learning_rate=0.001,
        bert_learning_rate=5e-5,
        epochs=1,
    )
