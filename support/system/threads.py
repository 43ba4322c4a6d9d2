"""Lets the thread of a request give up its work."""

from collections.abc import Callable
from contextvars import ContextVar

# Called before each batch. The server's raises once nobody waits for the answer.
CHECK: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)
