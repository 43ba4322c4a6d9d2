"""Stops a test of the method whose code is in a loop that never ends."""

import itertools
import sys
from pathlib import Path

import pytest

METHOD = ("data", "bdry", "metrics", "at_bdry")
MOST_LINES = 10_000  # no single call of a function in these tests needs to run more


class EndlessLoop(BaseException):
    """Hypothesis would catch an ordinary Exception, and run the loop again."""


def watch(frame, event, arg):
    """Python calls this as each function begins. It counts the lines that are run."""
    if frame.f_globals.get("__name__") not in METHOD:
        return None
    lines = itertools.count()

    def count_line(frame, event, arg):
        __tracebackhide__ = True
        if event == "line" and next(lines) > MOST_LINES:
            file = Path(frame.f_code.co_filename).name
            raise EndlessLoop(
                f"the loop at {file}, line {frame.f_lineno}, seems never to end: "
                f"{frame.f_code.co_name} has run {MOST_LINES:,} lines in one call"
            )
        return count_line

    return frame.f_trace or count_line  # a generator keeps its count as it resumes


@pytest.fixture(autouse=True)
def no_endless_loops():
    debugger = sys.gettrace()
    sys.settrace(debugger or watch)
    yield
    sys.settrace(debugger)
