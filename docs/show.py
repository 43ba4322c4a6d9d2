"""Shows the lab's code at work: python show.py teacher, encoder or pointer"""

import sys

import torch

from bdry import BdryBot, Config, InputLayer
from data import Sentence, Vocabulary, teacher_steps, teacher_tensors
from metrics import Score, count

TOKENS = "Michael Jeffrey Jordan was born in Brooklyn , New York .".split()
EXAMPLE = Sentence(TOKENS, [(0, 2), (6, 6), (8, 9)])  # both papers use this sentence
H = 16


def untrained_model() -> BdryBot:
    torch.manual_seed(1)
    config = Config(hidden=H, encoder_layers=1, decoder_layers=1)
    vocabulary = Vocabulary(TOKENS, sorted(set("".join(TOKENS))), tuned=0)
    vectors = torch.randn(1 + len(TOKENS), 8)
    return BdryBot(config, InputLayer(config, vocabulary, vectors)).eval()


def teacher() -> None:
    for m, (start, end) in enumerate(teacher_steps(EXAMPLE)):
        answer = "the sentinel" if end is None else TOKENS[end]
        print(f"step {m} reads {TOKENS[start]:8} and points to {answer}")
    print("\nA system that finds only [Michael Jeffrey] and [Brooklyn] scores")
    print(Score.of(count([EXAMPLE], [[(0, 1), (6, 6)]])))


def encoder() -> None:
    model = untrained_model()
    other = Sentence(["Jordan" if token == "in" else token for token in TOKENS])
    _, h = model.encode(model.inputs.batch([EXAMPLE, other]))
    changes = (h[0] - h[1]).view(len(TOKENS), 2, H).norm(dim=-1)  # (N, 2)
    print('How far each state moves when the word "in" is replaced\n')
    print("word      forward  backward")
    for token, (forward, backward) in zip(TOKENS, changes.tolist(), strict=True):
        print(f"{token:8} {forward:8.3f} {backward:9.3f}")


def print_probabilities(model: BdryBot) -> None:
    batch = model.inputs.batch([EXAMPLE])
    starts, _ = teacher_tensors(batch)
    table = model.point(batch, *model.encode(batch), starts).exp()
    ends = [f"{name:>4}" for name in [*TOKENS, "sentinel"]]
    print(" " * 8, *ends)
    for start, row in zip(starts[0].tolist(), table[0].tolist(), strict=True):
        cells = [f"{p:.2f}" if p else "-" for p in row]
        print(f"{TOKENS[start]:8}", *map(str.rjust, cells, map(len, ends)))


def pointer() -> None:
    model = untrained_model()
    print("Each row is a start, and each column an end. Before training:\n")
    print_probabilities(model)
    adam = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(30):
        adam.zero_grad()
        model.loss(model.inputs.batch([EXAMPLE])).backward()
        adam.step()
    print("\nAfter 30 updates on this one sentence:\n")
    print_probabilities(model)


if __name__ == "__main__":
    sights = {"teacher": teacher, "encoder": encoder, "pointer": pointer}
    if len(sys.argv) != 2 or sys.argv[1] not in sights:
        sys.exit(__doc__)
    sights[sys.argv[1]]()
