"""Rebuilds the bundled model: python -m experiments.bundle (docs/model-card.md)."""

import argparse
import random
from pathlib import Path

import torch
from torch import Tensor

from bdry import BdryBot, InputLayer
from data import Sentence, Vocabulary, common_characters
from detect import Detector
from experiments.plan import CROSSNER
from experiments.records import scored, write_result
from support.datasets.splits import load_splits, load_test
from support.inference.bert import import_transformers
from support.inference.saved import BUNDLED, load_model, save_model
from support.inference.tagger import Tagger
from support.system.command import command
from support.training.noise import names_in, rename, shout, whisper
from support.training.settings import Settings
from train import train

TABLE = "google-bert/bert-base-uncased"
WIDTH = 192
CROSSNER_COPIES = 4  # it has only 400 sentences, and the longest names


def reduced_table() -> tuple[list[str], Tensor]:
    """BERT's ASCII word pieces and their embeddings' first principal components."""
    library = import_transformers()
    ids = library.AutoTokenizer.from_pretrained(TABLE).get_vocab()
    table = library.AutoModel.from_pretrained(TABLE).get_input_embeddings().weight
    pieces = sorted(p for p in ids if p.isascii() and not (p[0] == "[" and p[1:]))
    rows = table.detach()[[ids[piece] for piece in pieces]]
    rows = rows - rows.mean(0)
    rows = rows @ torch.linalg.eigh(rows.T @ rows).eigenvectors[:, -WIDTH:]
    return pieces, torch.cat([torch.zeros(1, WIDTH), 0.4 * rows / rows.std()])


def without_concepts(sentence: Sentence) -> Sentence:
    """CrossNER also labels common nouns, such as "text mining"; the others do not."""
    pairs = zip(sentence.spans, names_in(sentence), strict=True)
    spans = [span for span, name in pairs if not " ".join(name).islower()]
    return Sentence(sentence.tokens, spans)


class Mixture:
    """The three training sets, with other names and other capitals in each epoch."""

    def __init__(self) -> None:
        wiki = [without_concepts(s) for s in load_splits(["crossner"]).train]
        self.sentences = load_splits(["conll03", "wnut17"]).train
        self.sentences += CROSSNER_COPIES * wiki
        names = {tuple(name) for s in self.sentences for name in names_in(s)}
        usual = sorted(n for n in names if n[0][0].isupper() and not n[0].isupper())
        # Long names are rare in news, and are where a boundary is hard to find.
        self.names = usual + 4 * [name for name in usual if len(name) > 2]

    def vary(self, sentence: Sentence, rng: random.Random) -> Sentence:
        if sentence.spans and rng.random() < 0.25:
            sentence = rename(sentence, list(rng.choice(self.names)), rng)
        if (chance := rng.random()) < 0.03:
            return whisper(sentence)
        return shout(sentence, rng) if chance < 0.05 else sentence

    def __call__(self, model: Tagger, epoch: int, rng: random.Random) -> list[Sentence]:
        return [self.vary(sentence, rng) for sentence in self.sentences]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=Path("runs"))
    runs = parser.parse_args().runs
    with command():
        start, out = runs / "bundled-start", runs / "bundled"
        settings = Settings.of(
            data=("conll03", "wnut17", "crossner"),
            recipe="compact",
            init=str(start),
            vectors=TABLE,
            hidden=80,
            dropout=0.3125,
            average=0.999,
            epochs=15,
        )
        mixture = Mixture()
        if not (start / "model.pt").exists():
            pieces, table = reduced_table()
            chars = common_characters(mixture.sentences)
            torch.manual_seed(settings.seed)
            vocabulary = Vocabulary(pieces, chars, tuned=0, pieces=True)
            inputs = InputLayer(settings.config, vocabulary, table)
            save_model(BdryBot(settings.config, inputs), start)
        record = train(settings, out, resume=True, lessons=mixture)
        save_model(load_model(out, BdryBot), BUNDLED, small=True)
        detector = Detector.load()  # scored as shipped, with its 8-bit vectors
        scores = {}
        for test in ("conll03", "wikigold", "wnut17", *CROSSNER):
            gold = load_test(test)
            scores[test] = scored(gold, detector.detect_tokens(s.tokens for s in gold))
            print(f"{test}: F1 {100 * scores[test]['f1']:.2f}")
        write_result("bundled", record | {"tests": scores})


if __name__ == "__main__":
    main()
