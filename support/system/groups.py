"""Sentences in groups of similar length, for training and for either forward pass."""

import random
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import TypeVar

# Called before each batch. The server's raises once nobody waits for the answer.
CHECK: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)
Item = TypeVar("Item")


def group_by_length(
    lengths: Sequence[int], size: int, words: int, rng: random.Random | None = None
) -> list[list[int]]:
    """Indices in groups of similar length, so that little of a batch is padding.

    A group has at most `size` sentences and, unless one sentence is longer, at most
    `words` positions. With `rng` the groups differ each time and come in any order.
    """
    order = list(range(len(lengths)))
    if rng:
        rng.shuffle(order)
    groups: list[list[int]] = []
    for i in sorted(order, key=lengths.__getitem__):
        if not groups or len(groups[-1]) >= min(size, words // max(lengths[i], 1)):
            groups.append([])
        groups[-1].append(i)
    if rng:
        rng.shuffle(groups)
    return groups


def in_groups(
    lengths: Sequence[int],
    read: Callable[[list[int]], list[list[Item]]],
    size: int,
    words: int,
) -> list[list[Item]]:
    """What `read` gives for groups of indices, in order. An empty sentence gets []."""
    results: list[list[Item]] = [[] for _ in lengths]
    for group in group_by_length(lengths, size, words)[::-1]:
        CHECK.get()()
        if group := [i for i in group if lengths[i]]:
            for i, result in zip(group, read(group), strict=True):
                results[i] = result
    return results
