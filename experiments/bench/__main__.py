"""Measures speed and memory into results/bench.json. Run it on an idle machine."""

import argparse
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

from threadpoolctl import threadpool_info
from torch.utils.flop_counter import FlopCounterMode

from detect import Detector
from experiments.bench import workloads
from experiments.bench.linking import f1
from experiments.bench.peers import bert_ner, spacy_small
from experiments.bench.running_text import f1_as_text
from experiments.bench.workloads import ROOT, STEPS, WORKLOADS, Work, corpus
from experiments.records import read_result, write_result, write_sentences
from metrics import Score, count
from support.system.command import command
from support.system.machine import PRECISIONS, choose_device, describe_hardware
from support.training.run import commit, read_record

log = logging.getLogger("bdrybot")

# A script that runs a command and prints its peak memory in MB. A child process's peak
# starts at its parent's size, so this small script is the parent instead of us.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak >> (20 if sys.platform == "darwin" else 10))"""


def race(
    works: Mapping[str, Work], repeats: int, warm: bool = True
) -> dict[str, float]:
    """Each workload's median speed, in its own units (such as words) per second.

    The workloads take turns, so that a change in the machine's load affects them alike.
    With `warm`, an extra first round is run and not counted.
    """
    rates: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(repeats + warm):
        for name, work in works.items():
            began = time.perf_counter()
            rates[name].append(work() / (time.perf_counter() - began))
    return {name: median(values[warm:]) for name, values in rates.items()}


def set_up(*names: str) -> dict[str, Work]:
    works = {}
    for name in names:
        try:
            works[name] = WORKLOADS[name]()
        except (ImportError, OSError) as error:
            log.warning("%s is left out: %s", name, error)
    return works


def race_on_one_thread(*names: str) -> Any:
    """Run `race` in a new process, since numpy fixes its thread count on import."""
    one = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    line = [sys.executable, "-m", "experiments.bench", "--race", *names]
    return json.loads(subprocess.check_output(line, cwd=ROOT, env=one))


def in_both_precisions(*steps: str) -> list[str]:
    return [f"{step}, {precision}" for step in steps for precision in PRECISIONS]


def peak_mb(*arguments: str) -> int:
    """The peak resident memory of a fresh Python process."""
    line = [sys.executable, "-c", PEAK, sys.executable, *arguments]
    return int(subprocess.run(line, cwd=ROOT, capture_output=True, check=True).stdout)


def memory() -> dict[str, Any]:
    """Each workload's peak memory, in its own process. The machine need not be idle."""
    peaks = {}
    for name in (*in_both_precisions(*STEPS), "spacy", "bert"):
        try:
            peaks[name] = peak_mb("-m", "experiments.bench", "--once", name)
        except subprocess.CalledProcessError:
            log.warning("%s is left out", name)
    texts = {"tokens": "\n\n".join(workloads.documents()), "novel": workloads.novel()}
    texts["contents"] = f"Results{' .' * 30} 12\n" * 14_000
    # detect.py needs a new process too, since this one has imported torch.
    with tempfile.TemporaryDirectory() as folder:
        for name, text in texts.items():
            (path := Path(folder, "text.txt")).write_text(text, "utf-8")
            peaks[name] = peak_mb("detect.py", str(path))
    return {"peak_mb": peaks, "novel_words": len(texts["novel"].split())}


def training() -> dict[str, Any]:
    steps = [step for step in STEPS if step != "650-token step"]
    works = set_up(*in_both_precisions(*steps), "product")
    rates = race(works, 5)
    with FlopCounterMode(display=False) as counter:
        words = works["step, float32"]()
    return {
        "rates": rates,
        "one_thread": race_on_one_thread(*in_both_precisions(*steps)),
        "flops_a_word": counter.get_total_flops() / words,
    }


def commands() -> dict[str, Any]:
    """Time whole runs of train.py, and the part of each spent in training steps."""
    labelled = corpus("wikigold") + corpus("wnut16")
    lines = {
        "train": "--epochs 1",
        "adversarial": "--adversarial --target wnut16 --epochs 1",
        "adapt": "--adapt --init bundled --target wnut16",
        "50": "--init bundled --no-partial --data 50.jsonl",
        "5000": "--init bundled --no-partial --data 5000.jsonl --epochs 3",
    }
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for size in (50, 5000):
            write_sentences(Path(folder, f"{size}.jsonl"), labelled[:size])
        for name, precision in product(lines, PRECISIONS):
            out = Path(folder, f"{name}-{precision}")
            flags = [f"{folder}/{w}" if "." in w else w for w in lines[name].split()]
            began = time.perf_counter()
            peak_mb("train.py", *flags, "--precision", precision, "--out", str(out))
            seconds = time.perf_counter() - began
            record = read_record(out)
            results[f"{name}, {precision}"] = {
                "seconds": seconds,
                "in_steps": sum(e["seconds_in_steps"] for e in record["history"]),
                "peak_mb": record["peak_memory_mb"],
            }
    return {"runs": results}


def detection() -> dict[str, Any]:
    rates = race(set_up("tokens", "text", "spacy", "bert"), 3)
    rates |= race(set_up("sentence", "new sentence", "spacy sentence"), 7)
    rates |= race(set_up("import torch", "cold start"), 7)
    return {"rates": rates, "one_thread": race_on_one_thread("tokens", "spacy")}


def tuned() -> dict[str, Any]:
    """Compare the bundled model's time and memory with a fine-tuned model's.

    The fine-tuned model is run both on numpy and on torch.
    """
    with tempfile.TemporaryDirectory() as folder:
        model = f"{folder}/model"
        text = Path(folder, "text.txt")
        tuning = "train.py --init bundled --data sample/news --epochs 1 --out".split()
        peak_mb(*tuning, model)
        text.write_text("\n\n".join(workloads.documents()), "utf-8")
        # Detector.load uses numpy only for Detector itself, so a subclass runs on
        # torch.
        on_torch = "import sys, detect; own = type('Own', (detect.Detector,), {});"
        on_torch += "detect.run_command(own.load, sys.argv[1:])"
        lines = {
            "bundled": ["detect.py", str(text)],
            "tuned": ["detect.py", "--model", model, str(text)],
            "tuned on torch": ["-c", on_torch, "--model", model, str(text)],
        }
        rates = race({k: workloads.python(*line) for k, line in lines.items()}, 3)
        return {
            "seconds": {name: 1 / rate for name, rate in rates.items()},
            "peak_mb": {name: peak_mb(*line) for name, line in lines.items()},
        }


def numpy_kernel() -> str:
    """The BLAS library and kernel that numpy uses.

    It is recorded because $OPENBLAS_CORETYPE can force an older and slower kernel.
    """
    found = [x for x in threadpool_info() if "numpy" in x["filepath"]]
    return ", ".join(f"{x['internal_api']} {x.get('architecture', '')}" for x in found)


def peers() -> dict[str, Any]:
    """The F1 of the bundled model, spaCy and BERT. The machine need not be idle."""
    systems = {"tokens": workloads.bundled, "spacy": spacy_small, "bert": bert_ner}
    tests = {name: corpus(name) for name in ("conll03", "wikigold", "wnut17")}
    tests["fifth"] = tests["conll03"][::5]
    scores: dict[str, dict[str, float]] = {}
    for name, load in systems.items():
        try:
            system = load()
        except (ImportError, OSError) as error:
            log.warning("%s is left out: %s", name, error)
            continue
        for test in ["fifth"] if name == "bert" else tests:  # BERT is too slow for more
            found = system([sentence.tokens for sentence in tests[test]])
            scores.setdefault(name, {})[test] = Score.of(count(tests[test], found)).f1
    return {"f1": scores}


def running_text() -> dict[str, Any]:
    """The bundled model's F1 on a corpus's own tokens, and on the same as raw text."""
    detector = Detector.load()
    scores = {}
    for name in ("conll03", "wikigold"):
        gold = corpus(name)
        scores[name] = {
            "tokens": f1(detector, gold),
            "text": f1_as_text(detector, gold),
        }
    return {"f1": scores}


def scaling() -> dict[str, Any]:
    """Measure detect.py and read_corpus on an input, and on one ten times as large."""
    lines = "".join(json.dumps({"text": text}) + "\n" for text in workloads.documents())
    result: dict[str, Any] = {"detect": {}}
    with tempfile.TemporaryDirectory() as folder:
        readers = {}
        for times in (1, 10):
            (path := Path(folder, f"{times}.jsonl")).write_text(times * lines)
            began = time.perf_counter()
            peak = peak_mb("detect.py", str(path))
            result["detect"][times] = {
                "seconds": time.perf_counter() - began,
                "peak_mb": peak,
            }
            (path := Path(folder, f"{times}.conll")).write_text(
                times * workloads.conll_text()
            )
            readers[str(times)] = workloads.reading(path)
        return result | {"read": race(readers, 1, warm=False)}


def main() -> None:
    every = training, commands, detection, tuned, scaling, memory, peers, running_text
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument(
        "--once",
        choices=list(WORKLOADS),
        help="only run this workload once, without timing it",
    )
    parser.add_argument(
        "--race", nargs="+", choices=list(WORKLOADS), help="only time these workloads"
    )
    flags = parser.parse_args()
    with command():
        if flags.race:
            return print(json.dumps(race(set_up(*flags.race), 5)))
        if flags.once:
            WORKLOADS[flags.once]()()
            return
        for name in flags.parts:
            log.info("== %s", name)
            setting = {
                "commit": commit(),
                "numpy_kernel": numpy_kernel(),
                "hardware": describe_hardware(choose_device(None)),
            }
            result = {name: parts[name]() | setting}
            write_result("bench", (read_result("bench") or {}) | result)
            print(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
