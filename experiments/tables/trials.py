"""The tables of BdryBot's second chances on WNUT17, and of AT-Bdry on lower case."""

from statistics import mean, stdev
from typing import Any

from experiments.reproduce.plan import CHANGES, WINNERS
from experiments.tables.scores import NOT_RUN, Table, cell, entries, results, verdict

TARGETS = {"many": "As many names", "few": "As few as tweets"}
ARMS = {"control": "λ 0", "literal": "λ 1, `literal`", "both": "λ 1, `both`"}


def percent(scores: list[dict[str, Any]], key: str) -> str:
    return f"{100 * mean(score[key] for score in scores):.1f}" if scores else NOT_RUN


def grid() -> Table:
    table = [["Changed from the base", "BdryBot", "BiLSTM-Softmax"]]
    for name, change in CHANGES.items():
        flags = [
            f"`--{key.replace('_', '-')} {value}`" for key, value in change.items()
        ]
        table.append(flags or ["nothing"])
        for system, winner in WINNERS.items():
            f1 = percent(entries(f"wnut17-grid-{system}-{name}", "wnut17:dev"), "f1")
            table[-1].append(f1 + " (chosen)" * (name == winner))
    return table


def readings() -> Table:
    rows = {
        "BdryBot, tuned": ("tuned-paper", "tuned-softmax"),
        "… with our sentinel penalty": ("tuned-sentinel", "tuned-softmax"),
        "BdryBot, from CoNLL03's weights": ("from-conll03", ""),
        "BdryBot, tuned, with most of dev (not the paper's protocol)": (
            "tuned-more-dev",
            "",
        ),
        "BiLSTM-Softmax, tuned": ("tuned-softmax", ""),
    }
    table = [["WNUT17", "Dev F1", "P", "R", "F1", "Against its tagger"]]
    for title, (system, rival) in rows.items():
        name = f"wnut17-{system}"
        dev = entries(name, "wnut17:dev") or [r["scores"]["dev"] for r in results(name)]
        test = [
            percent(entries(name, "wnut17"), key) for key in ("precision", "recall")
        ]
        against = verdict(name, f"wnut17-{rival}", "wnut17")
        table.append(
            [
                title,
                percent(dev, "f1") * ("more-dev" not in name),
                *test,
                cell(name, "wnut17"),
                against,
            ]
        )
    table.append(["BdryBot in its paper", "", "55.3", "64.7", "59.6", ""])
    return [*table, ["In-Domain in AT-Bdry's paper", "", "63.4", "50.3", "56.1", ""]]


def checkpoints() -> Table:
    """WNUT16's test F1 at the epoch that each dev set would choose, seed by seed."""
    rows = {
        "SourceOnly": "source-paper",
        "AT-Bdry as published": "literal-paper-wnut16",
    }
    table = [["WNUT16 test F1", "By the source's dev set", "By the target's"]]
    table[0].append("Best epoch minus worst")
    for title, name in rows.items():
        columns: list[list[float]] = [[], [], []]
        for result in results(f"watched-{name}"):
            epochs = result["history"]
            test = [100 * epoch["target_test"] for epoch in epochs]
            by_target = [epoch["target_dev"] for epoch in epochs]
            columns[0].append(test[result["best_epoch"] - 1])
            columns[1].append(test[by_target.index(max(by_target))])
            columns[2].append(max(test) - min(test))
        table.append([title])
        for f1s in columns:
            each = ", ".join(f"{f1:.1f}" for f1 in f1s)
            table[-1].append(f"{mean(f1s):.1f} ({each})" if f1s else NOT_RUN)
    return table


def lower_case() -> Table:
    table = [
        ["Target", "Adversary", "P", "R", "F1", "F1 by seed", "Found for 100 true"]
    ]
    table[0] += ["Discriminator's accuracy", "Source F1"]
    for names, target in TARGETS.items():
        for arm, title in ARMS.items():
            name = f"lower-{names}-{arm}"
            last = [result["history"][-1] for result in results(name)]
            scores = [epoch["dev"] for epoch in last]
            f1s = [100 * score["f1"] for score in scores]
            spread = f" ± {stdev(f1s):.1f}" if f1s[1:] else ""
            table.append(
                [
                    target,
                    title,
                    percent(scores, "precision"),
                    percent(scores, "recall"),
                    percent(scores, "f1") + spread,
                    ", ".join(f"{f1:.1f}" for f1 in f1s),
                    f"{100 * mean(s['found'] / s['gold'] for s in scores):.0f}",
                    f"{mean(epoch['discriminator_accuracy'] for epoch in last):.0%}",
                    percent(entries(name, "conll03"), "f1"),
                ]
            )
    return table
