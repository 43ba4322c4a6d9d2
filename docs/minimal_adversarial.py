"""A whole training run of AT-Bdry: python -m docs.minimal_adversarial TRAIN DEV [SEED]

The source domain is the CoNLL file TRAIN, and the target domain is the same text in
lower case, without labels. A model is trained twice: with lambda 0, where the
discriminator only watches, and with lambda 1, where the encoder tries to fool it. This
script needs only the method's four files.
"""

import random
import sys

import torch

from at_bdry import LiteralAdversary
from bdry import BdryBot, Config, InputLayer
from data import Sentence, Vocabulary, common_characters, group_by_length, read_conll
from metrics import Score, count

# Most names in new text are unknown words, so half the word vectors are dropped out.
CONFIG = Config(
    hidden=32, encoder_layers=1, decoder_layers=1, dropout=0.25, word_dropout=0.5
)
WORD_WIDTH = 50
BATCH_SIZE = 16
EPOCHS = 9


def lower_case(text: list[Sentence]) -> list[Sentence]:
    return [Sentence([token.lower() for token in s.tokens], s.spans) for s in text]


@torch.no_grad()
def f1(model: BdryBot, text: list[Sentence]) -> float:
    model.eval()  # dropout off
    return 100 * Score.of(count(text, map(model.walk, text))).f1


def run(train: list[Sentence], dev: list[Sentence], weight: float, seed: int) -> None:
    rng = random.Random(seed)
    torch.manual_seed(seed)
    target = [Sentence(sentence.tokens) for sentence in lower_case(train)]  # no labels
    words = sorted({token for sentence in target for token in sentence.tokens})
    vocabulary = Vocabulary(words, common_characters(train), tuned=len(words))
    vectors = torch.zeros(1 + len(words), WORD_WIDTH)  # nothing is pretrained
    model = BdryBot(CONFIG, InputLayer(CONFIG, vocabulary, vectors))
    adversary = LiteralAdversary(2 * CONFIG.hidden, target, weight)
    parameters = [*model.parameters(), *adversary.parameters()]
    adam = torch.optim.Adam(parameters, 0.005, fused=True)
    lengths = [len(sentence.tokens) for sentence in train]

    print("epoch  lambda  discriminator's accuracy  source F1  target F1")
    for epoch in range(EPOCHS):
        model.train()  # dropout on
        groups = group_by_length(lengths, BATCH_SIZE, words=2048, rng=rng)
        for step, group in enumerate(groups):
            source_batch = model.inputs.batch([train[i] for i in group])
            target_batch = model.inputs.batch(adversary.draw(source_batch, rng))
            progress = (epoch + step / len(groups)) / EPOCHS  # lambda rises with this
            loss = adversary.loss(model, source_batch, target_batch, progress)
            adam.zero_grad()
            loss.backward()  # eq. (14) and (15), in one pass
            torch.nn.utils.clip_grad_norm_(parameters, 5.0)
            adam.step()

        if (epoch + 1) % 3 == 0:
            report = adversary.report()
            print(
                f"{epoch + 1:5} {report['lambda']:7.2f} "
                f"{report['discriminator_accuracy']:25.0%} "
                f"{f1(model, dev):10.1f} {f1(model, lower_case(dev)):10.1f}"
            )


def main(train_path: str, dev_path: str, seed: str = "1") -> None:
    train = read_conll(train_path)
    dev = read_conll(dev_path)
    print("Without gradient reversal")
    run(train, dev, weight=0.0, seed=int(seed))
    print("\nWith gradient reversal")
    run(train, dev, weight=1.0, seed=int(seed))


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
