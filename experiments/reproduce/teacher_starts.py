"""Decoding from the true starts, so that one mistake cannot lead to another."""

from collections.abc import Sequence

from bdry import BdryBot
from data import Batch, Sentence, Span, teacher_steps, teacher_tensors
from support.models.tagger import in_batches


def from_teachers_starts(model: BdryBot, gold: Sequence[Sentence]) -> list[list[Span]]:
    """The decoder reads the words that it would in training, and points from each."""

    def read(batch: Batch) -> list[list[Span]]:
        starts, _ = teacher_tensors(batch)
        ends = model.point(batch, *model.encode(batch), starts).argmax(-1).tolist()
        return [
            [
                (start, end)
                for (start, _), end in zip(teacher_steps(sentence), row, strict=False)
                if end < len(sentence.tokens)
            ]
            for sentence, row in zip(batch.sentences, ends, strict=True)
        ]

    return in_batches(model, gold, read)
