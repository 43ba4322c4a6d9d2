"""Everything that a student can skip. It is internal, but its old paths still import.

Programs and pickles of earlier releases name its modules by those.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

VERSION = "0.3.0"
FOLDERS = {
    "system": "command download fast files machine progress",
    "readers": "formats layout lines offsets read_columns read_inline read_json "
    "read_ontonotes records tags tokeniser wordpiece",
    "datasets": "corpora predictions splits vectors",
    "inference": "bert saved tagger",
    "adaptation": "noise self_training",
    "training": "inputs optimiser run settings",
    "detection": "detecting documents heat_map server",
}
MOVED = {old: f"{new}.{old}" for new in FOLDERS for old in FOLDERS[new].split()}
MOVED |= {"train_flags": "training.flags", "detect_command": "detection.command"}
MOVED |= {f"training.{old}": MOVED[old] for old in ("noise", "self_training")}
MOVED |= {"system.threads": "system.groups"}


def __getattr__(name: str) -> ModuleType:
    if name not in MOVED:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f".{MOVED[name]}", __name__)


class OldPaths:
    """Answers the import of an old path with the very module at its new one."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        ours = name.startswith(f"{__name__}.") and name[len(__name__) + 1 :] in MOVED
        return ModuleSpec(name, self) if ours else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = __getattr__(module.__name__[len(__name__) + 1 :])


sys.meta_path.append(OldPaths())
