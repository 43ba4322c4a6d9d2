"""Measures the model card's commands for training on your own domain.

The commands are read from docs/model-card.md, and run on CrossNER's "ai" corpus.
"""

import json
import re
import shlex
import tempfile
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

import detect
import train
from experiments.bench.linking import f1
from experiments.records import RESULTS, write_result
from support.datasets.splits import load_splits
from support.system.command import command
from support.training.run import commit

DEV = 50  # this many dev sentences keep their labels; the rest are the unlabelled text


def script() -> str:
    card = (RESULTS.parents[1] / "docs/model-card.md").read_text("utf-8")
    commands: str = re.findall(r"```sh\n(.*?)```", card, re.DOTALL)[0]
    return commands.replace("\\\n", "")


def run(commands: str, folder: Path) -> None:
    """Run each line's train.py or detect.py in this process, with files in `folder`."""
    ours = re.compile(r"labelled|text\.txt|taught\.jsonl|runs/")
    for line in commands.splitlines():
        _, name, *words = shlex.split(line, comments=True)
        flags = [str(folder / word) if ours.match(word) else word for word in words]
        with ExitStack() as stack:
            if ">" in flags:
                *flags, _, output = flags
                file = stack.enter_context(Path(output).open("w", encoding="utf-8"))
                stack.enter_context(redirect_stdout(file))
            (train.main if name == "train.py" else detect.main)(flags)


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        with command():
            corpus = load_splits(["crossner/ai"])
            folder = Path(temporary)
        (folder / "labelled").mkdir()
        for part, text in {"train": corpus.train, "dev": corpus.dev[:DEV]}.items():
            lines = "".join(json.dumps(vars(s)) + "\n" for s in text)
            (folder / f"labelled/{part}.jsonl").write_text(lines)
        lines = "".join(" ".join(s.tokens) + "\n" for s in corpus.dev[DEV:])
        (folder / "text.txt").write_text(lines, "utf-8")
        tuning = "python train.py --data labelled --init bundled --out runs/tuned"
        run(script() + tuning, folder)
        models = {
            name: folder / "runs" / name for name in ("tuned", "teacher", "student")
        }
        scores = {
            name: f1(detect.Detector.load(path), corpus.test)
            for name, path in ({"bundled": None} | models).items()
        }
    write_result("own-domain", {"f1": scores, "commit": commit()})
    print(scores)


if __name__ == "__main__":
    main()
