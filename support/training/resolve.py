"""Where a run's settings come from. Once they are built, nothing changes one.

A new run has the recipe, then what the starting model fixes, then what the data's size
implies, then the flags. A resumed run has its record's, but for epochs and patience.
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

MAY_CHANGE = ("epochs", "patience")  # on resuming
DATA_PATHS = ("data", "target")  # read again on resuming, and checked by their content
MODEL_PATHS = ("vectors", "init", "bert")  # read only when a run begins
DROPOUTS = ("dropout", "word_dropout")  # of a model's config, these change no size
PAPERS_CORPORA = {"conll03", "wnut16", "wnut17", "ontonotes", "bbn", "wikiner"}
FEW_STEPS = 100  # in an epoch; with fewer, the batches are made smaller, down to 8
FEW_MENTIONS = 200  # fewer cannot tell one model from another
GENTLE_RATE = 0.0004  # where no dev set can show that a model is forgetting
GIVE_DEV = "give --data a folder with a train file and a fully labelled dev file"


def of_recipe(flags: Values, model: Values) -> Values:
    """The defaults for this kind of run. `model` is what the starting model fixes."""
    # Paper: AT-Bdry has the paper recipe, which gains less from an adversary.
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
        values["data"] = ()  # it has read far more than any one corpus
    elif flags.get("adapt"):
        values["rounds"] = 5  # a model from news has further to go
    return values


def recipe_settings(**flags: Any) -> Settings:
    """The flags over the recipe, where there is no starting model or data to ask."""
    flags = normalised(flags)
    return Settings(**of_recipe(flags, {}) | flags)


def vectors_of(folder: Path) -> str | None:
    """Those that a model was first trained with, if its run's record is at hand."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        settings = json.loads((folder / "metrics.json").read_bytes())["settings"]
        return str(settings["vectors"])
    return None


def of_model(init: str) -> Values:
    """The starting model's config and vectors."""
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
    """Enough steps to learn from a few sentences, and no more than is safe."""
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
        raise UserError(f"--patience needs a dev set to choose an epoch on; {GIVE_DEV}")
    if mentions < FEW_MENTIONS and not {"patience", "keep_last"} & flags.keys():
        values["keep_last"] = True
        values["reject_worse"] = tuning and mentions > 0
    return values


def same_file(given: str, used: str) -> bool:
    """Whether a path leads to a copy of what was used, or to where that has moved."""
    new, old = Path(given).expanduser(), Path(used).expanduser()
    if not old.exists():
        return new.exists() and new.name == old.name
    files = [path for path in (old, *old.rglob("*")) if path.is_file()]
    pairs = [(path, new / path.relative_to(old)) for path in files]
    return all(b.is_file() and filecmp.cmp(a, b, shallow=False) for a, b in pairs)


def agrees(name: str, given: Any, used: Any) -> bool:
    if name in MODEL_PATHS and given and used and given != used:
        return same_file(given, used)
    return bool((given or False) == (used or False))


def idle_flags(settings: Settings, begun: bool) -> dict[str, str]:
    """The settings that have no effect on this run, each with the reason."""
    idle = {}
    if settings.keep_last:
        idle["patience"] = "on a run that keeps its last epoch"
    if not settings.adapt:
        idle["rounds"] = "without --adapt"
    elif settings.init or begun:
        reason = "once --adapt has its starting model; --rounds counts its passes"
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
    """A flag without effect is a mistake, unless it repeats the value in force."""
    settings = Settings(**values | flags)
    for name, reason in idle_flags(settings, begun).items():
        in_force = None if name == "patience" else values[name]  # idle, it has none
        if flags.get(name, in_force) != in_force:
            raise UserError(f"{flag(name)} has no effect {reason}")
    return settings


def new_settings(flags: Values, *data: Splits) -> Settings:
    """Without `data`, the source and the target: as far as they are known before it."""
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
    """A recorded path as seen from here, since the run may have begun elsewhere."""
    if isinstance(value, tuple):
        return tuple(relocate(item, directory) for item in value)
    if not value or value in VECTOR_NAMES or is_named(value):
        return value
    file = re.sub(":(train|dev|test)$", "", value)
    elsewhere = directory != Path.cwd() and (directory / file).exists()
    return str(directory / value) if elsewhere else value


def recorded(record: Values, key: str) -> Values:
    """A record's "flags" or "settings", with paths that hold from here."""
    values = normalised(record[key])
    paths = values.keys() & {*DATA_PATHS, *MODEL_PATHS}
    directory = Path(record["directory"])
    return values | {name: relocate(values[name], directory) for name in paths}


def resumed_settings(flags: Values, record: Values, folder: Path) -> Settings:
    """Any other flag must agree with the record, which goes on naming what was used."""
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
