"""What exists only for the programs and pickles of earlier releases."""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from importlib import import_module
from importlib.machinery import ModuleSpec
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast
from weakref import WeakSet

ROOT = __name__.removesuffix("support.compat")  # "bdrybot." once installed
Method = TypeVar("Method", bound=Callable[..., Any])

# A module that kept its name is found in whichever folder it is now. These did not.
RENAMED = {
    "data": "wordpiece vocabulary groups threads",
    "bdry": "fast",
    "at_bdry": "alignment",
    "train": "optimiser",
    "support.compat": "overrides",
    "support.system.command": "command",
    "support.text.html": "markup",
    "support.readers.formats": "unlabelled",
    "support.readers.read_columns": "read_ontonotes",
    "support.readers.columns": "layout",
    "support.readers.read_json": "json_values",
    "support.models.folder": "weights",
    "support.training.flags": "train_flags",
    "support.training.run": "fingerprint",
    "support.training.self_training": "noise",
    "support.training.stages": "report",
    "support.detection.command": "detect_command",
    "support.detection.scoring": "errors",
    "support.detection.spans": "decoding passes windows",
    "nowhere": "adaptation inference spans",  # folders that are gone
}
# Names that have left a module which is still there, and where they are now.
NAMES = dict.fromkeys("Lessons Make Optimiser Run Settings".split(), "train")
NAMES["keep_freed_memory"] = "support.system.command"


def home_of(name: str) -> str | None:
    renamed = (new for new, olds in RENAMED.items() if name in olds.split())
    files = Path(__file__).parent.glob(f"*/{name}.py")
    kept = (f"support.{file.parent.name}.{name}" for file in files)
    return next(chain(renamed, kept), None)


class OldPaths:
    """Answers the import of an old path with the very module that has its code now."""

    def find_spec(self: Any, path: str, *_: object) -> ModuleSpec | None:
        ours = path.startswith(f"{ROOT}support.") and home_of(path.rpartition(".")[2])
        return ModuleSpec(path, self, is_package=True) if ours else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if (home := home_of(module.__name__.rpartition(".")[2])) != "nowhere":
            sys.modules[module.__name__] = import_module(f"{ROOT}{home}")


def moved_name(name: str) -> Any:
    """The __getattr__ of the modules that have lost a name."""
    if name in NAMES:
        return getattr(import_module(ROOT + NAMES[name]), name)
    if not name.startswith("_") and home_of(name):  # as in support.settings
        return import_module(f"{ROOT}support.{name}")
    raise AttributeError(f"the module has no attribute {name!r}")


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
