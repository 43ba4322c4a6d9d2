"""Calls a user's own Pointer or Detector as it was written to be called."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from inspect import signature
from typing import Any, TypeVar
from weakref import WeakSet

Tensor = TypeVar("Tensor")
Result = TypeVar("Result")
ASKING: ContextVar[object] = ContextVar("asking", default=None)
CALL_DETECT: WeakSet[type] = WeakSet()  # subclasses whose detect_many calls detect


def call_pointer(
    pointer: Any,
    G1h: Tensor,
    d: Tensor,
    allowed: Any,
    toll: Any,
    step: int | None = None,
) -> Tensor:
    """pointer(G1h, d, allowed, toll), for every step or one. `toll` may be None.

    A pointer of three arguments has the toll taken from its answer, which is the same.
    """
    if step is not None:
        allowed = allowed[:, step, None]
        toll = None if toll is None else toll[:, step, None]
    fourth = list(signature(pointer.forward).parameters)[3:4]
    log_p: Any = pointer(G1h, d, allowed, **dict.fromkeys(fourth, toll))
    if toll is not None and not fourth:
        log_p = log_p.clone()
        log_p[..., :-1] -= toll
        log_p = log_p.log_softmax(-1)
    result: Tensor = log_p
    return result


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
