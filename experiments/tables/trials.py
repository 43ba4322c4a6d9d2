"""The table of AT-Bdry on lower case."""

from statistics import mean

from experiments.tables.scores import Table, entries, percent, results

TARGETS = {"many": "As many names", "few": "As few as tweets"}
ARMS = {"control": "λ 0", "literal": "λ 1, `literal`", "both": "λ 1, `both`"}


def lower_case() -> Table:
    table = [["Target", "Adversary", "P", "R", "F1", "F1 by seed"]]
    table[0] += ["Discriminator's accuracy", "Source F1"]
    for names, target in TARGETS.items():
        for arm, title in ARMS.items():
            name = f"lower-{names}-{arm}"
            last = [result["history"][-1] for result in results(name)]
            if not last:
                continue
            scores = [epoch["dev"] for epoch in last]
            f1s = [100 * score["f1"] for score in scores]
            table.append(
                [
                    target,
                    title,
                    percent(scores, "precision"),
                    percent(scores, "recall"),
                    percent(scores, "f1"),
                    ", ".join(f"{f1:.1f}" for f1 in f1s),
                    f"{mean(epoch['discriminator_accuracy'] for epoch in last):.0%}",
                    percent(entries(name, "conll03"), "f1"),
                ]
            )
    return table
