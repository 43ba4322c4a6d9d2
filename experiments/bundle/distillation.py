"""Distillation: the student model learns from the teacher model's probabilities."""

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
    """A sentence that the teacher has labelled with probabilities.

    `probable` holds (first, last, probability) for each span that was kept. `spans`
    holds only those with a probability above 0.5.
    """

    probable: list[Found] = field(default_factory=list)


def least_sure(student: Detector, rows: list[list[str]]) -> list[list[str]]:
    """Choose half of the sentences for the teacher to label.

    These are the 40% on which the student is least confident, and every sixth one of
    the rest.
    """
    doubts = [
        max((min(p, 1 - p) for *_, p in found), default=0)
        for found in student.candidate_tokens(rows, floor=0.001)
    ]
    order = sorted(range(len(rows)), key=lambda i: -doubts[i])
    most = 2 * len(rows) // 5
    return [rows[i] for i in order[:most] + order[most::6]]


def write_labels(teacher: BdryBot, rows: list[list[str]], path: Path) -> None:
    """Write each sentence and the teacher's probable spans as a line of JSON.

    On a CPU that has bfloat16, this converts the teacher's transformer to it in place.
    """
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
    """Read the file of `write_labels`, and adjust each span with `conform`.

    If two spans become the same, as "Dr Lee" and "Lee" do, their probabilities add up.
    """
    for tokens, found in map(json.loads, path.read_bytes().splitlines()):
        total: dict[tuple[int, int], float] = defaultdict(float)
        for first, last, p in found:
            for span in conform(tokens, (first, last)):
                total[span] += p
        probable = sorted((*span, p) for span, p in total.items())
        likely = without_overlaps([span for span in probable if span[2] > 0.5])
        yield SoftLabelled(tokens, [span[:2] for span in likely], probable)


def expected_steps(sentence: Sentence, counts: Floats) -> None:
    """Fill `counts` (N, N+1) with the probability of each step (start, end).

    The last column is the sentinel. With ordinary labels, each value is 0 or 1.
    """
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
    """A BdryBot that can learn from the teacher's probabilities.

    Its loss is the expected value of eq. (10) over all the ways in which the teacher
    might label a sentence. We can compute that exactly because the student has no
    decoder, so no step depends on the one before.
    """

    def tag_loss(self, batch: Batch, x: Tensor, h: Tensor) -> Tensor:
        B, N, _ = h.shape
        counts = np.zeros((B, N, N + 1), np.float32)
        for sentence, table in zip(batch.sentences, counts, strict=True):
            expected_steps(sentence, table)
        weights = to_tensor(counts, h.device)
        log_p = self.point(batch, x, h, torch.arange(N, device=h.device).expand(B, N))
        return -(weights * log_p.where(weights > 0, 0)).sum() / B
