"""The tables of scores. The only figures typed here are the papers' and our goals."""

from statistics import mean, stdev
from typing import Any

from experiments.plan import CROSSNER, OPTIONAL, TWEETS, plan
from experiments.records import counts_of, read_result
from metrics import paired_test

Table = list[list[str]]
NOT_RUN = "not run"
TITLES = {
    "conll03": "CoNLL03",
    "ontonotes": "OntoNotes",
    "wikigold": "WikiGold",
    "wnut16": "WNUT16",
    "wnut17": "WNUT17",
    "bbn": "BBN",
} | {name: name.replace("crossner/", "CrossNER ") for name in CROSSNER}
# BdryBot's tables 2 and 3: CoNLL03, OntoNotes, WikiGold, WNUT17, and CoNLL03 -> BBN.
SYSTEMS = {
    "regex": ("RegEx", 75.6, 57.6, 64.0, 36.6, 55.2),
    "shallow-crf": ("Shallow-CRF", 91.9, 88.2, 83.3, 20.6, 65.7),
    "softmax": ("BiLSTM-Softmax", 94.9, 91.9, 86.2, 57.3, 78.1),
    "crf": ("BiLSTM-CRF", 95.1, 92.2, 86.9, 58.5, 78.7),
    "paper": ("BdryBot", 95.9, 93.8, 88.2, 59.6, 79.4),
    "bert-finetune": ("BERT-FineTune", 96.9, 95.2, 91.8, 63.1, 83.1),
    "bert": ("BdryBot+BERT", 97.4, 95.8, 92.3, 65.6, 84.4),
}
RIVALS = {"paper": ("softmax", "crf"), "bert": ("bert-finetune",)}


def results(name: str) -> list[dict[str, Any]]:
    seeds = plan()[name].seeds if name in plan() else ()
    return [result for seed in seeds if (result := read_result(f"{name}-{seed}"))]


def entries(name: str, test: str) -> list[dict[str, Any]]:
    return [r["tests"][test] for r in results(name) if test in r["tests"]]


def cell(name: str, test: str, paper: float | None = None, *rivals: str) -> str:
    """Our F1 with its spread, a paired test against the rivals, and the paper's."""
    found = entries(name, test)
    f1s = [100 * entry["f1"] for entry in found]
    if not found:
        absent = test in OPTIONAL or name.split("-")[0] in OPTIONAL
        text = "no corpus" if absent else NOT_RUN if name in plan() else "n/a"
    elif len(found) == 1:
        low, high = found[0]["f1_95"]
        text = f"{f1s[0]:.1f} ({100 * low:.1f}–{100 * high:.1f})"
    else:
        text = f"{mean(f1s):.1f} ± {stdev(f1s):.1f} (n={len(f1s)})"
    pairs = [
        p for rival in rivals for p in zip(found, entries(rival, test), strict=False)
    ]
    if pairs:
        p = max(paired_test(counts_of(a), counts_of(b)) for a, b in pairs)
        text += f", p {'< 0.001' if p < 0.001 else f'{p:.3f}'}"
    return f"{text} / *{paper}*" if paper else text


def in_domain() -> Table:
    columns = {"conll03": "conll03", "ontonotes": "ontonotes"}
    columns |= {"wikiner": "wikigold", "wnut17": "wnut17"}
    table = [["System", *(TITLES[test] for test in columns.values())]]
    for system, (title, *papers) in SYSTEMS.items():
        table.append([title])
        for (data, test), paper in zip(columns.items(), papers, strict=False):
            rivals = [f"{data}-{rival}" for rival in RIVALS.get(system, ())]
            table[-1].append(cell(f"{data}-{system}", test, paper, *rivals))
    return table


def cross_domain() -> Table:
    tests = ("wikigold", *CROSSNER, "bbn")
    table = [["System", *(TITLES[test] for test in tests)]]
    for system, (title, *papers) in SYSTEMS.items():
        rivals = [f"conll03-{rival}" for rival in RIVALS.get(system, ())]
        figures = {"bbn": papers[-1]}
        table.append(
            [
                title,
                *(cell(f"conll03-{system}", t, figures.get(t), *rivals) for t in tests),
            ]
        )
    return table


def transfer() -> Table:
    """AT-Bdry's tables 3 and 4. In a name, {text} is what was adapted on."""
    rivals = {
        f"{method}-{recipe}-{{text}}": f"source-{recipe}"
        for method in ("adversarial", "adapt")
        for recipe in ("paper", "compact")
    }
    rivals["adapt-bert-{text}"] = "conll03-bert"
    for baseline in ("tje", "init", "trant", "cdma"):
        rivals[f"{baseline}-{{test}}"] = "adversarial-compact-{text}"
    rows: dict[str, tuple[str, tuple[float | None, ...]]] = {
        "SourceOnly, `paper`": ("source-paper", (40.56, 45.18, 82.95)),
        "AT-Bdry, `paper`": ("adversarial-paper-{text}", (45.15, 47.44, 85.65)),
        "`--adapt`, `paper`": ("adapt-paper-{text}", (None,) * 3),
        "SourceOnly, `compact`": ("source-compact", (None,) * 3),
        "AT-Bdry, `compact`": ("adversarial-compact-{text}", (45.15, 47.44, 85.65)),
        "`--adapt`, `compact`": ("adapt-compact-{text}", (None,) * 3),
        "SourceOnly, BdryBot+BERT": ("conll03-bert", (None,) * 3),
        "`--adapt`, BdryBot+BERT": ("adapt-bert-{text}", (None,) * 3),
        "TJE-style": ("tje-{test}", (42.15, 46.04, 84.01)),
        "INIT": ("init-{test}", (38.93, 44.76, 81.38)),
        "TranT-B": ("trant-{test}", (43.65, 45.34, 83.75)),
        "CDMA-NER": ("cdma-{test}", (42.81, 46.14, 83.11)),
        "In-Domain": ("{data}-paper", (57.03, 56.09, 88.15)),
    }
    tests = (*TWEETS, "wikigold")
    table = [["From CoNLL03", *(TITLES[test] for test in tests)]]
    for title, (pattern, papers) in rows.items():
        table.append([title])
        for test, paper in zip(tests, papers, strict=True):
            text, data = ("wnut16", test) if test in TWEETS else (test, "wikiner")
            name = pattern.format(text=text, test=test, data=data)
            rival = rivals.get(pattern, "").format(text=text)
            table[-1].append(cell(name, test, paper, rival))
    return table


def bert_runs() -> Table:
    runs = {
        "CoNLL03": ("conll03-bert", "conll03", 96.2),
        "CoNLL03, with RoBERTa": ("conll03-roberta", "conll03", 96.2),
        "WNUT17": ("wnut17-bert", "wnut17", 65.6),
        "WNUT17, with RoBERTa": ("wnut17-roberta", "wnut17", 65.6),
        "CoNLL03 → WNUT16, `--adapt`": ("adapt-bert-wnut16", "wnut16", 63),
    }
    table = [
        ["BdryBot+BERT", "Epochs", "Dev F1", "Test P", "Test R", "Test F1", "Goal"]
    ]
    for title, (name, test, goal) in runs.items():
        cells = [NOT_RUN, *[""] * 4]
        if result := read_result(f"{name}-1"):
            dev = result["tests"].get(f"{test}:dev", result["scores"]["dev"])
            rates = [result["tests"][test][k] for k in ("precision", "recall", "f1")]
            cells = [str(len(result["history"]))]
            cells += [f"{100 * rate:.1f}" for rate in (dev["f1"], *rates)]
        table.append([title, *cells, str(goal)])
    return table


def crossner() -> Table:
    adapted = [f"adapt-compact-{test.replace('/', '-')}" for test in CROSSNER]
    return [
        ["From CoNLL03, `compact`", *(TITLES[test] for test in CROSSNER)],
        ["SourceOnly", *(cell("source-compact", test) for test in CROSSNER)],
        ["`--adapt`", *map(cell, adapted, CROSSNER)],
    ]


def alignments() -> Table:
    rows = {
        "source only": "source-compact",
        "`literal`, λ 1": "literal-compact-wnut16",
        "`literal`, λ 0.1": "literal-weak-compact-wnut16",
        "`balanced`, λ 1": "balanced-compact-wnut16",
        "`outside`, λ 1": "outside-compact-wnut16",
        "`both`, λ 1 (default)": "adversarial-compact-wnut16",
    }
    table = [
        [
            "`--alignment`",
            "WNUT16 dev F1",
            "Test P",
            "Test R",
            "Test F1",
            "Mentions found",
            "Discriminator's accuracy",
        ]
    ]
    for title, name in rows.items():
        if not (result := read_result(f"{name}-1")):
            table.append([title, *[NOT_RUN] * 6])
            continue
        dev, test = result["tests"]["wnut16:dev"], result["tests"]["wnut16"]
        scores = [dev["f1"], test["precision"], test["recall"], test["f1"]]
        accuracy = result["history"][result["best_epoch"] - 1].get(
            "discriminator_accuracy"
        )
        found = f"{test['found']:,} for {test['gold']:,}"
        table.append(
            [
                title,
                *(f"{100 * s:.1f}" for s in scores),
                found,
                f"{accuracy:.0%}" if accuracy else "",
            ]
        )
    return table


def bundled() -> Table:
    tests = ("conll03", "wikigold", "wnut17", *CROSSNER)
    peers = (read_result("bench") or {}).get("peers", {}).get("f1", {}).get("spacy", {})
    table = [["Test set", "P", "R", "F1", "spaCy `en_core_web_sm` F1"]]
    for test in tests:
        entry = (read_result("bundled") or {})["tests"][test]
        scores = [entry["precision"], entry["recall"], entry["f1"], peers.get(test)]
        table.append([TITLES[test], *(f"{100 * s:.1f}" if s else "" for s in scores)])
    return table


def headline() -> Table:
    def f1(name: str, test: str) -> str:
        found = entries(name, test)
        scores = [100 * entry["f1"] for entry in found]
        return f"{mean(scores):.1f} (n={len(scores)})" if scores else NOT_RUN

    ours = (read_result("bundled") or {})["tests"]
    bundle = " / ".join(
        f"{100 * ours[t]['f1']:.1f}" for t in ("conll03", "wikigold", "wnut17")
    )
    return [
        ["Exact-match F1 on test sets", "Ours", "The papers'"],
        ["BdryBot on CoNLL03", f1("conll03-paper", "conll03"), "95.9"],
        ["… with `--bert`", f1("conll03-bert", "conll03"), "97.4"],
        [
            "CoNLL03 → WNUT16 tweets, source only",
            f1("source-compact", "wnut16"),
            "40.6",
        ],
        [
            "… `--adversarial`",
            f1("adversarial-compact-wnut16", "wnut16"),
            "45.2",
        ],
        ["… `--adapt`", f1("adapt-compact-wnut16", "wnut16"), ""],
        ["The bundled model on CoNLL03 / WikiGold / WNUT17", bundle, ""],
    ]


def paper_run() -> Table:
    run = read_result("conll03-paper-1") or {}
    seconds = sorted(epoch["seconds"] for epoch in run["history"])
    return [
        [
            "Epochs",
            "Best epoch",
            "Dev F1",
            "Test F1",
            "Threads",
            "Median epoch",
            "Peak memory",
        ],
        [
            str(len(seconds)),
            str(run["best_epoch"]),
            *(f"{100 * run['scores'][part]['f1']:.2f}" for part in ("dev", "test")),
            str(run["hardware"]["threads"]),
            f"{seconds[len(seconds) // 2]:.0f} s",
            f"{run['peak_memory_mb']:,} MB",
        ],
    ]
