"""Before and after the training loop: a run gets its data, and then its scores."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from at_bdry import HIDING, WEIGHTING
from data import Sentence
from metrics import Score, count, summary
from support.datasets.splits import Splits, load_splits, load_target, reading_options
from support.models.identity import name_of
from support.models.saved import load_model
from support.models.tagger import Make, Tagger, predict
from support.system.machine import choose_device
from support.training.partial import completed, missing_mentions, refuse_if_partial
from support.training.resolve import MAY_CHANGE, Values, refuse_idle_flags, resolve
from support.training.run import Lessons, Run, resumed_record
from support.training.self_training import SelfTraining
from support.training.settings import Settings

log = logging.getLogger("bdrybot")

PAPERS_CORPORA = {"conll03", "wnut16", "wnut17", "ontonotes", "bbn", "wikiner"}
FEW_STEPS = 100  # in an epoch; with fewer, the batches are made smaller, down to 8
GENTLE_RATE = 0.0004  # where no dev set can show that a model is forgetting
FEW_MENTIONS = 200  # fewer cannot tell one model from another


def default_folder(settings: Settings) -> Path:
    parts = [Path(source).name for source in settings.data or ["bundled"]]
    parts.append(settings.recipe)
    if settings.target:
        parts.append("adapt" if settings.adapt else "adversarial")
        parts.append(Path(settings.target).name)
    return Path("runs", re.sub(r"[^\w.-]", "_", "-".join(parts)))


def sized_by(source: Splits, settings: Settings, flags: Values) -> Values:
    """Enough steps to learn from a few sentences, and no more than is safe."""
    batch = min(max(len(source.train) // FEW_STEPS, 8), settings.batch_size)
    if not settings.init:
        return {} if PAPERS_CORPORA.issuperset(settings.data) else {"batch_size": batch}
    if settings.target:
        return {}
    values: Values = {"batch_size": batch, "fall_back": not flags.get("keep_last")}
    few = sum(len(sentence.spans) for sentence in source.dev) < FEW_MENTIONS
    if few and "patience" not in flags:
        values["keep_last"] = True
        values["epochs"] = 20 if len(source.train) < 500 else 10
        values["learning_rate"] = GENTLE_RATE
    return values


def departures(settings: Settings) -> str:
    """How a run of --adversarial differs from the paper's."""
    paper = Settings.of(recipe="paper", adversarial=True, target=settings.target)
    alignment = settings.alignment
    sizes = replace(settings.config, toll=False)
    ours = {
        "the discriminator is not shown mentions": alignment in HIDING,
        "source sentences are weighted by their mentions": alignment in WEIGHTING,
        f"the recipe is {settings.recipe}": settings.recipe != "paper",
        "mentions pay a toll": settings.toll,
        "the model has other sizes or layers": sizes != paper.config or settings.bert,
    }
    if not any(ours.values()):
        return "AT-Bdry as published"
    without = ", without --init" if settings.init else ""
    return (
        f"AT-Bdry, unlike the paper in that {', '.join(filter(ours.get, ours))}; "
        f"--alignment literal --recipe paper gives the published method{without}"
    )


def open_run(
    out: str | Path | None,
    lessons: Lessons | None,
    resume: bool = False,
    device: str | None = None,
    **flags: Any,
) -> Run:
    """Check the flags and the folder, read the data, and resolve the settings."""
    folder = Path(out).expanduser() if out else default_folder(Settings.of(**flags))
    record = resumed_record(folder, resume)
    if resume and not record:
        if out and flags.keys() <= MAY_CHANGE:
            raise ValueError(f"{folder}: no run here to resume; check --out")
        log.warning("%s holds no run to resume, so a new one begins", folder)
    settings, _ = resolve(flags, folder, record, {})
    refuse_idle_flags(flags, settings, folder, record)
    where = choose_device(device)

    options = reading_options(settings) | {"screen": settings.screen_data}
    source = load_splits(settings.data, **options) if settings.data else Splits()
    target = load_target(settings.target, **options) if settings.target else Splits()
    sized = sized_by(source, settings, flags)
    if settings.adapt:
        lessons = adapting = SelfTraining(source.train, target.train)
        sized["rate_scale"] = adapting.rate_scale
        if source.train:
            adapting.announce()
    ours = settings.adversarial and settings.alignment != "literal"
    if ours and SelfTraining(source.train, target.train).as_tidy_as_source():
        sized["domain_weight"] = 0.0

    settings, origins = resolve(flags, folder, record, sized)
    if origins["domain_weight"] == "data":
        log.warning(
            "lambda is 0, so the adversary only watches: the target is edited text "
            "like the source, where it does harm. Label fifty of its sentences and "
            "tune on them with --init instead, or pass --domain-weight 1 to insist"
        )
    elif settings.adversarial:
        log.info("%s", departures(settings))
    return Run(folder, record, settings, origins, where, source, target, lessons)


def source_run(run: Run) -> Run:
    """The first stage of --adapt, which trains on the source alone."""
    folder = run.folder / "source"
    record = resumed_record(folder, resume=True)
    alone = replace(run.settings, adapt=False, target=None, rate_scale=1.0)
    settings, origins = resolve(vars(alone), folder, record, {})
    return Run(folder, record, settings, origins, run.device, run.source)


def labelled_sets(run: Run) -> dict[str, Sequence[Sentence]]:
    parts = {"dev": run.source.dev, "test": run.source.test, "target": run.target.test}
    return {name: gold for name, gold in parts.items() if gold}


def scores(run: Run, model: Tagger) -> dict[str, Any]:
    return {
        name: summary(count(gold, predict(model, gold)))
        for name, gold in labelled_sets(run).items()
    }


def prepare(run: Run, model: Tagger) -> None:
    """Record what is needed of the model that the run starts from, which will change:
    the mentions that --partial adds, and its scores.
    """
    settings = run.settings
    source = run.source
    new = not run.checkpoint.exists()
    run.record["class"] = name_of(type(model))
    if new and settings.init and settings.partial is None and not run.lessons:
        refuse_if_partial(model, source.train)
    if settings.partial:
        if new:
            run.write(added=missing_mentions(model, source.train + source.dev))
        source.train = completed(source.train, run.record.get("added", {}))
        source.dev = completed(source.dev, run.record.get("added", {}))
    if new and (settings.init or settings.adapt):
        run.write(scores_before=scores(run, model))


def finish(run: Run, make: Make) -> None:
    """Score the kept model."""
    model = load_model(run.folder, make).to(run.device)
    names = run.source.names | {"target": run.target.names["test"]}
    run.record.setdefault("scores_before", {})
    run.record["scored_on"] = {
        part: f"{names[part]}, {len(gold):,} sentences"
        for part, gold in labelled_sets(run).items()
    }
    run.finish(model, scores(run, model))
    settings = run.settings
    if run.kept_epoch != run.best_epoch:
        kept = f"epoch {run.kept_epoch}" if run.kept_epoch else "the starting model"
        log.warning(
            f"epoch {run.best_epoch} is significantly worse than the starting model on "
            f"the dev set, so the best one is kept: {kept}. Check that the training "
            "labels follow the same rules as the dev set's"
        )
    elif not settings.init and not run.record["scores"]["dev"]["correct"]:
        log.warning(
            "the model finds none of the dev set's mentions. A new model needs "
            "thousands of sentences; with fewer, start from ours: --init bundled"
        )
    elif run.best_epoch == settings.epochs and not settings.keeps_last:
        log.info("the last epoch was the best: more --epochs may help")


def describe(record: dict[str, Any]) -> str:
    """The kept model, and its scores with their uncertainty."""
    epoch = record["best_epoch"]
    model = f"model of epoch {epoch}" if epoch else "the starting model, unchanged"
    lines = [f"{model}, saved in {record['folder']}"]
    for part, after in record["scores"].items():
        line = f"{part:6} {Score(after['correct'], after['found'], after['gold'])}"
        low, high = after["f1_95"]
        if low < high:  # resampling sentences that are all right shows nothing
            line += f"  (95% interval {100 * low:.2f}-{100 * high:.2f})"
        if before := record["scores_before"].get(part):
            line += f"  (before: F1 {100 * before['f1']:.2f})"
        line += f"  on {record['scored_on'][part]}"
        if after["gold"] < FEW_MENTIONS:
            line += f": too small to tell, with only {after['gold']} mentions"
        lines.append(line)
    return "\n".join(lines)
