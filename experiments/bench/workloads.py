"""The workloads that the benchmark times.

A function that returns Work does the setting up, which is not timed. Calling the Work
then runs the workload once.
"""

import random
import subprocess
import sys
import textwrap
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from at_bdry import Adversary
from bdry import BdryBot, InputLayer
from data import Sentence, Vocabulary, common_characters, group_by_length, read_corpus
from detect import Detector
from experiments.bench.builtin_gru import on_builtin_gru
from experiments.bench.peers import System, bert_ner, spacy_pipeline, spacy_small
from support.datasets.corpora import locate
from support.datasets.splits import load_target, load_test
from support.system.machine import PRECISIONS, choose_device, keep_few_kernels
from support.training.resolve import recipe_settings
from train import Learner, train_epoch

Work = Callable[[], int]  # returns how many words (or other units) it got through
ROOT = Path(__file__).parents[2]
BATCHES = 4
corpus = cache(load_test)


def training(
    recipe: str = "paper",
    builtin: bool = False,
    adversarial: bool = False,
    length: int | None = None,
    precision: str = "float32",
) -> Work:
    """Full training steps, from sentences to new weights, on short and long batches."""
    settings = recipe_settings(recipe=recipe)
    text = corpus("conll03:train")
    words = sorted({token.lower() for sentence in text for token in sentence.tokens})
    tuned = 0 if settings.freeze_vectors else len(words)
    vocabulary = Vocabulary(words, common_characters(text), tuned)
    vectors = 0.4 * torch.randn(1 + len(words), 300)  # the values do not affect speed
    model = BdryBot(settings.config, InputLayer(settings.config, vocabulary, vectors))
    device = choose_device(None)
    model = (on_builtin_gru(model) if builtin else model).to(device)
    adversary = None
    if adversarial:
        target = load_target("wnut16").train
        width = 2 * settings.hidden
        adversary = Adversary(width, target, 1.0, settings.alignment).to(device)
    keep_few_kernels()
    learner = Learner(model, settings, adversary, precision)
    groups = group_by_length([len(s.tokens) for s in text], settings.batch_size, 4096)
    stride = len(groups) // BATCHES
    some = [text[i] for group in groups[stride // 2 :: stride] for i in group]
    if length:
        some = [Sentence(words[:length])] * (4096 // length)

    def work() -> int:
        train_epoch(learner, some, 1, random.Random(0))
        return sum(len(sentence.tokens) for sentence in some)

    return work


def product(size: int = 2048) -> Work:
    """Matrix products, to measure the machine's arithmetic operations per second."""
    a = torch.randn(size, size)
    return lambda: sum(2 * size * (a @ a).numel() for _ in range(2))


def uncached(method: str) -> Callable[[Any], Any]:
    """The bundled detector's `method`, with the word cache emptied before each call."""
    detector = Detector.load()

    def call(text: Any) -> Any:
        detector.numpy_model.cache = {}
        return getattr(detector, method)(text)

    return call


def bundled() -> System:
    return uncached("detect_tokens")


def from_tokens(load: Callable[[], System], every: int = 1) -> Work:
    system = load()
    sentences = [s.tokens for s in corpus("conll03")[::every]]
    return lambda: len(system(sentences)) and sum(map(len, sentences))


def one_at_a_time(load: Callable[[], Callable[[str], object]]) -> Work:
    """A call for each of CoNLL-2003's test sentences of 20 words, from raw text."""
    call = load()
    texts = [" ".join(s.tokens) for s in corpus("conll03") if len(s.tokens) == 20]
    return lambda: len([call(text) for text in texts])


def novel() -> str:
    """A text as long as a novel: WikiGold and CoNLL-2003's dev and test sets."""
    rows = [
        s.tokens
        for name in ("wikigold", "conll03:dev", "conll03")
        for s in corpus(name)
    ]
    paragraphs = (
        " ".join(map(" ".join, rows[i : i + 5])) for i in range(0, len(rows), 5)
    )
    return "\n\n".join(textwrap.fill(paragraph, 72) for paragraph in paragraphs)


def documents() -> list[str]:
    """CoNLL-2003's test set as raw text, ten sentences a document."""
    lines = [" ".join(sentence.tokens) for sentence in corpus("conll03")]
    return ["\n\n".join(lines[i : i + 10]) for i in range(0, len(lines), 10)]


def from_text() -> Work:
    detect = uncached("detect_together")
    texts = documents()
    words = sum(len(sentence.tokens) for sentence in corpus("conll03"))
    return lambda: len(detect(texts)) and words


def python(*arguments: str) -> Work:
    command = [sys.executable, *arguments]

    def work() -> int:
        subprocess.run(command, cwd=ROOT, capture_output=True, check=True)
        return 1

    return work


def reading(path: Path) -> Work:
    return lambda: len(read_corpus(path))


def conll_text() -> str:
    return locate("conll03")["train"][0].read_text()


STEPS: dict[str, dict[str, Any]] = {
    "step": {},
    "step on nn.GRU": {"builtin": True},
    "compact step": {"recipe": "compact"},
    "adversarial step": {"recipe": "compact", "adversarial": True},
    "650-token step": {"length": 650},
}
WORKLOADS: dict[str, Callable[[], Work]] = {
    f"{name}, {precision}": partial(training, precision=precision, **options)
    for name, options in STEPS.items()
    for precision in PRECISIONS
}
WORKLOADS |= {
    "product": product,
    "tokens": partial(from_tokens, bundled),
    "text": from_text,
    "spacy": partial(from_tokens, spacy_small),
    "sentence": partial(one_at_a_time, lambda: Detector.load().detect),
    "new sentence": partial(one_at_a_time, partial(uncached, "detect")),
    "spacy sentence": partial(one_at_a_time, spacy_pipeline),
    "bert": partial(from_tokens, bert_ner, every=40),
    "import torch": partial(python, "-c", "import torch"),
    "cold start": partial(
        python, "detect.py", "--text", "Ada Lovelace lived in London."
    ),
}
