"""What exists only for the programs and pickles of earlier releases."""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeVar, cast
from weakref import WeakSet

ROOT = __name__.removesuffix("support.compat")  # "bdrybot." once installed
Method = TypeVar("Method", bound=Callable[..., Any])

# A folder of today, the folder that these modules of it were in, and their names.
MOVES = """
system . command download files machine progress
text . tokeniser
text readers tokeniser view wrapping
readers . formats lines offsets records tags
readers . read_columns read_inline read_json read_ontonotes
datasets . corpora predictions splits vectors
models . bert saved tagger
models inference bert saved tagger
models bundled forward
training . inputs noise run self_training settings
training adaptation noise partial self_training
detection . detecting documents heat_map server
detection spans known mentions windows
"""
# A module of today, and those that were merged into it or had another name.
MERGES = {
    "data": "wordpiece readers.wordpiece readers.vocabulary "
    "system.groups system.threads",
    "bdry": "fast system.fast",
    "at_bdry": "adaptation.alignment",
    "train": "optimiser training.optimiser",
    "detect": "detection.passes",
    "support.compat": "system.overrides",
    "support.text.html": "readers.markup",
    "support.readers.columns": "layout readers.layout",
    "support.readers.formats": "readers.unlabelled",
    "support.models.folder": "bundled.weights",
    "support.training.flags": "train_flags",
    "support.training.run": "training.fingerprint",
    "support.training.stages": "training.report",
    "support.detection.candidates": "spans.decoding",
    "support.detection.command": "detect_command",
    "support.detection.scoring": "detection.errors",
    "": "adaptation inference spans",  # folders that are gone
}
PATHS = {old: new for new, olds in MERGES.items() for old in olds.split()} | {
    f"{old}.{name}".lstrip("."): f"support.{new}.{name}"
    for new, old, *names in map(str.split, MOVES.strip().splitlines())
    for name in names
}
# Names that have left a module which is still there, and where they are now.
NAMES = {"system.machine.keep_freed_memory": "support.system.command"} | {
    f"training.{k}": "train" for k in "Lessons Make Optimiser Run Settings".split()
}


class OldPaths:
    """Answers the import of an old path with the very module that has its code now."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        old = name.removeprefix(f"{ROOT}support.")
        if old == name or old not in PATHS:
            return None
        loader: Any = self
        return ModuleSpec(name, loader, loader_state=PATHS[old], is_package=True)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if new := module.__spec__ and module.__spec__.loader_state:
            sys.modules[module.__name__] = import_module(ROOT + new)


def moved_names(prefix: str) -> Callable[[str], Any]:
    """The __getattr__ of the module whose names begin so, under `support`."""

    def find(name: str) -> Any:
        if (old := prefix + name) in NAMES:
            return getattr(import_module(ROOT + NAMES[old]), name)
        if old in PATHS:
            return import_module(f"{ROOT}support.{old}")
        raise AttributeError(f"there is no support.{old}")

    return find


ASKING: ContextVar[object] = ContextVar("asking", default=None)
CALL_DETECT: WeakSet[type] = WeakSet()  # subclasses whose detect_many calls detect


class Asked(str):
    """A text that detect has passed to detect_many. It is known in any thread."""

    by: object


class CalledBack(BaseException):
    """detect_many has called detect, so detect must not call it."""


def through_override(detect: Method) -> Method:
    """`detect` goes through a subclass's own detect_many, unless that calls detect."""

    @wraps(detect)
    def either(self: Any, text: str, markup: str | None = None) -> Any:
        if getattr(text, "by", None) is self or ASKING.get() is self:
            raise CalledBack
        own = sum("detect_many" in vars(kind) for kind in type(self).__mro__) > 1
        if own and type(self) not in CALL_DETECT and isinstance(text, str):
            asked, before = Asked(text), ASKING.set(self)
            asked.by, options = self, {} if markup is None else {"markup": markup}
            try:
                return next(iter(self.detect_many([asked], **options)))
            except CalledBack:
                CALL_DETECT.add(type(self))
            finally:
                ASKING.reset(before)
        return detect(self, text, markup)

    return cast(Method, either)
