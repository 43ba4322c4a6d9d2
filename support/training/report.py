"""What a run prints: a row for each epoch, and then its scores on the user's labels."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from at_bdry import HIDING, WEIGHTING
from metrics import Counts, count, pool_duplicates, summary
from support import DETECT
from support.datasets.seen import coverage, evidence, in_words, remarks
from support.datasets.splits import Files, Splits, is_published_test
from support.models.tagger import predict
from support.training.resolve import FEW_MENTIONS, GIVE_DEV, recipe_settings
from support.training.settings import Settings, Values

log = logging.getLogger("bdrybot")

# Counts a model's right and wrong mentions in a test set, just as detect.py does.
CountTest = Callable[[Any, Files], Counts]


def departures(settings: Settings, own_adversary: bool = False) -> str:
    """A line that says how a run with --adversarial differs from the AT-Bdry paper."""
    paper = recipe_settings(recipe="paper", adversarial=True, target=settings.target)
    alignment = settings.alignment
    sizes = replace(settings.config, toll=False)
    ours = {
        "the adversary is your own": own_adversary,
        "the discriminator is not shown mentions": alignment in HIDING,
        "source sentences are weighted by their mention count": alignment in WEIGHTING,
        "mentions pay a toll": settings.toll,
        "the model has other sizes or layers": sizes != paper.config or settings.bert,
        "the weights are averaged": settings.average,
        "it starts from a trained model": settings.init,
    }
    if not any(ours.values()):
        return "AT-Bdry as published"
    without = ", without --init" if settings.init else ""
    return (
        f"AT-Bdry, unlike the paper in that {', '.join(filter(ours.get, ours))}; "
        f"--alignment literal --recipe paper gives the published method{without}"
    )


def measurable(score: Values, settings: Settings) -> Values:
    """The whole score or, with --partial, only its recall and the counts behind that.

    Partial labels cannot measure precision, since an unmarked prediction may be right.
    """
    if not settings.partial:
        return score
    return {key: score[key] for key in ("correct", "gold", "recall")}


def evaluate(
    model: Any, source: Splits, target: Splits, settings: Settings, counter: CountTest
) -> Values:
    """Score the model on the dev set, the test sets and the target's test set.

    The result has three entries for the run's record: "scores", "scored_on" (a
    description of each set) and "evidence" (each set's size).
    """
    scores, names, sizes = {}, {}, {}
    if gold := source.dev:
        counts = pool_duplicates(gold, count(gold, predict(model, gold)))
        scores["dev"] = measurable(summary(counts), settings)
        names["dev"] = f"{source.names['dev']}, {len(gold):,} sentences"
        sizes["dev"] = evidence(gold) | {"cannot_tell": not model.trained_on.tells_all}
    for part, tests in {"test": source.tests, "target": target.tests}.items():
        if gold := [sentence for files in tests for sentence in files.sentences]:
            counts = np.concatenate([counter(model, files) for files in tests])
            exempt = []
            for files in tests:
                exempt += [is_published_test(files)] * len(files.sentences)
            covered = coverage(model.trained_on, gold, counts, exempt)
            if covered["unseen"]:
                covered["unseen"] = measurable(covered["unseen"], settings)
            whole = summary(pool_duplicates(gold, counts))
            scores[part] = measurable(whole, settings) | covered
            sets = " and ".join(f"the test set of {files.source}" for files in tests)
            names[part] = f"{sets}, {len(gold):,} sentences"
            sizes[part] = evidence(gold)
    return {"scores": scores, "scored_on": names, "evidence": sizes}


def log_epoch(entry: Values, with_header: bool) -> None:
    """Print an entry of the run's history as a row of a table."""
    cells = {"epoch": str(entry["epoch"]), "loss": f"{entry['loss']:.3f}"}
    for key, name in {"dev": "dev", "target_dev": "target dev"}.items():
        if (score := entry.get(key)) and score["gold"]:
            measure = "F1" if "f1" in score else "recall"
            cells[f"{name} {measure}"] = f"{100 * score[measure.lower()]:.2f}"
    if "discriminator_accuracy" in entry:
        cells["discriminator accuracy"] = f"{entry['discriminator_accuracy']:.1%}"
    cells["seconds"] = f"{entry['seconds']:.1f}"
    widths = [max(len(name), 7) for name in cells]
    if with_header:
        log.info("%s", "  ".join(map(str.rjust, cells, widths)))
    log.info("%s", "  ".join(map(str.rjust, cells.values(), widths)))


def advise(record: Values, settings: Settings) -> None:
    """Log a hint if the finished run went badly, or might gain from more epochs."""
    kept, last = record["best_epoch"], len(record["history"])
    dev = record["scores"].get("dev")
    check = "Check that the training labels follow the same rules as the dev set's"
    if settings.keeps_last and kept != last:
        log.warning(
            f"epoch {last} is significantly worse than the starting model on the dev "
            f"set, so the best epoch is kept instead. {check}"
        )
    elif not kept:
        log.warning(f"no epoch beat the starting model on the dev set. {check}")
    elif not settings.init and dev and not dev["correct"]:
        log.warning(
            "the model finds none of the dev set's mentions. A new model needs "
            "thousands of sentences; with fewer, start from ours: --init bundled"
        )
    elif kept == settings.epochs and not settings.keeps_last:
        log.info("the last epoch was the best: more --epochs may help")


def describe(record: Values) -> str:
    """The final report: which model was kept, and its scores with their uncertainty."""
    epoch = record["best_epoch"]
    model = f"model of epoch {epoch}" if epoch else "the starting model, unchanged"
    lines = [f"{model}, saved in {record['folder']}"]
    for part, after in record["scores"].items():
        line = f"{part:6} {in_words(after)}"
        low, high = after.get("f1_95", (0, 0))
        if low < high:  # an interval of no width, as for a perfect score, would mislead
            line += f"  (95% interval {100 * low:.2f}-{100 * high:.2f})"
        before = record["scores_before"].get(part)
        if before and before["gold"] == after["gold"]:  # both scores are of one set
            name, key = ("F1", "f1") if "f1" in after else ("R", "recall")
            line += f"  (before: {name} {100 * before[key]:.2f})"
        line += f"  on {record['scored_on'][part]}"
        facts = record["evidence"][part] | after
        if (mentions := facts["distinct_mentions"]) < FEW_MENTIONS:
            line += f": too small to tell, with only {mentions} mentions"
        lines.append(line + remarks(facts))
    if not record["scores"]:
        lines.append(
            f"no score, since nothing was held out. Label other text and run {DETECT} "
            f"--score FILE --model {record['folder']}, or {GIVE_DEV}"
        )
    return "\n".join(lines)
