"""Text in, mentions out: a trained model behind a tokeniser, and its command.

>>> [m.text for m in Detector.load().detect("Ada Lovelace lived in London.")]
['Ada Lovelace', 'London']
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch

from bdry import BdryBot
from data import Found, Sentence, Span, teacher_steps
from support.detection.command import run_command
from support.detection.detecting import CHUNK
from support.detection.heat_map import HeatMap
from support.inference.saved import BUNDLED, load_model
from support.inference.tagger import predict
from support.readers.tokeniser import sentences
from support.system.machine import choose_device

CORE, MARGIN = 160, 40  # a long sentence's windows: words each owns, and sees beyond


@dataclass(frozen=True)
class Mention:
    """`text` is always the document's [start:end]. `score` is p of eq. (9)."""

    text: str
    start: int
    end: int
    score: float = field(compare=False)  # its last digit can vary with the batch


def windows(length: int) -> list[tuple[range, range]]:
    """For each window, the words it reads and those at which its mentions may start."""
    if length <= CORE + 2 * MARGIN:
        return [(range(length), range(length))]
    return [
        (range(max(i - MARGIN, 0), min(i + CORE + MARGIN, length)), range(i, i + CORE))
        for i in range(0, length, CORE)
    ]


class Detector:
    """Mentions less probable than `threshold` are left out. It can be pickled."""

    def __init__(self, model: BdryBot, threshold: float = 0.0) -> None:
        if not 0 <= threshold <= 1:
            raise ValueError(
                f"the threshold is a probability from 0 to 1, not {threshold}"
            )
        self.model, self.threshold = model.eval(), threshold

    @classmethod
    def load(
        cls, path: str | Path | None = None, threshold: float = 0.0, device: str = "cpu"
    ) -> "Detector":
        """A folder that training wrote, or with None the bundled model."""
        model = load_model(
            BUNDLED if path is None else Path(path).expanduser(), BdryBot
        )
        return cls(model.to(choose_device(device)), threshold)

    def detect(self, text: str) -> list[Mention]:
        return next(self.detect_many([text]))

    def detect_many(self, texts: Iterable[str]) -> Iterator[list[Mention]]:
        """One list for each text, in order. It reads only a little ahead."""
        if isinstance(texts, str):
            raise TypeError("detect_many takes many texts; for one, call detect")
        chunk: list[str] = []
        size, limit = 0, 1
        for text in texts:
            if not isinstance(text, str):
                raise TypeError(
                    f"a text is a str, not {type(text).__name__}; "
                    "see detect_many for texts and detect_tokens for tokens"
                )
            chunk.append(text)
            size += len(text) + 20
            if size >= limit:  # small at first, so that the first answer comes at once
                yield from self.detect_together(chunk)
                chunk, size, limit = [], 0, (CHUNK if limit > 1 else 2000)
        yield from self.detect_together(chunk)

    def detect_together(self, texts: Sequence[str]) -> list[list[Mention]]:
        """As detect_many, for texts that are already in memory."""
        parts = [
            (i, offsets) for i, text in enumerate(texts) for offsets in sentences(text)
        ]
        tokens = [[texts[i][a:b] for a, b in offsets] for i, offsets in parts]
        mentions: list[list[Mention]] = [[] for _ in texts]
        for (i, offsets), found in zip(parts, self.score_tokens(tokens), strict=True):
            for first, last, score in found:
                start, end = offsets[first][0], offsets[last][1]
                mentions[i].append(
                    Mention(texts[i][start:end], start, end, round(score, 4))
                )
        return mentions

    def detect_tokens(self, sentences: Iterable[Sequence[str]]) -> list[list[Span]]:
        """For text already split: (first, last) token numbers, both included."""
        return [[found[:2] for found in row] for row in self.score_tokens(sentences)]

    def score_tokens(self, sentences: Iterable[Sequence[str]]) -> list[list[Found]]:
        """As detect_tokens, with each span's probability as a third value."""
        results: list[list[Found]] = []
        pieces, places = [], []
        for tokens in sentences:
            if isinstance(tokens, str) or not all(isinstance(t, str) for t in tokens):
                raise TypeError("give a list of sentences, each a list of str tokens")
            results.append([])
            for reads, owns in windows(len(tokens)):
                pieces.append(Sentence(list(tokens[reads.start : reads.stop])))
                places.append((results[-1], reads.start, owns))
        for (kept, shift, owns), found in zip(
            places, predict(self.model, pieces), strict=True
        ):
            for first, last, score in found:
                free = not kept or first + shift > kept[-1][1]
                if first + shift in owns and free:
                    kept.append((first + shift, last + shift, score))
        return [
            [found for found in row if found[2] >= self.threshold] for row in results
        ]

    def heat_map(self, text: str) -> HeatMap:
        """The pointer's weights over the first sentence (the paper's figure 2)."""
        offsets = next(sentences(text), [])[: CORE + 2 * MARGIN]
        if not (tokens := [text[start:end] for start, end in offsets]):
            return HeatMap([], [], [])
        spans = [found[:2] for found in predict(self.model, [Sentence(tokens)])[0]]
        # Feeding the decoder its own answers again repeats what it saw while decoding.
        starts = [start for start, _ in teacher_steps(Sentence(tokens, spans))]
        with torch.inference_mode():
            batch = self.model.inputs.batch([Sentence(tokens)])
            x, h = self.model.encode(batch)
            log_p = self.model.point(batch, x, h, batch.words.new_tensor([starts]))
        return HeatMap(tokens, starts, log_p[0].exp().tolist())


def main(argv: Sequence[str] | None = None) -> None:
    run_command(Detector.load, argv)


if __name__ == "__main__":
    main()
