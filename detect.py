"""Find the mentions of names in text, with the Detector class or from the command line.

>>> [m.text for m in Detector.load().detect("Ada Lovelace lived in London.")]
['Ada Lovelace', 'London']
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data import Span
from support.detection.command import run_command
from support.detection.detecting import FLOOR, chunks, probability
from support.detection.heat_map import HeatMap, pointer_map, sentence_of
from support.detection.known import KnownNames
from support.detection.mentions import Mention, Mentions, checked, find_mentions
from support.detection.spans import Rows, Tokens, find_spans
from support.models.folder import BUNDLED
from support.models.forward import NumpyBdryBot
from support.models.identity import on_numpy
from support.models.tagger import Make
from support.text.tokeniser import split_sentences

if TYPE_CHECKING:
    from bdry import BdryBot

__all__ = ["Detector", "Mention", "split_sentences"]


class Detector:
    """Splits text into sentences and tokens, and runs a trained model on them.

    Mentions less probable than `threshold` are left out. A detector can be pickled.

    Some methods also return candidates, for an entity linker to choose from. These are
    the mentions, the known names, and every other span whose probability is at least
    `floor`, so they may overlap. `markup` is "html", "markdown" or None for plain text.
    """

    known_names: KnownNames | None = None

    def __init__(self, model: "BdryBot | NumpyBdryBot", threshold: float = 0.0) -> None:
        self.threshold = probability("threshold", threshold)
        if isinstance(model, NumpyBdryBot):
            self.numpy_model = model
        else:
            self.model = model.eval()

    @classmethod
    def load(
        cls,
        path: str | Path | None = None,
        threshold: float = 0.0,
        device: str = "cpu",
        *,
        known: Iterable[str] | None = None,
        make: Make | None = None,
    ) -> "Detector":
        """Load the model in the folder `path`. None or "bundled" is the bundled model.

        `known` lists names that you already have. Wherever one occurs in a text it is a
        candidate, and it needs a lower probability to become a mention. `make` is the
        model's class, if that is not BdryBot.
        """
        path = BUNDLED if path is None else path
        plain = (cls, str(device), make) == (Detector, "cpu", None)
        if not (model := on_numpy(path) if plain else None):
            from bdry import BdryBot
            from support.models.saved import load_model
            from support.system.machine import choose_device

            model = load_model(path, make or BdryBot).to(choose_device(device))
        detector = cls(model, threshold)
        detector.known_names = None if known is None else KnownNames(known)
        return detector

    @cached_property
    def model(self) -> "BdryBot":
        """The torch model.

        A detector that runs on numpy builds it when it is first asked for. From then on
        the detector runs on torch, so that changes to this model take effect.
        """
        from support.models.saved import as_tensors, rebuild

        fast = self.numpy_model
        model: BdryBot = rebuild(fast.description, as_tensors(fast.arrays))
        return model

    @property
    def active_model(self) -> Any:
        """The model that detection runs: the torch one if it exists, else numpy's."""
        return self.model if "model" in vars(self) else self.numpy_model

    def tokens_with_candidates(
        self, sentences: Tokens, floor: float | None = FLOOR
    ) -> tuple[Rows, Rows]:
        """The mentions and the candidates of each sentence of tokens.

        With `floor=None` there are no candidates. The other methods that find mentions
        or candidates all call this one.
        """
        if floor is not None:
            probability("floor", floor)
        found, wider = find_spans(self.active_model, sentences, self.known_names, floor)
        return [[m for m in row if m[2] >= self.threshold] for row in found], wider

    def score_tokens(self, sentences: Tokens) -> Rows:
        """The mentions of each sentence of tokens, as (first, last, probability).

        `first` and `last` are positions of tokens, counted from 0 and both included.
        """
        return self.tokens_with_candidates(sentences, None)[0]

    def detect_tokens(self, sentences: Tokens) -> list[list[Span]]:
        """The mentions of each sentence of tokens, as (first, last)."""
        return [[found[:2] for found in row] for row in self.score_tokens(sentences)]

    def candidate_tokens(self, sentences: Tokens, floor: float = FLOOR) -> Rows:
        """The candidates of each sentence of tokens, as (first, last, probability)."""
        return self.tokens_with_candidates(sentences, probability("floor", floor))[1]

    def with_candidates(
        self, texts: Iterable[str], floor: float = FLOOR, markup: str | None = None
    ) -> tuple[Mentions, Mentions]:
        """The mentions and the candidates of each text, from one pass of the model."""
        find = self.tokens_with_candidates
        probability("floor", floor)
        return find_mentions(texts, markup, self.known_names, find, floor)

    def detect_together(
        self, texts: Iterable[str], markup: str | None = None
    ) -> Mentions:
        """The mentions of each text. Unlike `detect_many`, it reads all texts first."""
        find = self.tokens_with_candidates
        return find_mentions(texts, markup, self.known_names, find, None)[0]

    def detect(self, text: str, markup: str | None = None) -> list[Mention]:
        return self.detect_together([text], markup)[0]

    def detect_many(
        self, texts: Iterable[str], markup: str | None = None
    ) -> Iterator[list[Mention]]:
        """Yield each text's mentions in order, holding only a few texts in memory."""
        for chunk in chunks(checked(texts)):
            yield from self.detect_together(chunk, markup)

    def candidates_together(
        self, texts: Iterable[str], floor: float = FLOOR, markup: str | None = None
    ) -> Mentions:
        return self.with_candidates(texts, floor, markup)[1]

    def candidates(
        self, text: str, floor: float = FLOOR, markup: str | None = None
    ) -> list[Mention]:
        return self.candidates_together([text], floor, markup)[0]

    def heat_map(self, text: str) -> HeatMap:
        """The pointer's probabilities for the first sentence (the paper's figure 2)."""
        return self.heat_map_tokens(sentence_of(text, None, self.known_names).tokens)

    def heat_map_tokens(self, tokens: Sequence[str]) -> HeatMap:
        return pointer_map(self.active_model, list(tokens))


def main(argv: Sequence[str] | None = None) -> None:
    run_command(Detector.load, argv)


if __name__ == "__main__":
    main()
