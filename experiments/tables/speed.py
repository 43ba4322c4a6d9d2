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
    flops = train["step"] * training["flops_a_word"]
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
        ["Work (words a second)", "Beside", "Ours", "Theirs", "Ratio"],
        ["Detection in bulk, two cores", spacy, *ratio(detect, "tokens", "spacy")],
        ["The same, one thread", spacy, *ratio(one, "tokens", "spacy")],
        [
            "Calls on one sentence, a second",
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
        [
            "Training step, `paper`",
            "on `nn.GRU`",
            *ratio(train, "step", "step on nn.GRU"),
        ],
        ["The same, GFLOP/s", "a 2048² matrix product", *arithmetic],
        [
            "Training step, `compact`",
            "`paper`",
            *ratio(train, "compact step", "step"),
        ],
        [
            "Source-only step, `compact`",
            "an adversarial step",
            *ratio(train, "compact step", "adversarial step"),
        ],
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


def training_costs() -> Table:
    peaks = bench()["memory"]["peak_mb"]
    epoch = bench().get("epoch")
    whole = "not run"
    if epoch:
        whole = f"{epoch['seconds']:.0f} s, {epoch['peak_mb']:,} MB"
        whole += f"; {epoch['words_a_second']:,} words a second while training"
    return [
        ["Training, `paper`", "Time and peak memory"],
        ["A CoNLL03 epoch of `train.py`, with dev scoring", whole],
        ["The timed steps", f"{peaks['step']:,} MB"],
        ["The same on `nn.GRU`", f"{peaks['step on nn.GRU']:,} MB"],
        ["A full batch of 650-token sentences", f"{peaks['650-token step']:,} MB"],
    ]


def novel() -> Table:
    memory = bench()["memory"]
    title = f"One document of {memory['novel_words']:,} words, a novel's length"
    return [["`detect.py`", "Peak memory"], [title, f"{memory['peak_mb']['novel']} MB"]]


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
        "tuned": "Tuned from it",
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
