"""The installed command: bdrybot train, bdrybot detect and bdrybot score."""

import sys

from support.system.command import command

USAGE = "usage: bdrybot {train,detect,score} ... (each takes --help)"


def main() -> None:
    name, arguments = "".join(sys.argv[1:2]), sys.argv[2:]
    if name == "train":
        with command():  # which says in one line if torch is missing
            from train import main as run
    elif name == "detect":
        from detect import main as run
    elif name == "score":
        from metrics import main as run
    else:
        asked = name in ("-h", "--help")
        print(USAGE, file=sys.stdout if asked else sys.stderr)
        sys.exit(0 if asked else 2)
    sys.argv[0] = f"bdrybot {name}"
    run(arguments)


if __name__ == "__main__":
    main()
