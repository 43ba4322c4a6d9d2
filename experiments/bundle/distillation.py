"""The teacher's probabilities as labels, and a student that learns from them."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from bdry import BdryBot
from data import (
    Batch,
    Floats,
    Found,
    Sentence,
    as_array,
    check_spans,
    teacher_steps,
    to_tensor,
)
from detect import Detector
from experiments.bundle.labelled import conform
from support.detection.spans import span_probabilities, without_overlaps
from support.models.tagger import in_batches
from support.system.files import atomic
from support.system.machine import cpu_has_bfloat16

LEAST = 0.01  # a less probable span is not kept


@dataclass(frozen=True)
class SoftLabelled(Sentence):
    """`probable` has each span with its probability; `spans` are those above a half."""

    probable: list[Found] = field(default_factory=list)


def least_sure(student: Detector, rows: list[list[str]]) -> list[list[str]]:
    """Half of the rows: the two fifths that the student doubts most, and others."""
    doubts = [
        max((min(p, 1 - p) for *_, p in found), default=0)
        for found in student.candidate_tokens(rows, floor=0.001)
    ]
    order = sorted(range(len(rows)), key=lambda i: -doubts[i])
    most = 2 * len(rows) // 5
    return [rows[i] for i in order[:most] + order[most::6]]


def write_labels(teacher: BdryBot, rows: list[list[str]], path: Path) -> None:
    """Each row with its probable spans. It may leave the teacher in bfloat16."""
    fast = teacher.inputs.vectors.is_cpu and cpu_has_bfloat16()
    if fast and teacher.inputs.context:
        teacher.inputs.context.bfloat16()

    def read(batch: Batch) -> list[list[Found]]:
        log_p = teacher(batch)
        return [
            [
                (i, j, round(float(p[i, j]), 3))
                for i, j in np.argwhere(p >= LEAST).tolist()
            ]
            for p in span_probabilities(as_array(log_p))
        ]

    found = in_batches(teacher, [Sentence(row) for row in rows], read)
    with atomic(path) as file:
        for line in zip(rows, found, strict=True):
            file.write(json.dumps(line).encode() + b"\n")


def read_labels(path: Path) -> Iterator[SoftLabelled]:
    """Each span is brought to our convention. Those that then agree add up."""
    for tokens, found in map(json.loads, path.read_bytes().splitlines()):
        total: dict[tuple[int, int], float] = defaultdict(float)
        for first, last, p in found:
            for span in conform(tokens, (first, last)):
                total[span] += p
        probable = sorted((*span, p) for span, p in total.items())
        likely = without_overlaps([span for span in probable if span[2] > 0.5])
        yield SoftLabelled(tokens, [span[:2] for span in likely], probable)


def expected_steps(sentence: Sentence, counts: Floats) -> None:
    """Fill in how often decoding should point from each word to each end, (N, N+1)."""
    if not isinstance(sentence, SoftLabelled):
        check_spans(sentence)
        for start, end in teacher_steps(sentence):
            counts[start, -1 if end is None else end] = start not in sentence.masked
        return
    counts[: len(sentence.tokens), -1] = 1  # a word in no span points to the sentinel
    for first, last, p in sentence.probable:
        counts[first, last] = p
        counts[first : last + 1, -1] -= p


class Student(BdryBot):
    """Its loss is eq. (10), as a mean over all the ways the teacher cuts a sentence.

    That mean is exact because, with no decoder, no step depends on the one before.
    """

    def tag_loss(self, batch: Batch, x: Tensor, h: Tensor) -> Tensor:
        B, N, _ = h.shape
        counts = np.zeros((B, N, N + 1), np.float32)
        for sentence, table in zip(batch.sentences, counts, strict=True):
            expected_steps(sentence, table)
        weights = to_tensor(counts, h.device)
        log_p = self.point(batch, x, h, torch.arange(N, device=h.device).expand(B, N))
        return -(weights * log_p.where(weights > 0, 0)).sum() / B
