"""Where each setting's value comes from. After `resolve`, nothing changes one."""

import json
import re
from collections import ChainMap
from contextlib import suppress
from pathlib import Path
from typing import Any

from support.datasets.corpora import is_named
from support.models.folder import opened
from support.training.settings import Settings, flag

Values = dict[str, Any]
MAY_CHANGE = {"epochs", "patience"}  # on resuming
# These may have moved, so only their last part is compared, and the data's content.
PATHS = ("data", "target", "vectors", "init", "bert")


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
    lacked = {"toll": False, "screen_data": False}
    values = dict(vars(Settings.of(**lacked | record["settings"])))
    if "rate_scale" not in record["settings"]:  # it was taken from the data each time
        del values["rate_scale"]
    directory = Path(record.get("directory") or Path.cwd())
    return values | {key: found_again(values[key], directory) for key in PATHS}


def vectors_of(folder: Path) -> str | None:
    """Those that a model was first trained with, if its run's record is at hand."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        settings = json.loads((folder / "metrics.json").read_bytes())["settings"]
        return str(settings["vectors"])
    return None


def of_model(folder: str | Path, init: str) -> Values:
    """What --init fixes: the sizes and the vectors."""
    with opened(folder) as (path, description):
        sizes = {"toll": False} | description["config"]
        vocabulary = description["vocabulary"]
        vectors = "bundled" if vocabulary["pieces"] else vectors_of(path)
        return {k: v for k, v in sizes.items() if hasattr(Settings, k)} | {
            "vectors": vectors or init,
            "bert": init if description["bert"] else None,
            "freeze_vectors": not vocabulary["tuned"],
            "pretrained_words": len(vocabulary["words"]),
        }


def same(name: str, a: Any, b: Any) -> bool:
    """Whether two values of a setting mean the same."""

    def essence(value: Any) -> Any:
        if name not in PATHS or not value:
            return value or False
        return [Path(v).name for v in ([value] if isinstance(value, str) else value)]

    return bool(essence(a) == essence(b))


def still_valid(folder: Path, given: Values, resumed: Values, record: Values) -> Values:
    """The resumed run's settings, which those given now must agree with."""
    for name in sorted(given.keys() & resumed.keys() - MAY_CHANGE):
        if same(name, given[name], resumed[name]):
            continue
        if record["history"] or (folder / "model.pt").exists():
            raise ValueError(
                f"{folder} was trained with {flag(name)} {resumed[name]}; "
                "resume with the same settings, or choose another --out"
            )
        # Nothing is learned yet. What followed from the old value must follow anew.
        origin = record.get("origins", {}).get
        kept = {k: v for k, v in resumed.items() if origin(k) in ("given", "resumed")}
        return {k: v for k, v in kept.items() if k != "screen_data"}
    return resumed


def resolve(
    flags: Values, folder: Path, record: Values, sized: Values
) -> tuple[Settings, dict[str, str]]:
    """The run's settings, and for each the first of these sources that has a value.

    `record` is the resumed run's, and `sized` has the values that follow from the data.
    """
    resumed = of_record(record) if record else {}
    asked = vars(Settings.of(**resumed | flags))
    given = {name: asked[name] for name in flags}
    fixed: Values = {}
    if init := asked["init"]:
        # Once begun, a run has its own copy. The weights cannot take other sizes.
        fixed = of_model(folder if (folder / "checkpoint.pt").exists() else init, init)
        for name, value in sorted(fixed.items()):
            resumed.pop(name, None)
            if not same(name, given.pop(name, value), value):
                raise ValueError(
                    f"{flag(name)} is fixed by the model given to --init, "
                    f"which has {value}; leave the flag out"
                )
    resumed = still_valid(folder, given, resumed, record)
    sources: dict[str, Values] = {
        "given": given,
        "resumed": resumed,
        "starting model": fixed,
        "data": sized,
        "recipe": vars(Settings.of(**resumed | given)),
    }
    values = ChainMap(*sources.values())
    origins = {k: next(s for s in sources if k in sources[s]) for k in values}
    return Settings(**values), origins


def idle_flags(settings: Settings, begun: bool) -> dict[str, str]:
    """The settings that have no effect on this run, each with the reason."""
    idle = {}
    if not settings.adapt:
        idle["rounds"] = "without --adapt"
    elif settings.init or begun:
        reason = "once --adapt has its starting model; --rounds counts its passes"
        idle["epochs"] = idle["patience"] = reason
    if settings.keep_last:
        idle["patience"] = "on a run that keeps its last epoch"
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


def refuse_idle_flags(
    flags: Values, settings: Settings, folder: Path, record: Values
) -> None:
    """A flag without effect is a mistake, unless it repeats the value in force."""
    for name, reason in idle_flags(settings, bool(record.get("history"))).items():
        if name not in flags:
            continue
        others = {key: value for key, value in flags.items() if key != name}
        in_force = getattr(resolve(others, folder, record, {})[0], name)
        if name == "freeze_vectors" and not record.get("history"):
            in_force = settings.vectors == "bundled"
        if flags[name] != in_force:
            raise ValueError(f"{flag(name)} has no effect {reason}")
