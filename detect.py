"""Text in, mentions out: a trained model behind a tokeniser, and its command.

>>> [m.text for m in Detector.load().detect("Ada Lovelace lived in London.")]
['Ada Lovelace', 'London']
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from bdry import BdryBot, greedy, probable_spans
from data import Batch, Found, Sentence, Span, teacher_steps
from support.detection.command import run_command
from support.detection.detecting import FLOOR, chunks, given, probability
from support.detection.heat_map import HeatMap
from support.inference.saved import load_model
from support.inference.tagger import in_batches
from support.readers.tokeniser import sentences
from support.readers.tokeniser import split_sentences as split_sentences
from support.spans.mentions import Mention as Mention
from support.spans.mentions import Tokens, checked, in_characters
from support.system.machine import choose_device

CORE, MARGIN = 160, 40  # a long sentence's windows: words each owns, and sees beyond


def windows(length: int) -> list[tuple[range, range]]:
    """For each window, the words it reads and those at which its mentions may start."""
    if length <= CORE + 2 * MARGIN:
        return [(range(length), range(length))]
    return [
        (range(max(i - MARGIN, 0), min(i + CORE + MARGIN, length)), range(i, i + CORE))
        for i in range(0, length, CORE)
    ]


def in_windows(
    model: BdryBot, rows: Tokens, read: Callable[[Batch], list[list[Found]]]
) -> list[list[Found]]:
    """The spans that `read` gives for sentences of any length."""
    results: list[list[Found]] = []
    pieces, places = [], []
    for tokens in rows:
        if isinstance(tokens, str) or not all(isinstance(t, str) for t in tokens):
            raise TypeError("give a list of sentences, each a list of str tokens")
        results.append([])
        for reads, owns in windows(len(tokens)):
            pieces.append(Sentence(list(tokens[reads.start : reads.stop])))
            places.append((results[-1], reads.start, owns))
    for (kept, at, owns), found in zip(
        places, in_batches(model, pieces, read), strict=True
    ):
        kept += [(i + at, j + at, p) for i, j, p in found if i + at in owns]
    return results


class Detector:
    """Mentions less probable than `threshold` are left out. It can be pickled."""

    def __init__(self, model: BdryBot, threshold: float = 0.0) -> None:
        self.model, self.threshold = model.eval(), probability("threshold", threshold)

    @classmethod
    def load(
        cls, path: str | Path | None = None, threshold: float = 0.0, device: str = "cpu"
    ) -> "Detector":
        """A folder that training wrote, or with None or "bundled" the bundled model."""
        model = load_model("bundled" if path is None else path, BdryBot)
        return cls(model.to(choose_device(device)), threshold)

    def detect(self, text: str, markup: str | None = None) -> list[Mention]:
        return self.detect_together([text], **given(markup=markup))[0]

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
        results = []
        for row in in_windows(self.model, sentences, self.model.decode):
            kept: list[Found] = []
            for found in row:
                if not kept or found[0] > kept[-1][1]:  # two windows may disagree
                    kept.append(found)
            results.append([found for found in kept if found[2] >= self.threshold])
        return results

    def candidates(
        self, text: str, floor: float = FLOOR, markup: str | None = None
    ) -> list[Mention]:
        """For a linker: every span at least that probable, and those of detect."""
        return self.candidates_together([text], floor, **given(markup=markup))[0]

    def candidates_together(
        self, texts: Iterable[str], floor: float = FLOOR, markup: str | None = None
    ) -> list[list[Mention]]:
        return in_characters(texts, partial(self.candidate_tokens, floor=floor), markup)

    def candidate_tokens(
        self, sentences: Tokens, floor: float = FLOOR
    ) -> list[list[Found]]:
        """As candidates, for text already split. The spans may overlap."""
        probability("floor", floor)

        def read(batch: Batch) -> list[list[Found]]:
            return probable_spans(self.model.point_freely(batch), floor)

        return in_windows(self.model, sentences, read)

    def heat_map(self, text: str) -> HeatMap:
        """The pointer's weights over the first sentence (the paper's figure 2)."""
        return self.heat_map_tokens([text[a:b] for a, b in next(sentences(text), [])])

    def heat_map_tokens(self, tokens: Sequence[str]) -> HeatMap:
        shown = list(tokens[: CORE + 2 * MARGIN])

        def read(batch: Batch) -> list[list[tuple[int, list[float]]]]:
            log_p = self.model.point_freely(batch)
            path = Sentence(shown, [found[:2] for found in greedy(log_p)[0]])
            return [[(n, log_p[0, n].exp().tolist()) for n, _ in teacher_steps(path)]]

        rows = dict(in_batches(self.model, [Sentence(shown)], read)[0])
        return HeatMap(shown, list(rows), list(rows.values()), len(tokens) > len(shown))


def main(argv: Sequence[str] | None = None) -> None:
    run_command(Detector.load, argv)


if __name__ == "__main__":
    main()
