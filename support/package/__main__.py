"""The installed command: bdrybot train, bdrybot detect and bdrybot score."""

import sys
from importlib import import_module

from support import VERSION
from support.system.command import command

MODULES = {"train": "train", "detect": "detect", "score": "metrics"}
USAGE = "usage: bdrybot {train,detect,score} ... (each takes --help), or --version"


def main() -> None:
    name = "".join(sys.argv[1:2])
    if name == "--version":
        print(f"bdrybot {VERSION}")
        return
    if name not in MODULES:
        asked = name in ("-h", "--help")
        print(USAGE, file=sys.stdout if asked else sys.stderr)
        sys.exit(0 if asked else 2)
    with command():  # which says in one line if torch is missing
        module = import_module(f".{MODULES[name]}", __package__)
    sys.argv[0] = f"bdrybot {name}"
    module.main(sys.argv[2:])


if __name__ == "__main__":
    main()
