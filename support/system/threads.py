"""Runs torch work without leaving a mark on the program that called us."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from threading import Lock, Thread
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")
MOST_WORKERS = 4  # beyond a few, they would wait for Python's lock
# Called before each batch. The server's raises once nobody waits for the answer.
CHECK: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)
COUNTING = Lock()
WINDING_DOWN = 0.25  # seconds that native threads get to end, after Python's part has
last_ended = [-WINDING_DOWN]


def before_fork() -> None:
    """A thread that is still ending may hold a lock, which the child would wait for."""
    time.sleep(max(last_ended[0] + WINDING_DOWN - time.monotonic(), 0))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=before_fork)


def use_threads(count: int) -> None:
    """For this thread alone. torch also makes it the count of all later threads."""
    with COUNTING:
        if (inherited := torch.get_num_threads()) != count:
            torch.set_num_threads(count)
            (other := Thread(target=torch.set_num_threads, args=[inherited])).start()
            other.join()


def side_by_side(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """An item for each core, which beats all cores on one item's small products.

    Even one item gets a new thread: if the caller's own had used several cores, a
    process forked from it would hang, waiting for helpers that were not copied.
    """
    with COUNTING:
        threads = torch.get_num_threads()
    if threads == 1 or not items:
        return [work(item) for item in items]
    workers = min(threads, len(items), MOST_WORKERS)
    pool = ThreadPoolExecutor(workers, "", use_threads, (threads // workers,))
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
        last_ended[0] = time.monotonic()
