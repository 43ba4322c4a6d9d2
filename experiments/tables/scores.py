"""The tables of scores. The only figures typed here are the papers'."""

from functools import cache
from statistics import mean, stdev
from typing import Any

from experiments.records import counts_of, read_result
from experiments.reproduce.joined import JOINED
from experiments.reproduce.plan import CROSSNER, TWEETS, plan
from metrics import paired_test

Table = list[list[str]]
NOT_RUN = "not run"
TITLES = {
    "conll03": "CoNLL03",
    "conllpp": "CoNLL++",
    "ontonotes": "OntoNotes",
    "wikigold": "WikiGold",
    "wnut16": "WNUT16",
    "wnut17": "WNUT17",
    "bbn": "BBN",
} | {name: name.replace("crossner/", "CrossNER ") for name in CROSSNER}
# A system's title, and BdryBot's table 2 for CoNLL03, WNUT17, OntoNotes and WikiGold.
SYSTEMS: dict[str, tuple[Any, ...]] = {
    "regex": ("RegEx", 75.6, 36.6, 57.6, 64.0),
    "shallow-crf": ("Shallow-CRF", 91.9, 20.6, 88.2, 83.3),
    "softmax": ("BiLSTM-Softmax", 94.9, 57.3, 91.9, 86.2),
    "crf": ("BiLSTM-CRF", 95.1, 58.5, 92.2, 86.9),
    "paper": ("BdryBot", 95.9, 59.6, 93.8, 88.2),
    "paper-toll": ("BdryBot `--toll`",),
    "compact-softmax": ("BiLSTM-Softmax, `compact`",),
    "compact": ("BdryBot, `compact`",),
    "bert-finetune": ("BERT-FineTune", 96.9, 63.1, 95.2, 91.8),
    "bert": ("BdryBot+BERT", 97.4, 65.6, 95.8, 92.3),
    "roberta": ("BdryBot+RoBERTa",),
    "roberta-toll": ("BdryBot+RoBERTa `--toll`",),
}
RIVALS = {"paper": ("softmax", "crf"), "compact": ("compact-softmax",)}  # three seeds
# A row's title and run, and the figures of AT-Bdry's tables 3 and 4. In a run's name,
# {text} is what was adapted on.
TRANSFER: list[tuple[Any, ...]] = [
    ("SourceOnly, `paper`", "source-paper", 40.56, 45.18, 82.95),
    ("AT-Bdry as published", "literal-paper-{text}", 45.15, 47.44, 85.65),
    ("`--adversarial`, `paper`", "adversarial-paper-{text}"),
    ("SourceOnly, `paper --toll`", "source-paper-toll"),
    ("`--adversarial`, `paper --toll`", "adversarial-paper-toll-{text}"),
    ("SourceOnly, `compact`", "source-compact"),
    ("`--adversarial`, `compact`", "adversarial-compact-{text}"),
    ("`--adapt`, `compact`", "adapt-compact-{text}"),
    ("TJE-style", "tje-{test}", 42.15, 46.04, 84.01),
    ("INIT", "init-{test}", 38.93, 44.76, 81.38),
    ("TranT-B", "trant-{test}", 43.65, 45.34, 83.75),
    ("CDMA-NER", "cdma-{test}", 42.81, 46.14, 83.11),
    ("In-Domain, `paper`", "{test}-paper", 57.03, 56.09, 88.15),
    ("In-Domain, `compact`", "{test}-compact"),
]
planned = cache(plan)


def results(name: str) -> list[dict[str, Any]]:
    seeds = planned()[name].seeds if name in planned() else ()
    return list(filter(None, (read_result(f"{name}-{seed}") for seed in seeds)))


def entries(name: str, test: str) -> list[dict[str, Any]]:
    return [run["tests"][test] for run in results(name) if test in run["tests"]]


def cell(name: str, test: str, spread: bool = True) -> str:
    """Our F1, with the deviation over three seeds or one seed's interval."""
    found = entries(name, test)
    f1s = [100 * entry["f1"] for entry in found]
    if not found:
        return NOT_RUN if name in planned() and test in planned()[name].tests else ""
    if not spread:
        return f"{mean(f1s):.1f} (n={len(f1s)})"
    if len(found) > 1:
        seeds = "" if len(found) == 3 else f" (n={len(found)})"
        return f"{mean(f1s):.1f} ± {stdev(f1s):.1f}{seeds}"
    low, high = found[0]["f1_95"]
    return f"{f1s[0]:.1f} ({100 * low:.1f}–{100 * high:.1f})"


def verdict(name: str, rival: str, test: str) -> str:
    """Who is ahead, over the seeds that both have, and in how many significantly."""
    pairs = list(zip(entries(name, test), entries(rival, test), strict=False))
    if not pairs:
        return ""
    gap = 100 * mean(a["f1"] - b["f1"] for a, b in pairs)
    alike = [(a, b) for a, b in pairs if (a["f1"] - b["f1"]) * gap > 0]
    sure = sum(paired_test(counts_of(a), counts_of(b)) < 0.05 for a, b in alike)
    text = f"{gap:+.1f}"
    if len(pairs) < 3:  # the test resamples sentences, and knows nothing of seeds
        return f"{text}, {'one seed' if len(pairs) == 1 else 'two seeds'}"
    if len(alike) < len(pairs) or 2 * sure <= len(pairs):
        return text
    return f"**{text}** ({sure}/{len(pairs)})"


def percent(scores: list[dict[str, Any]], key: str) -> str:
    return f"{100 * mean(score[key] for score in scores):.1f}" if scores else ""


def figure(values: Any, i: int) -> str:
    return str(values[i]) if i < len(values) else ""


def filled(table: Table, labels: int = 1) -> Table:
    """Without the rows in which nothing has been measured."""
    return [row for row in table if set(row[labels:]) - {"", NOT_RUN}]


def in_domain() -> Table:
    """The licensed corpora get their columns once someone has run them.

    The paper's CoNLL03 figures are for other labels, so they stand only in `joined`.
    """
    columns = {"conll03": "conll03", "wnut17": "wnut17"}
    columns |= {"ontonotes": "ontonotes", "wikiner": "wikigold"}
    by_column = [["System", *(title for title, *_ in SYSTEMS.values())]]
    for i, (data, test) in enumerate(columns.items()):
        if not any(entries(f"{data}-{system}", test) for system in SYSTEMS):
            continue
        ours = [cell(f"{data}-{system}", test) for system in SYSTEMS]
        by_column.append([TITLES[test], *ours])
        if data != "conll03":
            theirs = [figure(papers, i) for _, *papers in SYSTEMS.values()]
            by_column.append(["The paper's", *theirs])
    return [list(row) for row in zip(*by_column, strict=True)]


def joined() -> Table:
    table = [["On the papers' labels", "P", "R", "F1", "The paper's F1"]]
    for system in ("regex", "crf", "paper"):
        title, published, *_ = SYSTEMS[system]
        name = f"{JOINED}-{system}"
        found = entries(name, JOINED)
        rates = [percent(found, "precision"), percent(found, "recall")]
        table.append([title, *rates, cell(name, JOINED), str(published)])
    return table


def cross_domain() -> Table:
    rows = {title: f"conll03-{system}" for system, (title, *_) in SYSTEMS.items()}
    tests = ["conllpp", "wikigold", *CROSSNER, "bbn"]
    tests = [test for test in tests if any(entries(run, test) for run in rows.values())]
    return by_test("From CoNLL03", rows, tests)


def by_test(corner: str, rows: dict[str, str], tests: list[str]) -> Table:
    body = [
        [title, *(cell(name, test) for test in tests)] for title, name in rows.items()
    ]
    return filled([[corner, *map(TITLES.__getitem__, tests)], *body])


def rivals() -> Table:
    columns = [("conll03", "conll03"), ("wnut17", "wnut17")]
    columns += [("conll03", test) for test in ("wikigold", *CROSSNER)]
    table = [["System", "Rival", *(TITLES[test] for _, test in columns)]]
    for system, others in RIVALS.items():
        for rival in others:
            cells = [verdict(f"{d}-{system}", f"{d}-{rival}", t) for d, t in columns]
            table.append([SYSTEMS[system][0], SYSTEMS[rival][0], *cells])
    return filled(table, 2)


def ablations() -> Table:
    rows = {"`compact`": "source-compact", "`--no-toll`": "source-no-toll"}
    rows["`--decoder-layers 0`"] = "source-no-decoder"
    return by_test(
        "CoNLL03, 4 epochs", rows, ["conll03", "wikigold", "crossner/music", "wnut17"]
    )


def toll() -> Table:
    table = [["WNUT17", "F1", "Mentions of nine words or more, by seed"]]
    for system in ("paper", "paper-toll", "softmax"):
        found = entries(name := f"wnut17-{system}", "wnut17")
        long = ", ".join(str(entry["long_mentions"]) for entry in found)
        table.append([SYSTEMS[system][0], cell(name, "wnut17"), long])
    return table


def teacher_starts() -> Table:
    runs = results("wnut17-teacher-starts")
    rows = {
        "The model's own answers": [run["own_starts"] for run in runs],
        "The true labels": [run["tests"]["wnut17"] for run in runs],
    }
    table = [["The starts come from", "P", "R", "F1"]]
    for title, scores in rows.items():
        means = [percent(scores, key) for key in ("precision", "recall", "f1")]
        table.append([title, *means])
    return table


def run_of(pattern: str, test: str) -> str:
    return pattern.format(text="wnut16" if test in TWEETS else test, test=test)


def transfer() -> Table:
    tests = (*TWEETS, "wikigold")
    table = [["From CoNLL03", *(x for t in tests for x in (TITLES[t], "The paper's"))]]
    for title, name, *papers in TRANSFER:
        pairs = [
            (cell(run_of(name, t), t), figure(papers, i)) for i, t in enumerate(tests)
        ]
        table.append([title, *(x for pair in pairs for x in pair)])
    return table


def harm() -> Table:
    """Before and after --adapt, seed 1."""
    table = [["Target", "From CoNLL03, `compact`", "From the bundled model"]]
    starts = {"compact": "source-compact-1", "bundled": "bundled"}
    for test in ("wnut16", "wikigold", *CROSSNER):
        table.append([TITLES[test]])
        for kind, start in starts.items():
            pair = start, f"adapt-{kind}-{test.replace('/', '-')}-1"
            f1s = [
                f"{100 * r['tests'][test]['f1']:.1f}"
                for r in map(read_result, pair)
                if r
            ]
            table[-1].append(" → ".join(f1s) if f1s[1:] else NOT_RUN)
    return table


def alignments() -> Table:
    rows = {
        "source only": "source-compact",
        "`literal`, λ 1": "literal-compact-wnut16",
        "`literal`, λ 0.1": "literal-weak-compact-wnut16",
        "`balanced`, λ 1": "balanced-compact-wnut16",
        "`outside`, λ 1": "outside-compact-wnut16",
        "`both`, λ 1 (default)": "adversarial-compact-wnut16",
    }
    table = [["`--alignment`", "WNUT16 dev F1", "Test P", "Test R", "Test F1"]]
    table[0] += ["Mentions predicted / true", "Discriminator's accuracy"]
    for title, name in rows.items():
        if result := read_result(f"{name}-1"):
            dev, test = result["tests"]["wnut16:dev"], result["tests"]["wnut16"]
            scores = [dev["f1"], test["precision"], test["recall"], test["f1"]]
            judged = result["history"][result["best_epoch"] - 1].get(
                "discriminator_accuracy"
            )
            table.append([title, *(f"{100 * score:.1f}" for score in scores)])
            table[-1] += [
                f"{test['found']:,} / {test['gold']:,}",
                f"{judged:.0%}" if judged else "",
            ]
    return table


def precisions() -> Table:
    rows = [
        ("`paper` on CoNLL03", "conll03-paper", "conll03"),
        ("`paper` on WNUT17", "wnut17-paper", "wnut17"),
        ("`--adversarial` to WNUT16", "adversarial-compact-wnut16", "wnut16"),
    ]
    return [["F1", "float32", "bfloat16"]] + [
        [title, cell(name, test), cell(f"bfloat16-{name}", test)]
        for title, name, test in rows
    ]


def headline() -> Table:
    joined = f"{JOINED}-paper"
    published, ours = "literal-paper-wnut16", "adversarial-compact-wnut16"
    rows = [
        ("BdryBot", "News (CoNLL-2003)", "conll03-paper", "conll03", ""),
        ("BdryBot", "News, with the papers' labels", joined, JOINED, "95.9"),
        ("BdryBot", "Social media (WNUT17)", "wnut17-paper", "wnut17", "59.6"),
        ("BdryBot, trained on news", "Tweets", "source-paper", "wnut16", "40.6"),
        ("AT-Bdry as published", "Tweets", published, "wnut16", "45.2"),
        (
            "Our smaller model, trained on news",
            "Tweets",
            "source-compact",
            "wnut16",
            "",
        ),
        ("Our smaller model, with `--adversarial`", "Tweets", ours, "wnut16", ""),
    ]
    return [["Model", "Test set", "Our F1", "The paper's F1"]] + [
        [model, text, cell(name, test, False), paper]
        for model, text, name, test, paper in rows
    ]
