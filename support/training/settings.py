"""The settings of a training run. A recipe is a named set of defaults for them."""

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
    """A field of Settings that is also a flag, with `text` as its help.

    If the value is a number, it must be at least `least` and less than `below`.
    """
    return field(default=default, metadata={"help": text, "range": (least, below)})


@dataclass(frozen=True)
class Settings:
    """A field with a help text is a flag of train.py. The defaults are the paper's.

    Paper: gives no batch size, number of epochs or weight of the L2 term. Where it says
    "fine-tune the parameters" on other corpora, it may mean either choosing these
    settings anew, or training a saved model further, which --init does.
    """

    data: tuple[str, ...] = about(
        ("conll03",),
        "the labelled text to train on: built-in corpora, folders or files",
    )
    vectors: str = about(
        "glove",
        "pretrained word vectors: a file, glove, glove.6B, glove.840B, bundled or "
        "none; $BDRY_VECTORS changes the default",
    )
    recipe: str = about(
        "paper", "a set of defaults for the other flags (with --target: compact)"
    )
    init: str | None = about(
        None, "the model to fine-tune or adapt: its folder, or 'bundled'"
    )
    partial: bool | None = about(None, "with --init: the labels mark only some names")
    bert: str | None = about(
        None, "add word vectors from this transformer: its name or folder"
    )
    seed: int = about(
        1, "the random seed; the same one repeats a CPU run exactly", below=2**32
    )
    epochs: int = about(
        20, "the maximum number of passes over the data (with --adversarial: 4)", 1
    )
    patience: int = about(5, "stop after this many epochs without a better dev F1", 1)

    adversarial: bool = about(
        False, "adapt to --target by AT-Bdry, with a domain discriminator"
    )
    adapt: bool = about(
        False, "adapt to --target by our best method: self-training with noisy text"
    )
    target: str | None = about(
        None, "unlabelled text to adapt to: a built-in corpus, folder or file"
    )
    alignment: str = about(
        "both",
        "what the discriminator compares: literal is the paper's method, balanced "
        "weights source sentences by their number of mentions, outside hides the "
        "mentions, and both combines those two",
    )
    domain_weight: float = about(1.0, "the weight of the domain loss: AT-Bdry's lambda")
    rounds: int = about(
        3, "how many rounds --adapt trains for (5 unless --init is bundled)", 2
    )

    hidden: int = about(
        Config.hidden, "H, the size of a GRU's state (with --adversarial: 128)", 1
    )
    encoder_layers: int = about(Config.encoder_layers, "BiGRU layers of the encoder", 1)
    decoder_layers: int = about(Config.decoder_layers, "GRU layers of the decoder")
    decoder_reads_states: bool = about(
        False, "feed the decoder the encoder's states h instead of the input vectors x"
    )
    toll: bool = about(
        False, "learn a penalty for each word in a mention, against overlong mentions"
    )
    dropout: float = about(Config.dropout, "the dropout rate after each layer", below=1)
    word_dropout: float = about(
        Config.word_dropout,
        "the share of word vectors set to zero in training",
        below=1,
    )
    freeze_vectors: bool = about(False, "do not fine-tune pretrained word vectors")
    pretrained_words: int = about(
        200_000,
        "keep the vectors of this many frequent words, besides the training text's",
    )

    batch_size: int = about(64, "sentences in each training step", 1)
    learning_rate: float = about(0.001, "Adam's learning rate in the first epoch")
    bert_learning_rate: float = about(
        3e-5, "the transformer's learning rate, after its warm-up"
    )
    decay: float = about(
        0.09, "the learning rate is divided by 1 + decay * finished epochs"
    )
    clip: float = about(5.0, "clip the gradient to this norm", 1e-6)
    l2: float = about(
        1e-6, "the weight of the L2 term (lambda of eq. 10), per sentence"
    )
    average: float = about(
        0.0,
        "save a moving average of the weights, with this decay, such as 0.998; "
        "0 turns it off",
        below=1,
    )

    # How to read the files: see read_corpus.
    encoding: str | None = None
    columns: tuple[int, int] | None = None
    tag_names: tuple[str, ...] | None = None
    read_as: str | None = None
    text_column: str | None = None
    skip_types: tuple[str, ...] | None = None

    # These have no flags: resolve.py sets them from the data. `train` accepts them too.
    keep_last: bool = False  # keep the last epoch's model instead of the best on dev
    # With keep_last: keep the best after all if the last epoch is significantly worse
    # than the starting model.
    reject_worse: bool = False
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
            raise UserError(
                "--target needs --adversarial or --adapt, and they need --target"
            )

    @property
    def passes(self) -> int:
        """The maximum number of epochs. Those of --adapt are called rounds."""
        return self.rounds if self.adapt else self.epochs

    @property
    def tuning(self) -> bool:
        """Whether the run fine-tunes a saved model, as opposed to adapting it."""
        return bool(self.init) and not self.target

    @property
    def keeps_last(self) -> bool:
        """Whether to keep the last epoch's model instead of the best on the dev set.

        --adapt always does, since the source's dev set would pick the least adapted
        round.
        """
        return self.keep_last or self.adapt

    @property
    def config(self) -> Config:
        return Config(**{k: v for k, v in vars(self).items() if hasattr(Config, k)})


def normalised(given: Values) -> Values:
    """The values in the types that Settings uses: paths as strings, lists as tuples."""
    values = {k: tuple(v) if isinstance(v, list) else v for k, v in given.items()}
    values |= {k: str(v) for k, v in values.items() if isinstance(v, os.PathLike)}
    if (data := values.get("data")) is not None:
        values["data"] = (data,) if isinstance(data, str) else (*map(os.fspath, data),)
    return values


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
