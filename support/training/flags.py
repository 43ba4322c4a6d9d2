"""The command line of train.py, made from the fields of Settings."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from bdry import Config
from support.system.command import Parser, add_layout_flags
from support.training.run import read_record
from support.training.settings import ALIGNMENTS, RECIPES, Settings, flag

FIXED_BY_INIT = {"bert", "freeze_vectors", "pretrained_words"}
FIXED_BY_INIT |= {spec.name for spec in fields(Config)}
SPECIAL: dict[str, dict[str, Any]] = {
    "data": {"nargs": "+", "action": "extend", "type": str, "metavar": "NAME|DIR|FILE"},
    "recipe": {"choices": list(RECIPES)},
    "alignment": {"choices": ALIGNMENTS},
    "bert": {
        "nargs": "?",
        "const": "google-bert/bert-base-cased",
        "metavar": "NAME|DIR",
    },
}


def make_parser() -> Parser:
    parser = Parser(
        description="Train BdryBot, or adapt it to unlabelled text.",
        argument_default=argparse.SUPPRESS,
    )
    add = parser.add_argument
    add("--out", type=Path, help="the folder to write (default: runs/ and a name)")
    add("--resume", action="store_true", help="go on with the run in that folder")
    add("--device", help="cpu or cuda (default: CUDA if there is a GPU)")
    for spec in fields(Settings):
        default, options = spec.default, dict(spec.metadata)
        if options.pop("range", None) is None:
            continue
        if isinstance(default, bool):
            options["action"] = argparse.BooleanOptionalAction
        elif default is not None:
            options["type"] = type(default)
            options["help"] += (
                f" [{default[0] if isinstance(default, tuple) else default}]"
            )
        add(flag(spec.name), **options | SPECIAL.get(spec.name, {}))
    add_layout_flags(parser)
    return parser


def default_folder(settings: Settings) -> Path:
    parts = [Path(source).name for source in settings.data] + [settings.recipe]
    if settings.target:
        parts += [
            "adapt" if settings.adapt else "adversarial",
            Path(settings.target).name,
        ]
    return Path("runs", re.sub(r"[^\w.-]", "_", "-".join(parts)))


def parse_flags(argv: Sequence[str] | None) -> tuple[Settings, Path, bool, str | None]:
    """The settings, the folder, whether to resume, and the device."""
    given = vars(make_parser().parse_args(argv))
    out, resume, device = (given.pop(key, None) for key in ("out", "resume", "device"))
    if "init" in given and (fixed := sorted(FIXED_BY_INIT & given.keys())):
        raise ValueError(f"{flag(fixed[0])} is fixed by the model given to --init")
    out = out or default_folder(Settings.of(**given))
    if resume and (record := read_record(out)):
        given = record["settings"] | given  # so that --resume --out DIR is enough
    return Settings.of(**given), out, bool(resume), device
