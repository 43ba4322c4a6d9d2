"""Where each setting's value comes from. After `resolve`, nothing changes one."""

import logging
import re
from collections import ChainMap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from data import Sentence
from support.datasets.corpora import is_named
from support.models.folder import opened
from support.training.settings import FIXED_BY_INIT, Settings, flag

log = logging.getLogger("bdrybot")

Values = dict[str, Any]
MAY_CHANGE = {"epochs", "patience"}  # on resuming
# These may have moved, so only their last part is compared, and the data's content.
PATHS = ("data", "target", "vectors", "init", "bert")
FEW_STEPS = 100  # in an epoch; with fewer, the batches are made smaller, down to 8
GENTLE_RATE = 0.0004  # where no dev set can show that a model is forgetting
FEW_MENTIONS = 200  # in a dev set; fewer cannot tell one epoch from another


def found_again(value: Any, directory: Path) -> Any:
    """A recorded path as seen from here, since the run may have begun elsewhere."""
    if isinstance(value, tuple):
        return tuple(found_again(item, directory) for item in value)
    if not value or value in ("none", "bundled") or is_named(value):
        return value
    file = re.sub(":(train|dev|test)$", "", value)
    moved = directory != Path.cwd() and (directory / file).exists()
    return str(directory / value) if moved else value


def of_record(record: Values) -> Values:
    """An earlier run's settings. Those that its release lacked had no effect."""
    values = Settings.of(**{"toll": False} | record["settings"]).as_record()
    if "rate_scale" not in record["settings"]:  # it was taken from the data each time
        del values["rate_scale"]
    directory = Path(record.get("directory") or Path.cwd())
    return values | {key: found_again(values[key], directory) for key in PATHS}


def of_model(folder: str | Path, init: str) -> Values:
    """What --init fixes: the sizes and the vectors."""
    with opened(folder) as (_, description):
        sizes = {"toll": False} | description["config"]
        vocabulary = description["vocabulary"]
        return {k: v for k, v in sizes.items() if hasattr(Settings, k)} | {
            "vectors": init,
            "bert": init if description["bert"] else None,
            "freeze_vectors": not vocabulary["tuned"],
            "pretrained_words": len(vocabulary["words"]),
        }


def for_tuning(
    settings: Settings, train: Sequence[Sentence], dev: Sequence[Sentence]
) -> Values:
    """Enough steps to learn from a few sentences, and no more than is safe."""
    batch = min(max(len(train) // FEW_STEPS, 8), settings.batch_size)
    values: Values = {"batch_size": batch}
    few = sum(len(sentence.spans) for sentence in dev) < FEW_MENTIONS
    if few and "patience" not in settings.given:
        values |= {"keep_last": True, "epochs": 20 if len(train) < 500 else 10}
        values["learning_rate"] = GENTLE_RATE
    return values


def still_valid(folder: Path, given: Values, resumed: Values, record: Values) -> Values:
    """The resumed run's settings, which those given now must agree with."""

    def essence(name: str, value: Any) -> Any:
        if name not in PATHS or not value:
            return value
        return [Path(v).name for v in ([value] if isinstance(value, str) else value)]

    for name in sorted(given.keys() & resumed.keys() - MAY_CHANGE):
        if essence(name, given[name]) == essence(name, resumed[name]):
            continue
        if record["history"] or (folder / "model.pt").exists():
            raise ValueError(
                f"{folder} was trained with {flag(name)} {resumed[name]}; "
                "resume with the same settings, or choose another --out"
            )
        # Nothing is learned yet. What followed from the old value must follow anew.
        origin = record.get("origins", {}).get
        return {k: v for k, v in resumed.items() if origin(k) in ("given", "resumed")}
    return resumed


def resolve(
    asked: Settings, folder: Path, record: Values, size: Callable[[Settings], Values]
) -> tuple[Settings, dict[str, str]]:
    """The run's settings, and for each the first of these sources that has a value.

    `record` is the resumed run's. `size` reads the data that the settings name.
    """
    given, resumed = asked.given, of_record(record) if record else {}
    fixed: Values = {}
    if init := (asked.as_record() | resumed | given)["init"]:
        # Once begun, a run has its own copy. The weights cannot take other sizes.
        fixed = of_model(folder if (folder / "checkpoint.pt").exists() else init, init)
        for name in sorted(fixed):
            resumed.pop(name, None)
            if given.pop(name, fixed[name]) != fixed[name] and name in FIXED_BY_INIT:
                log.warning("%s is ignored: the model of --init fixes it", flag(name))
    sources: dict[str, Values] = {
        "given": given,
        "resumed": still_valid(folder, given, resumed, record),
        "starting model": fixed,
        "data": {},
        "recipe": asked.as_record(),
    }
    values = ChainMap(*sources.values())
    sources["data"].update(size(Settings(**values, defaulted=asked.defaulted)))
    origins = {k: next(s for s in sources if k in sources[s]) for k in values}
    return Settings(**values), origins
