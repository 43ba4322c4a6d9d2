"""Everything that decides a training run, and the recipes that fill it in."""

import math
import os
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from at_bdry import ALIGNMENTS
from bdry import Config

RECIPES: dict[str, dict[str, Any]] = {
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
    """Each field is a flag of train.py, and its default is the paper's.

    Paper: gives no batch size, number of epochs or weight of the L2 term. Where it says
    "fine-tune the parameters" on other corpora, that is these settings, or --init.
    """

    data: tuple[str, ...] = about(("conll03",), "corpora, folders or files, joined")
    vectors: str = about(
        "glove.6B", "a file, glove.6B, glove.840B, bundled or none ($BDRY_VECTORS)"
    )
    recipe: str = about("paper", "the values to start from (with --target: compact)")
    init: str | None = about(None, "a saved model to go on from, or 'bundled'")
    bert: str | None = about(None, "add a transformer's vectors: a name or a folder")
    seed: int = about(1, "repeats a CPU run exactly", below=2**32)
    epochs: int = about(20, "the most passes over the data (--adversarial: 4)", 1)
    patience: int = about(5, "stop after this many epochs without a better dev F1", 1)

    adversarial: bool = about(False, "AT-Bdry: hide the domain from a discriminator")
    adapt: bool = about(False, "our best adaptation: case noise and self-training")
    target: str | None = about(None, "text to adapt to: a corpus name, folder or file")
    alignment: str = about("both", "what the discriminator sees (the paper: literal)")
    domain_weight: float = about(1.0, "AT-Bdry's lambda (0 towards edited text)")
    rounds: int = about(3, "passes of --adapt (5 unless --init is bundled)", 2)

    hidden: int = about(Config.hidden, "H, the GRU's width (--adversarial: 128)", 1)
    encoder_layers: int = about(Config.encoder_layers, "BiGRU layers", 1)
    decoder_layers: int = about(Config.decoder_layers, "GRU layers of the decoder")
    decoder_reads_states: bool = about(False, "feed the decoder h instead of x")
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

    toll: bool = about(False, "charge a mention for each word that it takes in")
    keep_last: bool = False  # the last epoch's model, not the best on dev
    partial: bool | None = about(None, "with --init: the labels mark only some names")
    rate_scale: float = 1.0  # multiplies every learning rate; --adapt's text sets it
    fall_back: bool = False  # in tuning: keep no epoch that is worse than the start
    # Keep copies of dev and test sentences out of training, split long records, and
    # refuse doubtful labels. A run begun by version 0.4 or earlier goes on without.
    screen_data: bool = True

    def __post_init__(self) -> None:
        for spec in fields(self):
            value = getattr(self, spec.name)
            if not isinstance(value, TYPES.get(spec.type, object)):
                raise TypeError(f"{flag(spec.name)} cannot be {value!r}")
            least, below = spec.metadata.get("range", (0, math.inf))
            if isinstance(value, int | float) and not least <= value < below:
                limit = f" and below {below}" if below < math.inf else ""
                raise ValueError(f"{flag(spec.name)} must be at least {least}{limit}")
        if self.alignment not in ALIGNMENTS:
            raise ValueError(f"--alignment must be one of {', '.join(ALIGNMENTS)}")
        if not self.data and not (self.adapt and self.init):
            raise ValueError("--data needs a corpus")
        if self.partial and (not self.init or self.adapt):
            raise ValueError("--partial needs --init, and cannot go with --adapt")
        if self.adversarial and self.adapt:
            raise ValueError("--adversarial and --adapt are two methods: choose one")
        if (self.adversarial or self.adapt) != bool(self.target):
            raise ValueError("--target and one of --adversarial or --adapt go together")

    @classmethod
    def of(cls, **given: Any) -> "Settings":
        """What is given, over the recipe's values, over the defaults."""
        # Paper: AT-Bdry has the paper recipe, which gains less from an adversary.
        recipe = given.get("recipe", "compact" if given.get("target") else "paper")
        if recipe not in RECIPES:
            raise ValueError(f"--recipe must be one of {', '.join(RECIPES)}")
        values: dict[str, Any] = {
            "recipe": recipe,
            "vectors": os.environ.get("BDRY_VECTORS") or "glove.6B",
        }
        if given.get("adversarial"):  # AT-Bdry's paper has a narrower model
            values |= {"hidden": 128, "epochs": 4}
        if given.get("adapt") and given.get("init") == "bundled":
            values["data"] = ()  # it has read far more than any one corpus
        elif given.get("adapt"):
            values["rounds"] = 5  # a model from news has further to go
        values |= RECIPES[recipe] | given
        values |= {k: str(v) for k, v in values.items() if isinstance(v, os.PathLike)}
        values |= {k: tuple(v) for k, v in values.items() if isinstance(v, list)}
        data = values.get("data", cls.data)
        values["data"] = (data,) if isinstance(data, str) else (*map(os.fspath, data),)
        return cls(**values)

    @property
    def passes(self) -> int:
        return self.rounds if self.adapt else self.epochs

    @property
    def keeps_last(self) -> bool:
        """--adapt does too: the source's dev set would pick the least adapted round."""
        return self.keep_last or self.adapt

    @property
    def config(self) -> Config:
        return Config(**{k: v for k, v in vars(self).items() if hasattr(Config, k)})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
