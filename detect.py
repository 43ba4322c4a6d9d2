"""Text in, mentions out: a trained model behind a tokeniser, and its command.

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
    """Mentions less probable than `threshold` are left out. It can be pickled."""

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
        """A saved model's folder, or with None or "bundled" the bundled model.

        `known` names are always candidates, and more readily mentions. `make` is the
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
        """A model that runs on numpy does so until this is asked for, then on torch."""
        from support.models.saved import as_tensors, rebuild

        fast = self.numpy_model
        model: BdryBot = rebuild(fast.description, as_tensors(fast.arrays))
        return model

    @property
    def active_model(self) -> Any:
        return self.model if "model" in vars(self) else self.numpy_model

    def tokens_with_candidates(
        self, sentences: Tokens, floor: float | None = FLOOR
    ) -> tuple[Rows, Rows]:
        """Mentions and, given a floor, candidates. Each call below selects from it."""
        if floor is not None:
            probability("floor", floor)
        found, wider = find_spans(self.active_model, sentences, self.known_names, floor)
        return [[m for m in row if m[2] >= self.threshold] for row in found], wider

    def score_tokens(self, sentences: Tokens) -> Rows:
        """For text already split: (first, last, probability), both tokens included."""
        return self.tokens_with_candidates(sentences, None)[0]

    def detect_tokens(self, sentences: Tokens) -> list[list[Span]]:
        return [[found[:2] for found in row] for row in self.score_tokens(sentences)]

    def candidate_tokens(self, sentences: Tokens, floor: float = FLOOR) -> Rows:
        """For a linker: every span at least that probable, and the mentions."""
        return self.tokens_with_candidates(sentences, probability("floor", floor))[1]

    def with_candidates(
        self, texts: Iterable[str], floor: float = FLOOR, markup: str | None = None
    ) -> tuple[Mentions, Mentions]:
        """detect_together and candidates_together, from one pass of the model."""
        find = self.tokens_with_candidates
        probability("floor", floor)
        return find_mentions(texts, markup, self.known_names, find, floor)

    def detect_together(
        self, texts: Iterable[str], markup: str | None = None
    ) -> Mentions:
        """As detect_many, for texts that fit in memory."""
        find = self.tokens_with_candidates
        return find_mentions(texts, markup, self.known_names, find, None)[0]

    def detect(self, text: str, markup: str | None = None) -> list[Mention]:
        return self.detect_together([text], markup)[0]

    def detect_many(
        self, texts: Iterable[str], markup: str | None = None
    ) -> Iterator[list[Mention]]:
        """One list for each text, in order. It reads only a little ahead."""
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
        """The pointer's weights over the first sentence (the paper's figure 2)."""
        return self.heat_map_tokens(sentence_of(text, None, self.known_names).tokens)

    def heat_map_tokens(self, tokens: Sequence[str]) -> HeatMap:
        return pointer_map(self.active_model, list(tokens))


def main(argv: Sequence[str] | None = None) -> None:
    run_command(Detector.load, argv)


if __name__ == "__main__":
    main()
