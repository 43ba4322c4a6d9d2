"""The student: the bundled model's table of vectors, its data and its training."""

import random
from pathlib import Path
from typing import Any

import torch

from bdry import BdryBot, Config, InputLayer
from data import Sentence
from experiments.bundle.distillation import Student
from experiments.bundle.grammar import Grammar
from experiments.bundle.variation import Names, recase, vary
from support.models.saved import save_model
from support.training.inputs import bundled_vectors
from support.training.run import SampleEpoch
from train import train

WATCHED = "conll03"  # the corpus whose dev score is logged. It chooses nothing
CONFIG = Config(96, encoder_layers=2, decoder_layers=0, dropout=0.25, toll=True)
# How often a sentence of each set is read in an epoch, and its chance of another name.
MIXTURE = {
    "conll03": (1, 0.2),
    "wnut17": (2, 0.3),
    "crossner": (2, 0.2),
    "re-docred": (0.5, 0.2),
    "written": (10, 0.8),
    "hard": (4, 0.5),
    "multiconer1": (0.6, 0),
    "teacher": (0.7, 0.1),
}


def write_untrained(sets: dict[str, list[Sentence]], out: Path) -> None:
    """With the table of word pieces that is shipped; the model card says what it is."""
    torch.manual_seed(1)
    table = bundled_vectors([s for sentences in sets.values() for s in sentences])
    save_model(BdryBot(CONFIG, InputLayer(CONFIG, *table)), out)


def mixture(sets: dict[str, list[Sentence]], grammar: Grammar | None) -> SampleEpoch:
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
        for sentence in grammar.sample(rng) if grammar else ():
            chosen.append(recase(sentence, rng))
        return chosen

    return choose


def train_student(
    sets: dict[str, list[Sentence]],
    start: Path,
    out: Path,
    grammar: Grammar | None = None,
    **schedule: Any,
) -> None:
    train(
        out,
        resume=True,
        make=Student,
        sample_epoch=mixture(sets, grammar),
        data=[WATCHED],
        recipe="compact",
        init=str(start),
        batch_size=64,
        learning_rate=0.003,
        average=0.999,
        keep_last=True,
        **schedule,
    )
