"""Everything that decides a training run, and the recipes that fill it in."""

import math
import os
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from at_bdry import ALIGNMENTS
from bdry import Config
from support import UserError

Values = dict[str, Any]  # flags or settings, by name
RECIPES: dict[str, Values] = {
    "paper": {},
    "compact": {
        "hidden": 128,
        "encoder_layers": 2,
        "decoder_layers": 1,
        "decoder_reads_states": True,
        "toll": True,
        "freeze_vectors": True,
        "average": 0.998,
        "batch_size": 32,
        "learning_rate": 0.002,
    },
}

TYPES: dict[Any, Any] = {int: Integral, float: Real, str: str | os.PathLike}


def about(default: Any, text: str, least: float = 0, below: float = math.inf) -> Any:
    """A field with its flag's help and, for a number, its range."""
    return field(default=default, metadata={"help": text, "range": (least, below)})


@dataclass(frozen=True)
class Settings:
    """A field with a help text is a flag of train.py. The defaults are the paper's.

    Paper: gives no batch size, number of epochs or weight of the L2 term. Where it says
    "fine-tune the parameters" on other corpora, that is these settings, or --init.
    """

    data: tuple[str, ...] = about(("conll03",), "corpora, folders or files, joined")
    vectors: str = about(
        "glove", "a file, glove, glove.6B, glove.840B, bundled or none ($BDRY_VECTORS)"
    )
    recipe: str = about("paper", "the values to start from (with --target: compact)")
    init: str | None = about(None, "a saved model to go on from, or 'bundled'")
    partial: bool | None = about(None, "with --init: the labels mark only some names")
    bert: str | None = about(None, "add a transformer's vectors: a name or a folder")
    seed: int = about(1, "repeats a CPU run exactly", below=2**32)
    epochs: int = about(20, "the most passes over the data (--adversarial: 4)", 1)
    patience: int = about(5, "stop after this many epochs without a better dev F1", 1)

    adversarial: bool = about(False, "AT-Bdry: hide the domain from a discriminator")
    adapt: bool = about(False, "our best adaptation: case noise and self-training")
    target: str | None = about(None, "text to adapt to: a corpus name, folder or file")
    alignment: str = about("both", "what the discriminator sees (the paper: literal)")
    domain_weight: float = about(1.0, "AT-Bdry's lambda")
    rounds: int = about(3, "passes of --adapt (5 unless --init is bundled)", 2)

    hidden: int = about(Config.hidden, "H, the GRU's width (--adversarial: 128)", 1)
    encoder_layers: int = about(Config.encoder_layers, "BiGRU layers", 1)
    decoder_layers: int = about(Config.decoder_layers, "GRU layers of the decoder")
    decoder_reads_states: bool = about(False, "feed the decoder h instead of x")
    toll: bool = about(False, "charge a mention for each word that it takes in")
    dropout: float = about(Config.dropout, "after each layer", below=1)
    word_dropout: float = about(Config.word_dropout, "of whole word vectors", below=1)
    freeze_vectors: bool = about(False, "do not fine-tune pretrained word vectors")
    pretrained_words: int = about(200_000, "frequent words kept even if never seen")

    batch_size: int = about(64, "sentences a step", 1)
    learning_rate: float = about(0.001, "Adam's, in the first epoch")
    bert_learning_rate: float = about(3e-5, "the transformer's, after its warm-up")
    decay: float = about(0.09, "the rate is divided by 1 + decay * epoch")
    clip: float = about(5.0, "the gradient's largest norm", 1e-6)
    l2: float = about(1e-6, "lambda of eq. (10), for each sentence")
    average: float = about(0.0, "keep a moving average of the weights", below=1)

    # How to read the files: see read_corpus.
    encoding: str | None = None
    columns: tuple[int, int] | None = None
    tag_names: tuple[str, ...] | None = None
    read_as: str | None = None
    text_column: str | None = None
    skip_types: tuple[str, ...] | None = None

    # These follow from the data. From Python they can also be given.
    keep_last: bool = False  # the last epoch's model, not the best on dev
    reject_worse: bool = False  # but not if it is significantly worse than the start
    rate_scale: float = 1.0  # multiplies every learning rate

    def __post_init__(self) -> None:
        for spec in fields(self):
            value = getattr(self, spec.name)
            if not isinstance(value, TYPES.get(spec.type, object)):
                raise TypeError(f"{flag(spec.name)} cannot be {value!r}")
            least, below = spec.metadata.get("range", (0, math.inf))
            if isinstance(value, int | float) and not least <= value < below:
                limit = f" and below {below}" if below < math.inf else ""
                raise UserError(f"{flag(spec.name)} must be at least {least}{limit}")
        if self.recipe not in RECIPES:
            raise UserError(f"--recipe must be one of {', '.join(RECIPES)}")
        if self.alignment not in ALIGNMENTS:
            raise UserError(f"--alignment must be one of {', '.join(ALIGNMENTS)}")
        if not self.data and not (self.adapt and self.init):
            raise UserError("--data needs a corpus")
        if self.partial and (not self.init or self.adapt):
            raise UserError("--partial needs --init, and cannot go with --adapt")
        if self.adversarial and self.adapt:
            raise UserError("--adversarial and --adapt are two methods: choose one")
        if (self.adversarial or self.adapt) != bool(self.target):
            raise UserError("--target and one of --adversarial or --adapt go together")

    @property
    def passes(self) -> int:
        return self.rounds if self.adapt else self.epochs

    @property
    def tuning(self) -> bool:
        return bool(self.init) and not self.target

    @property
    def keeps_last(self) -> bool:
        """--adapt does too: the source's dev set would pick the least adapted round."""
        return self.keep_last or self.adapt

    @property
    def config(self) -> Config:
        return Config(**{k: v for k, v in vars(self).items() if hasattr(Config, k)})


def normalised(given: Values) -> Values:
    """With paths as strings and lists as tuples, as the fields have them."""
    values = {k: tuple(v) if isinstance(v, list) else v for k, v in given.items()}
    values |= {k: str(v) for k, v in values.items() if isinstance(v, os.PathLike)}
    if (data := values.get("data")) is not None:
        values["data"] = (data,) if isinstance(data, str) else (*map(os.fspath, data),)
    return values


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
