"""The student: the bundled model's table of vectors, its data and its training."""

import random
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from bdry import BdryBot, Config, InputLayer
from data import Sentence, Vocabulary, common_characters
from experiments.bundle.distillation import Student
from experiments.bundle.variation import Names, vary
from support.models.bert import import_transformers
from support.models.saved import save_model
from support.training.run import Lessons
from train import train

WATCHED = "conll03"  # the corpus whose dev score is logged. It chooses nothing
WIDTH = 288
CONFIG = Config(96, encoder_layers=2, decoder_layers=0, dropout=0.25, toll=True)
# How often a sentence of each set is read in an epoch, and its chance of another name.
MIXTURE = {
    "conll03": (1, 0.2),
    "wnut17": (1, 0.2),
    "crossner": (2, 0.2),
    "re-docred": (0.5, 0.2),
    "written": (10, 0.8),
    "hard": (4, 0.5),
    "multiconer1": (0.3, 0),
    "teacher": (0.7, 0.1),
}


def reduced_table(name: str) -> tuple[list[str], Tensor]:
    """BERT's ASCII word pieces and their embeddings' first principal components."""
    library = import_transformers()
    ids = library.AutoTokenizer.from_pretrained(name).get_vocab()
    bert = library.AutoModel.from_pretrained(name, use_kernels=False)
    pieces = sorted(p for p in ids if p.isascii() and not (p[0] == "[" and p[1:]))
    rows = bert.get_input_embeddings().weight.detach()[[ids[piece] for piece in pieces]]
    rows = rows - rows.mean(0)
    rows = rows @ torch.linalg.eigh(rows.T @ rows).eigenvectors[:, -WIDTH:]
    return pieces, torch.cat([torch.zeros_like(rows[:1]), 0.4 * rows / rows.std()])


def write_untrained(sets: dict[str, list[Sentence]], table: str, out: Path) -> None:
    pieces, vectors = reduced_table(table)
    chars = common_characters(s for sentences in sets.values() for s in sentences)
    torch.manual_seed(1)
    vocabulary = Vocabulary(pieces, chars, tuned=0, pieces=True)
    save_model(BdryBot(CONFIG, InputLayer(CONFIG, vocabulary, vectors)), out)


def mixture(sets: dict[str, list[Sentence]]) -> Lessons:
    """All the sets, with other names and other capitals in each epoch."""
    names = Names(s for sentences in sets.values() for s in sentences)

    def choose(model: BdryBot, epoch: int, rng: random.Random) -> list[Sentence]:
        chosen = []
        for name, sentences in sets.items():
            times, renaming = MIXTURE[name]
            for sentence in sentences:
                for _ in range(int(times + rng.random())):
                    if name == "multiconer1":  # it has no capitals to vary
                        chosen.append(sentence)
                    elif sentence.spans and rng.random() < renaming:
                        chosen.append(vary(names.swap(sentence, rng), names, rng))
                    else:
                        chosen.append(vary(sentence, names, rng))
        return chosen

    return choose


def train_student(
    sets: dict[str, list[Sentence]], start: Path, out: Path, **schedule: Any
) -> None:
    train(
        out,
        resume=True,
        make=Student,
        lessons=mixture(sets),
        data=[WATCHED],
        recipe="compact",
        init=str(start),
        batch_size=64,
        learning_rate=0.003,
        average=0.999,
        keep_last=True,
        **schedule,
    )
