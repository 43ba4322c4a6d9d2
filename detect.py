"""Text in, mentions out: a trained model behind a tokeniser, and its command.

>>> [m.text for m in Detector.load().detect("Ada Lovelace lived in London.")]
['Ada Lovelace', 'London']
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from support.bundled.forward import NumpyBdryBot
from support.bundled.weights import read_weights
from support.detection import passes
from support.detection.command import run_command
from support.detection.detecting import FLOOR, chunks, given, probability
from support.detection.heat_map import HeatMap
from support.detection.passes import in_windows
from support.readers.tags import Found, Span
from support.readers.tokeniser import read, split_sentences
from support.spans.known import KnownNames
from support.spans.mentions import Mention, Tokens, checked, in_characters
from support.spans.windows import CORE, MARGIN, windows, without_overlaps
from support.system.overrides import through_override

if TYPE_CHECKING:
    from bdry import BdryBot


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
    ) -> "Detector":
        """A folder that training wrote, or with None or "bundled" the bundled model.

        `known` names are always candidates, and more readily mentions.
        """
        path = "bundled" if path is None else path
        if (path, str(device), cls) == ("bundled", "cpu", Detector):
            detector = cls(NumpyBdryBot(*read_weights()), threshold)
        else:
            detector = cls(passes.in_torch(path, device), threshold)
        detector.known_names = None if known is None else KnownNames(known)
        return detector

    @cached_property
    def model(self) -> "BdryBot":
        """The bundled model runs on numpy until this is asked for, then on torch."""
        return passes.in_torch(self.numpy_model)

    @property
    def active_model(self) -> Any:
        on_numpy = "numpy_model" in vars(self) and "model" not in vars(self)
        return self.numpy_model if on_numpy else self.model

    def detect(self, text: str, markup: str | None = None) -> list[Mention]:
        options = given(markup=markup)
        if type(self).detect_many is not Detector.detect_many:
            many = partial(self.detect_many, **options)
            if (mentions := through_override(self, text, many)) is not None:
                return mentions
        return self.detect_together([text], **options)[0]

    def detect_many(
        self, texts: Iterable[str], markup: str | None = None
    ) -> Iterator[list[Mention]]:
        """One list for each text, in order. It reads only a little ahead."""
        for chunk in chunks(checked(texts)):
            yield from self.detect_together(chunk, **given(markup=markup))

    def detect_together(
        self, texts: Iterable[str], markup: str | None = None
    ) -> list[list[Mention]]:
        """As detect_many, for texts that fit in memory."""
        return in_characters(texts, self.score_tokens, markup)

    def detect_tokens(self, sentences: Tokens) -> list[list[Span]]:
        """For text already split: (first, last) token numbers, both included."""
        return [[found[:2] for found in row] for row in self.score_tokens(sentences)]

    def score_tokens(self, sentences: Tokens) -> list[list[Found]]:
        """As detect_tokens, with each span's probability as a third value."""
        rows = passes.mentions(self.active_model, sentences, self.known_names)
        return [
            [found for found in without_overlaps(row) if found[2] >= self.threshold]
            for row in rows
        ]

    def candidates(
        self, text: str, floor: float = FLOOR, markup: str | None = None
    ) -> list[Mention]:
        """For a linker: every span at least that probable, and those of detect."""
        return self.candidates_together([text], floor, **given(markup=markup))[0]

    def candidates_together(
        self, texts: Iterable[str], floor: float = FLOOR, markup: str | None = None
    ) -> list[list[Mention]]:
        find = partial(self.candidate_tokens, floor=floor)
        return in_characters(texts, find, markup, self.known_names)

    def candidate_tokens(
        self, sentences: Tokens, floor: float = FLOOR
    ) -> list[list[Found]]:
        """As candidates, for text already split. The spans may overlap."""
        probability("floor", floor)
        return passes.candidates(self.active_model, sentences, self.known_names, floor)

    def heat_map(self, text: str) -> HeatMap:
        """The pointer's weights over the first sentence (the paper's figure 2)."""
        return self.heat_map_tokens(next((s.without_emoji for s in read(text)), []))

    def heat_map_tokens(self, tokens: Sequence[str]) -> HeatMap:
        return passes.heat_map(self.active_model, list(tokens))


def main(argv: Sequence[str] | None = None) -> None:
    run_command(Detector.load, argv)


if __name__ == "__main__":
    main()
