"""What a run reports: only scores on the user's labels that it never trained on."""

import logging
from dataclasses import replace

from at_bdry import HIDING, WEIGHTING
from data import Sentence
from metrics import Score, count, summary
from support.datasets.splits import Splits
from support.models.tagger import Tagger, predict
from support.training.resolve import FEW_MENTIONS, GIVE_DEV, recipe_settings
from support.training.settings import Settings, Values

log = logging.getLogger("bdrybot")


def departures(settings: Settings, own_adversary: bool = False) -> str:
    """How a run of --adversarial differs from the paper's."""
    paper = recipe_settings(recipe="paper", adversarial=True, target=settings.target)
    alignment = settings.alignment
    sizes = replace(settings.config, toll=False)
    ours = {
        "the adversary is your own": own_adversary,
        "the discriminator is not shown mentions": alignment in HIDING,
        "source sentences are weighted by their mentions": alignment in WEIGHTING,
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


def true_part(score: Values, settings: Settings) -> Values:
    """Labels that mark only some names can show a miss, but not a false alarm."""
    keys = ("correct", "gold", "recall") if settings.partial else score
    return {key: score[key] for key in keys}


def labelled_sets(source: Splits, target: Splits) -> dict[str, list[Sentence]]:
    parts = {"dev": source.dev, "test": source.test, "target": target.test}
    return {name: gold for name, gold in parts.items() if gold}


def scores(model: Tagger, source: Splits, target: Splits, settings: Settings) -> Values:
    return {
        part: true_part(summary(count(gold, predict(model, gold))), settings)
        for part, gold in labelled_sets(source, target).items()
    }


def scored_on(source: Splits, target: Splits) -> dict[str, str]:
    names = source.names | {"target": target.names.get("test")}
    return {
        part: f"{names[part]}, {len(gold):,} sentences"
        for part, gold in labelled_sets(source, target).items()
    }


def in_words(score: Values) -> str:
    if "f1" not in score:
        return f"R {100 * score['recall']:.2f}"
    return str(Score(score["correct"], score["found"], score["gold"]))


def log_epoch(epoch: int, report: Values, devs: Values, settings: Settings) -> None:
    shown = (f"{k.replace('_', ' ')} {round(v, 3):g}" for k, v in report.items())
    names = {"dev": " + ".join(settings.data), "target_dev": settings.target}
    on_dev = [f" {names[k]} dev {in_words(s)}" for k, s in devs.items() if s["gold"]]
    log.info("epoch %d:%s (%s)", epoch, ",".join(on_dev), ", ".join(shown))


def advise(record: Values, settings: Settings) -> None:
    kept, last = record["best_epoch"], len(record["history"])
    dev = record["scores"].get("dev")
    check = "Check that the training labels follow the same rules as the dev set's"
    if settings.keeps_last and kept != last:
        log.warning(
            f"epoch {last} is significantly worse than the starting model on the dev "
            f"set, so the best one is kept. {check}"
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
    """The kept model, and its scores with their uncertainty."""
    epoch = record["best_epoch"]
    model = f"model of epoch {epoch}" if epoch else "the starting model, unchanged"
    lines = [f"{model}, saved in {record['folder']}"]
    for part, after in record["scores"].items():
        line = f"{part:6} {in_words(after)}"
        low, high = after.get("f1_95", (0, 0))
        if low < high:  # resampling sentences that are all right shows nothing
            line += f"  (95% interval {100 * low:.2f}-{100 * high:.2f})"
        if before := record["scores_before"].get(part):
            name, key = ("F1", "f1") if "f1" in after else ("R", "recall")
            line += f"  (before: {name} {100 * before[key]:.2f})"
        line += f"  on {record['scored_on'][part]}"
        if after["gold"] < FEW_MENTIONS:
            line += f": too small to tell, with only {after['gold']} mentions"
        lines.append(line)
    if not record["scores"]:
        lines.append(
            "no score, since nothing was held out. Label other text and run detect.py "
            f"--score FILE --model {record['folder']}, or {GIVE_DEV}"
        )
    return "\n".join(lines)
