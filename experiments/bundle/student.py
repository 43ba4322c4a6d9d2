"""The student, which becomes the bundled model: its vectors, data and training."""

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

WATCHED = "conll03"  # its dev score is logged, but is not used to choose an epoch
CONFIG = Config(96, encoder_layers=2, decoder_layers=0, dropout=0.25, toll=True)
# For each set: how many times a sentence is used in an epoch, on average, and the
# probability that one of its names is swapped for another.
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
    """Save a new student with the bundled model's word pieces and their vectors."""
    torch.manual_seed(1)
    table = bundled_vectors([s for sentences in sets.values() for s in sentences])
    save_model(BdryBot(CONFIG, InputLayer(CONFIG, *table)), out)


def mixture(sets: dict[str, list[Sentence]], grammar: Grammar | None) -> SampleEpoch:
    """A function that draws each epoch's sentences from the sets, as MIXTURE says.

    It varies their names and their letter case afresh in every epoch.
    """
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
