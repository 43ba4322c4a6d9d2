"""The bundled model's tables, from the files of make bundle, linking and bench."""

from statistics import mean, stdev
from typing import Any

from experiments.records import read_result
from experiments.tables.scores import TITLES, Table


def result(name: str) -> dict[str, Any]:
    return read_result(name) or {}


def percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}"


def bundled() -> Table:
    record = result("bundled")
    spacy = result("bench")["peers"]["f1"].get("spacy", {})
    before = result("bundled-before")
    table = [["Test set", "P", "R", "F1", "Its teacher", "Before the teacher's labels"]]
    table[0].append("spaCy `en_core_web_sm`")
    for test, entry in record["tests"].items():
        scores = [entry[key] for key in ("precision", "recall", "f1")]
        scores += [
            before[other].get(test, {}).get("f1") for other in ("teacher", "first")
        ]
        table.append([TITLES[test], *map(percent, [*scores, spacy.get(test)])])
    return table


def bundled_headline() -> Table:
    tests = result("bundled")["tests"]
    f1s = [percent(tests[name]["f1"]) for name in ("conll03", "wikigold", "wnut17")]
    return [["", "News", "Wikipedia", "Social media"], ["The bundled model's F1", *f1s]]


def calibration() -> Table:
    bands = result("linking")["calibration"]
    table = [["Score", *(TITLES[test] for test in bands)]]
    for band in bands["conll03"]:
        pairs = (bands[test][band] for test in bands)
        table.append(
            [band, *(f"{right / max(n, 1):.0%} of {n:,}" for right, n in pairs)]
        )
    return table


def candidates() -> Table:
    floors = result("linking")["candidates"]
    table = [["Floor", *(TITLES[test] for test in floors["1"]), "Mean"]]
    for floor, tests in floors.items():
        pairs = list(tests.values())
        pairs.append([sum(values) / len(tests) for values in zip(*pairs, strict=True)])
        title = (
            "1 (as `detect`)"
            if floor == "1"
            else floor.replace("0.01", "0.01 (default)")
        )
        table.append([title, *(f"{percent(recall)}, {n:.2f}" for recall, n in pairs)])
    return table


def tuning() -> Table:
    table = [["Fifty sentences of", "F1 before", "After, random"]]
    table[0] += ["After, least confident", "Words to label: random / least confident"]
    for name, runs in result("linking")["tuning"].items():
        ways = runs["random"], runs["doubted"]
        f1s = [[100 * f1 for f1 in way["f1"]] for way in ways]
        after = [f"{mean(row):.1f} ± {stdev(row):.1f}" for row in f1s]
        words = " / ".join(f"{mean(way['words']):,.0f}" for way in ways)
        table.append([TITLES[name], percent(runs["before"]), *after, words])
    return table


def running_text() -> Table:
    return [["Test set", "F1 on its own tokens", "F1 as running text"]] + [
        [TITLES[test], percent(f1s["tokens"]), percent(f1s["text"])]
        for test, f1s in result("bench")["running_text"]["f1"].items()
    ]


def known_names() -> Table:
    table = [["Test set", "Names listed", "F1", "Candidates' recall"]]
    for test, row in result("linking")["known"].items():
        pairs = zip(row["without"], row["with"], strict=True)
        changes = [f"{percent(before)} → {percent(after)}" for before, after in pairs]
        table.append([TITLES[test], f"{row['names'][0]:,}", *changes])
    return table


def partly_labelled() -> Table:
    titles = {
        "before": "Not fine-tuned",
        "plain": "Fine-tuned with `--no-partial`",
        "partial": "Fine-tuned with `--partial`",
    }
    return [["The bundled model", "F1 on CoNLL03", "Recall of the new name"]] + [
        [titles[key], *map(percent, row)]
        for key, row in result("linking")["partial"].items()
    ]


def own_domain() -> Table:
    f1s = result("own-domain")["f1"]
    titles = ["The bundled model", "Fine-tuned", "The teacher", "The student"]
    return [["CrossNER ai", *titles], ["Test F1", *map(percent, f1s.values())]]
