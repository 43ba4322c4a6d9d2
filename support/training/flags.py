"""The command line of train.py, made from the fields of Settings."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from at_bdry import ALIGNMENTS
from support.system.command import Parser, add_reading_flags, command
from support.system.machine import PRECISIONS
from support.training.report import describe
from support.training.settings import RECIPES, Settings, Values, flag

BERT = "google-bert/bert-base-cased"
# Extra arguments of add_argument, for the flags that need more than a type and a help.
SPECIAL: dict[str, dict[str, Any]] = {
    "data": {"nargs": "+", "action": "extend", "type": str, "metavar": "NAME|DIR|FILE"},
    "recipe": {"choices": list(RECIPES)},
    "alignment": {"choices": ALIGNMENTS},
    "bert": {"nargs": "?", "const": BERT, "metavar": "NAME|DIR"},
}


def make_parser() -> Parser:
    parser = Parser(
        description="Train BdryBot, or adapt it to unlabelled text.",
        argument_default=argparse.SUPPRESS,
    )
    add = parser.add_argument
    add("--out", type=Path, help="the folder to write (default: runs/DATA-RECIPE)")
    add("--resume", action="store_true", help="continue the run in the --out folder")
    add("--device", help="cpu or cuda (default: CUDA if there is a GPU)")
    add(
        "--precision",
        choices=PRECISIONS,
        help="the number format of matrix products in training (default: bfloat16 on "
        "a CPU that supports it, if the model has --bert or --hidden 200 or more; "
        "otherwise float32)",
    )
    for spec in fields(Settings):
        default = spec.default
        options = dict(spec.metadata)
        if options.pop("range", None) is None:
            continue
        if spec.type in (bool, bool | None):
            options["action"] = argparse.BooleanOptionalAction
        elif default is not None:
            options["type"] = type(default)
            shown = default[0] if isinstance(default, tuple) else default
            options["help"] += f" [{shown}]"
        add(flag(spec.name), **options | SPECIAL.get(spec.name, {}))
    add_reading_flags(parser)
    return parser


def parse_flags(argv: Sequence[str] | None) -> dict[str, Any]:
    """The keyword arguments for `train`. Flags that were not typed are left out."""
    return vars(make_parser().parse_args(argv))


def run_command(train: Callable[..., Values], argv: Sequence[str] | None) -> None:
    interrupted = "interrupted; add --resume to go on from the last finished epoch"
    with command(interrupted, smaller="model (--hidden), --batch-size or input"):
        print(describe(train(**parse_flags(argv))))
