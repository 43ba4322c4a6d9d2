"""The command line of train.py, made from the fields of Settings."""

import argparse
import logging
import re
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from at_bdry import ALIGNMENTS
from support.system.command import Parser, add_reading_flags
from support.training.resolve import MAY_CHANGE, of_record
from support.training.run import read_record
from support.training.settings import FIXED_BY_INIT, RECIPES, Settings, flag

log = logging.getLogger("bdrybot")

BERT = "google-bert/bert-base-cased"
ONLY_WITH = {
    "rounds": "adapt",
    "alignment": "adversarial",
    "domain_weight": "adversarial",
}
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
            shown = default[0] if isinstance(default, tuple) else default
            options["help"] += f" [{shown}]"
        add(flag(spec.name), **options | SPECIAL.get(spec.name, {}))
    add_reading_flags(parser)
    return parser


def default_folder(settings: Settings) -> Path:
    parts = [Path(source).name for source in settings.data or ["bundled"]]
    parts.append(settings.recipe)
    if settings.target:
        parts.append("adapt" if settings.adapt else "adversarial")
        parts.append(Path(settings.target).name)
    return Path("runs", re.sub(r"[^\w.-]", "_", "-".join(parts)))


def parse_flags(argv: Sequence[str] | None) -> tuple[Settings, Path, bool, str | None]:
    """The settings, the folder, whether to resume, and the device."""
    given = vars(make_parser().parse_args(argv))
    out, resume, device = (given.pop(key, None) for key in ("out", "resume", "device"))
    if "init" in given and (fixed := sorted(FIXED_BY_INIT & given.keys())):
        raise ValueError(f"{flag(fixed[0])} is fixed by the model given to --init")
    typed, named = set(given), out is not None
    out = out.expanduser() if named else default_folder(Settings.of(**given))
    if resume and (record := read_record(out)):  # --resume --out DIR is enough
        given = of_record(record) | given  # to check the flags as a whole
    elif resume and named and typed <= MAY_CHANGE:
        raise ValueError(f"{out}: no run here to resume; check --out")
    elif resume:
        log.warning("%s holds no run to resume, so a new one begins", out)
    settings = Settings.of(**given).giving(typed)
    for name, method in ONLY_WITH.items():
        if name in typed and not getattr(settings, method):
            log.warning("%s is ignored without %s", flag(name), flag(method))
    return settings, out, bool(resume), device
