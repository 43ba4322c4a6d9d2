"""Works out a run's settings from its flags, its starting model and its data.

A new run takes its values from four places, each overriding those before it:

1. the recipe (`of_recipe`);
2. the model given to --init, which fixes the sizes and the vectors (`of_model`);
3. the amount of data (`of_data`);
4. the flags. A flag that contradicts what the model fixes is an error.

A resumed run takes its settings from its record, metrics.json. Only --epochs and
--patience may change.
"""

import filecmp
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from support import UserError
from support.datasets.corpora import is_named
from support.datasets.seen import evidence
from support.datasets.splits import Splits
from support.datasets.vectors import NAMES as VECTOR_NAMES
from support.models.folder import read_description
from support.training.self_training import SelfTraining
from support.training.settings import RECIPES, Settings, Values, flag, normalised

MAY_CHANGE = ("epochs", "patience")  # the settings that a resumed run may change
DATA_PATHS = ("data", "target")  # read again on resuming, and checked by their content
MODEL_PATHS = ("vectors", "init", "bert")  # read only when a run begins
DROPOUTS = ("dropout", "word_dropout")  # affect no size, so --init leaves them free
PAPERS_CORPORA = {"conll03", "wnut16", "wnut17", "ontonotes", "bbn", "wikiner"}
FEW_STEPS = 100  # batches shrink, down to 8 sentences, to give an epoch this many steps
FEW_MENTIONS = 200  # a set with fewer mentions cannot show which model is better
# The learning rate for fine-tuning without a large enough dev set. It is low because
# nothing would show that the model is forgetting what it knew.
GENTLE_RATE = 0.0004
GIVE_DEV = "give --data a folder with a train file and a fully labelled dev file"


def of_recipe(flags: Values, model: Values) -> Values:
    """The defaults for this kind of run. `model` is from `of_model`, or is empty."""
    # Paper: AT-Bdry uses the "paper" recipe. With a target we default to "compact",
    # which gains more from an adversary, unless --init gives a model like the paper's.
    published = model and not (model["toll"] or model["decoder_reads_states"])
    default = "compact" if flags.get("target") and not published else "paper"
    recipe = flags.get("recipe", default)
    values = vars(Settings(recipe=recipe)) | RECIPES[recipe]
    values["vectors"] = os.environ.get("BDRY_VECTORS") or Settings.vectors
    if (vectors := flags.get("vectors", values["vectors"])) in ("none", "bundled"):
        values["freeze_vectors"] = vectors == "bundled"
    if flags.get("adversarial"):  # AT-Bdry's paper has a narrower model
        values |= {"hidden": 128, "epochs": 4}
    if flags.get("adapt") and flags.get("init") == "bundled":
        values["data"] = ()  # no source: the model has learned far more than one corpus
    elif flags.get("adapt"):
        values["rounds"] = 5  # a model trained on news needs more adapting
    return values


def recipe_settings(**flags: Any) -> Settings:
    """Settings from just the recipe and the flags, with no starting model or data."""
    flags = normalised(flags)
    return Settings(**of_recipe(flags, {}) | flags)


def vectors_of(folder: Path) -> str | None:
    """The --vectors of the run in this folder, or None if its record is unreadable."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        settings = json.loads((folder / "metrics.json").read_bytes())["settings"]
        return str(settings["vectors"])
    return None


def of_model(init: str) -> Values:
    """The settings that the starting model determines: its config and its vectors."""
    path, description = read_description(init)
    vocabulary = description["vocabulary"]
    config = {"toll": False} | description["config"]
    values = {name: value for name, value in config.items() if hasattr(Settings, name)}
    values["vectors"] = "bundled" if vocabulary["pieces"] else vectors_of(path) or init
    values["bert"] = init if description["bert"] else None
    values["freeze_vectors"] = not vocabulary["tuned"]
    values["pretrained_words"] = len(vocabulary["words"])
    return values


def of_data(flags: Values, recipe: Values, source: Splits, target: Splits) -> Values:
    """The settings that depend on the data, above all on how much of it there is.

    A small training set gets smaller batches, so that an epoch has enough steps. A
    small dev set cannot choose the best epoch, so the run keeps its last one, and
    fine-tuning gets a low learning rate.
    """
    values: Values = {}
    size = len(source.train)
    tuning = bool(flags.get("init")) and not target.train
    papers = PAPERS_CORPORA.issuperset((recipe | flags)["data"])
    if tuning or not (papers or flags.get("init")):
        batch = max(size // FEW_STEPS, 8)
        values["batch_size"] = min(batch, recipe["batch_size"])
    if flags.get("adapt"):
        values["rate_scale"] = SelfTraining(source.train, target.train).rate_scale

    mentions = 0 if flags.get("partial") else evidence(source.dev)["distinct_mentions"]
    if mentions < FEW_MENTIONS and tuning:
        values["epochs"] = 20 if size < 500 else 10
        values["learning_rate"] = GENTLE_RATE
    if "patience" in flags and not mentions and not flags.get("adapt"):
        advice = "it cannot go with --partial" if flags.get("partial") else GIVE_DEV
        raise UserError(f"--patience needs a dev set to choose an epoch on; {advice}")
    if mentions < FEW_MENTIONS and not {"patience", "keep_last"} & flags.keys():
        values["keep_last"] = True
        values["reject_worse"] = tuning and mentions > 0
    return values


def same_file(given: str, used: str) -> bool:
    """Whether the path `given` is the file or folder `used`, or a copy of it.

    If `used` no longer exists, we assume that it was moved, and compare only the names.
    """
    new, old = Path(given).expanduser(), Path(used).expanduser()
    if not old.exists():
        return new.exists() and new.name == old.name
    files = [path for path in (old, *old.rglob("*")) if path.is_file()]
    pairs = [(path, new / path.relative_to(old)) for path in files]
    return all(b.is_file() and filecmp.cmp(a, b, shallow=False) for a, b in pairs)


def agrees(name: str, given: Any, used: Any) -> bool:
    """Whether a flag's value is the same as the setting that is already in use."""
    if name in MODEL_PATHS and given and used and given != used:
        return same_file(given, used)
    return bool((given or False) == (used or False))


def idle_flags(settings: Settings, begun: bool) -> dict[str, str]:
    """The settings that have no effect on this run, each with the reason.

    `begun` says that the run has already finished an epoch.
    """
    idle = {}
    if settings.keep_last:
        idle["patience"] = "on a run that keeps its last epoch"
    if not settings.adapt:
        idle["rounds"] = "without --adapt"
    elif settings.init or begun:
        reason = "once --adapt has its starting model; use --rounds instead"
        idle["epochs"] = idle["patience"] = reason
    if not settings.adversarial:
        idle["alignment"] = idle["domain_weight"] = "without --adversarial"
    if not settings.bert:
        idle["bert_learning_rate"] = "without a transformer; see --bert"
    if not settings.init and settings.vectors in ("none", "bundled"):
        reason = f"with --vectors {settings.vectors}"
        idle["pretrained_words"] = idle["freeze_vectors"] = reason
    if not settings.init and not settings.decoder_layers:
        idle["decoder_reads_states"] = "with --decoder-layers 0"
    return idle


def with_flags(values: Values, flags: Values, begun: bool = False) -> Settings:
    """Settings from `values`, with the flags overriding them.

    A flag that would have no effect is an error, unless it only repeats the value that
    the setting already has.
    """
    settings = Settings(**values | flags)
    for name, reason in idle_flags(settings, begun).items():
        # A run that ignores --patience has no patience, so any value is an error.
        in_force = None if name == "patience" else values[name]
        if flags.get(name, in_force) != in_force:
            raise UserError(f"{flag(name)} has no effect {reason}")
    return settings


def new_settings(flags: Values, *data: Splits) -> Settings:
    """The settings of a new run. `data` is the source's splits and then the target's.

    Leave `data` out to check the flags before any file is read. The settings that
    depend on the data then keep their defaults.
    """
    model = of_model(flags["init"]) if flags.get("init") else {}
    fixed = model.keys() - DROPOUTS
    for name in sorted(fixed & flags.keys()):
        if not agrees(name, flags[name], model[name]):
            raise UserError(
                f"{flag(name)} is fixed by the model given to --init, "
                f"which has {model[name]}; leave the flag out"
            )
    recipe = of_recipe(flags, model)
    values = recipe | model | (of_data(flags, recipe, *data) if data else {})
    return with_flags(values, {k: v for k, v in flags.items() if k not in fixed})


def relocate(value: Any, directory: Path) -> Any:
    """Make a recorded path work here, if the run was begun in another `directory`.

    The names of built-in corpora and vectors are not paths, and stay as they are.
    """
    if isinstance(value, tuple):
        return tuple(relocate(item, directory) for item in value)
    if not value or value in VECTOR_NAMES or is_named(value):
        return value
    file = re.sub(":(train|dev|test)$", "", value)
    elsewhere = directory != Path.cwd() and (directory / file).exists()
    return str(directory / value) if elsewhere else value


def recorded(record: Values, key: str) -> Values:
    """A record's "flags" or "settings", with paths that work from this directory."""
    values = normalised(record[key])
    paths = values.keys() & {*DATA_PATHS, *MODEL_PATHS}
    directory = Path(record["directory"])
    return values | {name: relocate(values[name], directory) for name in paths}


def resumed_settings(flags: Values, record: Values, folder: Path) -> Settings:
    """The settings of a resumed run, which are those in its record.

    Flags may change the epochs, the patience and the paths of the data. Any other flag
    must agree with the record, whose value is kept even if the flag names a copy of the
    same file.
    """
    values = vars(Settings(**recorded(record, "settings")))
    changes = {}
    for name, value in flags.items():
        if name in MAY_CHANGE or (name in DATA_PATHS and value and values[name]):
            changes[name] = value
        elif name not in values:
            raise TypeError(f"there is no setting named {name}")
        elif not agrees(name, value, values[name]):
            raise UserError(
                f"{folder} was trained with {flag(name)} {values[name]}; "
                "resume with the same settings, or choose another --out"
            )
    done = len(record["history"])
    settings = with_flags(values, changes, begun=bool(done))
    if settings.passes < done:
        raise UserError(f"{folder} has run {done} epochs, so --epochs cannot be fewer")
    return settings
