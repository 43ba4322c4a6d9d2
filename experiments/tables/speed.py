"""The tables of speed and memory, from results/bench.json."""

from typing import Any

from experiments.records import read_result
from experiments.tables.scores import Table


def bench() -> dict[str, Any]:
    return read_result("bench") or {}


def ratio(rates: dict[str, float], ours: str, theirs: str) -> list[str]:
    if theirs not in rates:
        return [f"{rates[ours]:,.0f}", "not run", ""]
    return [
        f"{rates[ours]:,.0f}",
        f"{rates[theirs]:,.0f}",
        f"{rates[ours] / rates[theirs]:.2f}×",
    ]


def speed() -> Table:
    training = bench()["training"]
    detection = bench()["detection"]
    train = training["rates"]
    detect = detection["rates"]
    flops = train["step, float32"] * training["flops_a_word"]
    ours = 1 / detect["cold start"]
    torch = 1 / detect["import torch"]
    arithmetic = [
        f"{flops / 1e9:.0f}",
        f"{train['product'] / 1e9:.0f}",
        f"{flops / train['product']:.0%}",
    ]
    one = detection["one_thread"]
    spacy = "spaCy `en_core_web_sm`"
    return [
        [
            "Work (in words a second, unless stated)",
            "Compared with",
            "Ours",
            "Theirs",
            "Ratio",
        ],
        ["Detection in bulk, two cores", spacy, *ratio(detect, "tokens", "spacy")],
        ["The same, one thread", spacy, *ratio(one, "tokens", "spacy")],
        [
            "Single sentences, in calls a second",
            spacy,
            *ratio(detect, "sentence", "spacy sentence"),
        ],
        [
            "The same, with every word new",
            spacy,
            *ratio(detect, "new sentence", "spacy sentence"),
        ],
        [
            "Detection in bulk",
            "`dslim/bert-base-NER`",
            *ratio(detect, "tokens", "bert"),
        ],
        ["Detection from tokens", "from raw text", *ratio(detect, "tokens", "text")],
        [
            "`detect.py --text`, seconds",
            "`import torch`",
            f"{ours:.2f}",
            f"{torch:.2f}",
            f"{ours / torch:.2f}×",
        ],
        ["Training step in float32, GFLOP/s", "a 2048² matrix product", *arithmetic],
    ]


def steps() -> Table:
    titles = {
        "step": "`paper`",
        "step on nn.GRU": "`paper` on `nn.GRU`",
        "compact step": "`compact`",
        "adversarial step": "`compact` with an adversary",
    }
    training, peaks = bench()["training"], bench()["memory"]["peak_mb"]
    table = [["bfloat16 / float32", "One thread", "Two threads", "Peak MB"]]
    for step, title in titles.items():
        both = f"{step}, bfloat16", f"{step}, float32"
        rates = (ratio(training[key], *both) for key in ("one_thread", "rates"))
        cells = ["{}/{} ({})".format(*row) for row in rates]
        table.append([title, *cells, "/".join(f"{peaks[name]:,}" for name in both)])
    return table


def commands() -> Table:
    titles = {
        "train": "CoNLL03, one epoch",
        "adversarial": "`--adversarial`, one epoch",
        "adapt": "`--adapt --init bundled`",
        "50": "Fine-tuning on 50 sentences",
        "5000": "Fine-tuning on 5,000 sentences, three epochs",
    }
    runs = bench()["commands"]["runs"]

    def cell(run: dict[str, float]) -> str:
        share = run["in_steps"] / run["seconds"]
        return f"{run['seconds']:.0f} s ({share:.0%}), {run['peak_mb']:,} MB"

    return [["`train.py`", "bfloat16", "float32"]] + [
        [title, cell(runs[f"{name}, bfloat16"]), cell(runs[f"{name}, float32"])]
        for name, title in titles.items()
    ]


def detectors() -> Table:
    titles = {
        "tokens": "The bundled model",
        "spacy": "spaCy",
        "bert": "`dslim/bert-base-NER`",
    }
    peaks = bench()["memory"]["peak_mb"]
    f1 = bench()["peers"]["f1"]
    return [["Detector", "F1 on every fifth CoNLL03 test sentence", "Peak memory"]] + [
        [title, f"{100 * f1[name]['fifth']:.1f}", f"{peaks[name]:,} MB"]
        for name, title in titles.items()
        if name in peaks
    ]


def peaks() -> Table:
    memory = bench()["memory"]
    titles = {
        "novel": f"`detect.py` on one document of {memory['novel_words']:,} words",
        "contents": "On 1 MB of a table of contents",
        "650-token step, float32": "A full `paper` batch of 650-token sentences",
    }
    rows = [[title, f"{memory['peak_mb'][k]:,} MB"] for k, title in titles.items()]
    return [["Work", "Peak memory"], *rows]


def scaling() -> Table:
    detect, read = (bench()["scaling"][key] for key in ("detect", "read"))
    once, tenfold = detect["1"], detect["10"]
    return [
        ["Ten times the input", "Time", "Peak memory"],
        [
            "`detect.py` on CoNLL03's test text, start included",
            f"{tenfold['seconds'] / once['seconds']:.1f}×",
            f"{once['peak_mb']} MB → {tenfold['peak_mb']} MB",
        ],
        [
            "`read_corpus` on CoNLL03's training set",
            f"{10 * read['1'] / read['10']:.1f}×",
            "",
        ],
    ]


def tuned() -> Table:
    seconds, peaks = (bench()["tuned"][key] for key in ("seconds", "peak_mb"))
    titles = {
        "bundled": "The bundled model",
        "tuned": "A model fine-tuned from it",
        "tuned on torch": "The same, on torch",
    }
    return [["`detect.py` on CoNLL03's test text", "Seconds", "Peak memory"]] + [
        [title, f"{seconds[name]:.2f}", f"{peaks[name]} MB"]
        for name, title in titles.items()
    ]


def hardware() -> Table:
    """One row for each machine, with the parts of the benchmark that ran on it."""
    machines: dict[tuple[str, ...], list[str]] = {}
    for name, part in bench().items():
        values = [*part["hardware"].values(), part.get("numpy_kernel", "not recorded")]
        machines.setdefault(tuple(str(v or "none") for v in values), []).append(name)
    header = ["Parts", *bench()["training"]["hardware"], "numpy's BLAS kernel"]
    return [header, *([", ".join(names), *row] for row, names in machines.items())]
