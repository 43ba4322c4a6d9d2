"""Text in, mentions out: a trained model behind a tokeniser, and its command.

>>> [m.text for m in Detector.load().detect("Ada Lovelace lived in London.")]
['Ada Lovelace', 'London']
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data import Floats, Found, Sentence, Span, greedy
from support.detection.command import run_command
from support.detection.detecting import FLOOR, chunks, probability
from support.detection.heat_map import HeatMap, pointer_map, sentence_of
from support.detection.known import KnownNames
from support.detection.mentions import Mention, SplitTexts, Tokens, checked
from support.detection.spans import (
    both_in_windows,
    decode,
    in_windows,
    point,
    probable_spans,
    span_probabilities,
    without_overlaps,
)
from support.models.folder import BUNDLED
from support.models.forward import NumpyBdryBot
from support.models.identity import on_numpy, own_decode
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

    def detect(self, text: str, markup: str | None = None) -> list[Mention]:
        return self.detect_together([text], markup)[0]

    def detect_many(
        self, texts: Iterable[str], markup: str | None = None
    ) -> Iterator[list[Mention]]:
        """One list for each text, in order. It reads only a little ahead."""
        for chunk in chunks(checked(texts)):
            yield from self.detect_together(chunk, markup)

    def detect_together(
        self, texts: Iterable[str], markup: str | None = None
    ) -> list[list[Mention]]:
        """As detect_many, for texts that fit in memory."""
        split = SplitTexts(texts, markup)
        rows = self.score_tokens(split.tokens)
        return split.mentions(rows, self.known_names, overlaps=False)

    def detect_tokens(self, sentences: Tokens) -> list[list[Span]]:
        """For text already split: (first, last) token numbers, both included."""
        return [[found[:2] for found in row] for row in self.score_tokens(sentences)]

    def score_tokens(self, sentences: Tokens) -> list[list[Found]]:
        """As detect_tokens, with each span's probability as a third value."""
        model = self.active_model
        known = self.known_names

        def read(batch: Any) -> list[list[Found]]:
            return known.decode(*point(model, batch)) if known else decode(model, batch)

        return self.above_threshold(in_windows(model, sentences, read))

    def above_threshold(self, rows: list[list[Found]]) -> list[list[Found]]:
        return [
            [found for found in without_overlaps(row) if found[2] >= self.threshold]
            for row in rows
        ]

    def candidates(
        self, text: str, floor: float = FLOOR, markup: str | None = None
    ) -> list[Mention]:
        """For a linker: every span at least that probable, and those of detect."""
        return self.candidates_together([text], floor, markup)[0]

    def candidates_together(
        self, texts: Iterable[str], floor: float = FLOOR, markup: str | None = None
    ) -> list[list[Mention]]:
        split = SplitTexts(texts, markup)
        rows = self.candidate_tokens(split.tokens, floor)
        return split.mentions(rows, self.known_names)

    def candidate_tokens(
        self, sentences: Tokens, floor: float = FLOOR
    ) -> list[list[Found]]:
        """As candidates, for text already split. The spans may overlap."""
        probability("floor", floor)
        model = self.active_model

        def read(batch: Any) -> list[list[Found]]:
            return self.probable(*point(model, batch), floor)

        return in_windows(model, sentences, read)

    def probable(
        self, log_p: Floats, text: Sequence[Sentence], floor: float
    ) -> list[list[Found]]:
        if self.known_names:
            return self.known_names.candidates(log_p, text, floor)
        return probable_spans(greedy(log_p), span_probabilities(log_p), floor)

    def with_candidates(
        self, texts: Iterable[str], floor: float = FLOOR, markup: str | None = None
    ) -> tuple[list[list[Mention]], list[list[Mention]]]:
        """detect_together and candidates_together, from one pass of the model."""
        split = SplitTexts(texts, markup)
        found, wider = self.tokens_with_candidates(split.tokens, floor)
        mentions = split.mentions(found, self.known_names, overlaps=False)
        return mentions, split.mentions(wider, self.known_names)

    def tokens_with_candidates(
        self, sentences: Tokens, floor: float = FLOOR
    ) -> tuple[list[list[Found]], list[list[Found]]]:
        """Likewise score_tokens and candidate_tokens."""
        probability("floor", floor)
        model = self.active_model
        known = self.known_names

        def read(batch: Any) -> tuple[list[list[Found]], list[list[Found]]]:
            log_p, text = point(model, batch)
            if known:
                found = known.decode(log_p, text)
            else:  # a model's own decoding is another pass, and cannot be shared
                found = decode(model, batch) if own_decode(model) else greedy(log_p)
            return found, self.probable(log_p, text, floor)

        found, wider = both_in_windows(model, sentences, read)
        return self.above_threshold(found), wider

    def heat_map(self, text: str) -> HeatMap:
        """The pointer's weights over the first sentence (the paper's figure 2)."""
        return self.heat_map_tokens(sentence_of(text).tokens)

    def heat_map_tokens(self, tokens: Sequence[str]) -> HeatMap:
        return pointer_map(self.active_model, list(tokens))


def main(argv: Sequence[str] | None = None) -> None:
    run_command(Detector.load, argv)


if __name__ == "__main__":
    main()
