"""Runs each experiment whose result file is missing. It can be stopped at any time."""

import argparse
from fnmatch import fnmatch
from pathlib import Path

from experiments.reproduce.plan import plan
from experiments.reproduce.run import reproduce
from support import UserError
from support.system.command import command


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=["*"], help="such as 'adapt-*-1'")
    parser.add_argument(
        "--runs", type=Path, default=Path("runs"), help="for the models"
    )
    parser.add_argument(
        "--again", action="store_true", help="also run those that have a record"
    )
    flags = parser.parse_args()
    with command("interrupted; the same command goes on from here"):
        flags.runs.mkdir(parents=True, exist_ok=True)
        chosen = [
            (name, seed)
            for name, experiment in plan().items()
            for seed in experiment.seeds
            if any(fnmatch(f"{name}-{seed}", pattern) for pattern in flags.only)
        ]
        if not chosen:
            raise UserError("no experiment of plan.py has such a name")
        for name, seed in chosen:
            reproduce(name, seed, flags.runs, flags.again)


if __name__ == "__main__":
    main()
