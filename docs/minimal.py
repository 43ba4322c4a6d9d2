"""A whole training run of BdryBot: python -m docs.minimal TRAIN DEV

TRAIN and DEV are CoNLL files, in which each line has a word and then its tag. This
script needs only the method's four files. Beside them, run it as python minimal.py.
"""

import random
import sys
from collections import Counter

import torch

from bdry import BdryBot, Config, InputLayer
from data import (
    Found,
    Sentence,
    Vocabulary,
    common_characters,
    group_by_length,
    read_conll,
)
from metrics import Score, count

CONFIG = Config(hidden=48, encoder_layers=1, decoder_layers=1, dropout=0.25)
WORD_WIDTH = 50
BATCH_SIZE = 32


def small_model(train: list[Sentence]) -> BdryBot:
    """A word seen only once stays unknown, so that the model learns what those are."""
    counts = Counter(token.lower() for sentence in train for token in sentence.tokens)
    words = [word for word, times in counts.items() if times > 1]
    vocabulary = Vocabulary(words, common_characters(train), tuned=len(words))
    # Nothing is pretrained, so the table is zero: a vector is just its learned shift.
    vectors = torch.zeros(1 + len(words), WORD_WIDTH)  # row 0 is any unknown word
    return BdryBot(CONFIG, InputLayer(CONFIG, vocabulary, vectors))


@torch.no_grad()
def predict(model: BdryBot, text: list[Sentence]) -> list[list[Found]]:
    model.eval()  # dropout off
    return [list(model.walk(sentence)) for sentence in text]


def main(train_path: str, dev_path: str) -> None:
    train = read_conll(train_path)
    dev = read_conll(dev_path)
    rng = random.Random(1)
    torch.manual_seed(1)
    model = small_model(train)
    adam = torch.optim.Adam(model.parameters(), 0.005, fused=True)
    lengths = [len(sentence.tokens) for sentence in train]
    epochs = 2 if len(train) > 5000 else 10  # a small file has few steps in an epoch

    for epoch in range(1, epochs + 1):
        model.train()  # dropout on
        total = 0.0
        for group in group_by_length(lengths, BATCH_SIZE, words=2048, rng=rng):
            batch = model.inputs.batch([train[i] for i in group])
            loss = model.loss(batch)  # eq. (10), with teacher forcing
            adam.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 5.0)  # section 4.1
            adam.step()
            total += loss.item() * len(group)

        # At first the model finds no mentions, so F1 is 0 while the loss falls.
        score = Score.of(count(dev, predict(model, dev)))
        print(f"epoch {epoch}: loss {total / len(train):.2f}  {score}")

    example = next((s for s in dev if len(s.spans) > 1), dev[0])
    print("\nThe mentions found in:", *example.tokens)
    for first, last, p in predict(model, [example])[0]:
        print(f"  {p:.2f}", *example.tokens[first : last + 1])


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
