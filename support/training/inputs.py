"""Builds a new model. Its input layer comes from the training text and word vectors."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from bdry import BdryBot, Config, InputLayer
from data import Sentence, Vocabulary, common_characters, spellings
from support import UserError
from support.datasets.vectors import locate_vectors, read_vectors
from support.models.bert import Bert
from support.models.folder import BUNDLED, read_arrays, read_description, word_vectors
from support.models.tagger import Make
from support.training.resolve import recipe_settings
from support.training.settings import Settings

log = logging.getLogger("bdrybot")

WIDTH_WITHOUT_VECTORS = 100


def bundled_vectors(text: Sequence[Sentence]) -> tuple[Vocabulary, Tensor]:
    """The vocabulary and vectors of the bundled model's word pieces, kept frozen."""
    pieces = read_description(BUNDLED)[1]["vocabulary"]["words"]
    log.info("vectors: the bundled model's %s word pieces", f"{len(pieces):,}")
    vectors = torch.from_numpy(word_vectors(read_arrays(BUNDLED), slice(None)))
    return Vocabulary(pieces, common_characters(text), tuned=0, pieces=True), vectors


def file_vectors(
    settings: Settings, text: Sequence[Sentence]
) -> tuple[Vocabulary, Tensor]:
    """The vocabulary and its table of vectors, for any --vectors other than bundled.

    The words whose vectors will be trained come first. A word without a pretrained
    vector starts at zero.
    """
    counts = Counter(token for sentence in text for token in sentence.tokens)
    rows: dict[str, int] = {}
    table = torch.zeros(0, WIDTH_WITHOUT_VECTORS)
    if settings.vectors != "none":
        wanted = {form for token in counts for form in spellings(token)}
        path = locate_vectors(settings.vectors)
        rows, array = read_vectors(path, wanted, settings.pretrained_words)
        table = torch.from_numpy(array)

    keys: Counter[str] = Counter()
    for token, count in counts.items():
        keys[next((f for f in spellings(token) if f in rows), token.lower())] += count
    covered = sum(count for key, count in keys.items() if key in rows) / counts.total()
    if rows:
        log.info(
            f"vectors: {len(rows):,} words of {table.size(1)} dimensions, "
            f"covering {covered:.1%} of training tokens"
        )
    else:
        log.info("vectors: none pretrained, so they are learned from the training text")

    # A word that occurs once and has no vector stays unknown, so that the model gets
    # examples of unknown words. We sort the list because it is saved with the model,
    # and in reading order it would reveal the training text.
    tuned = sorted(key for key, count in keys.items() if key in rows or count > 1)
    if rows and settings.freeze_vectors:
        tuned = []
    words = list(dict.fromkeys([*tuned, *rows]))
    vectors = torch.zeros(1 + len(words), table.size(1), dtype=torch.half)
    places = {word: i for i, word in enumerate(words, 1)}
    if rows:
        vectors[[places[word] for word in rows]] = table
    return Vocabulary(words, common_characters(text), len(tuned)), vectors


def build_inputs(
    settings: Settings, text: Sequence[Sentence], config: Config | None = None
) -> InputLayer:
    """The input layer of a new model, with a vocabulary made for `text`.

    `text` is the training text. It must not include the dev or test set.
    """
    if not any(sentence.tokens for sentence in text):
        raise UserError("a new model needs some training sentences")
    bundled = settings.vectors == "bundled"
    table = bundled_vectors(text) if bundled else file_vectors(settings, text)
    bert = Bert.pretrained(settings.bert) if settings.bert else None
    return InputLayer(config or settings.config, *table, bert)


def new_model(
    sentences: Sequence[Sentence], make: Make = BdryBot, **settings: Any
) -> Any:
    """An untrained model for these sentences, to train with a loop of your own.

    `settings` have the names of train.py's flags, or of the fields of bdry.Config.
    """
    no_flag = vars(Config()).keys() - vars(Settings()).keys()
    sizes = {name: settings.pop(name) for name in no_flag & settings.keys()}
    if settings.get("init"):
        raise UserError("new_model takes no init: use load_model(folder)")
    chosen = recipe_settings(**settings)
    if "seed" in settings:
        torch.manual_seed(chosen.seed)
    config = replace(chosen.config, **sizes)
    return make(config, build_inputs(chosen, sentences, config))
