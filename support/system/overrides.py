"""Calls a user's own Detector as it was written to be called."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import TypeVar
from weakref import WeakSet

Result = TypeVar("Result")
ASKING: ContextVar[object] = ContextVar("asking", default=None)
CALL_DETECT: WeakSet[type] = WeakSet()  # subclasses whose detect_many calls detect


class Asked(str):
    """A text that detect has passed to detect_many. It is known in any thread."""

    by: object


class CalledBack(BaseException):
    """detect_many has called detect, so detect must not call it."""


def through_override(
    detector: object, text: str, detect_many: Callable[[list[str]], Iterable[Result]]
) -> Result | None:
    """What a subclass's detect_many gives for one text, or None if it calls detect."""
    if getattr(text, "by", None) is detector or ASKING.get() is detector:
        raise CalledBack
    if type(detector) in CALL_DETECT or not isinstance(text, str):
        return None
    asked, before = Asked(text), ASKING.set(detector)
    asked.by = detector
    try:
        return next(iter(detect_many([asked])))
    except CalledBack:
        CALL_DETECT.add(type(detector))
        return None
    finally:
        ASKING.reset(before)
