import doctest
import inspect
import pkgutil
import re
import shlex
import shutil
import tempfile
from glob import glob

import pytest
from cases import ROOT

import detect
import metrics
import train
from data import read_corpus
from experiments import demo_adversarial

EXAMPLES = re.findall(
    r"```text\n(.*?)```", (ROOT / "docs/data.md").read_text("utf-8"), re.S
)
TUTORIAL = (ROOT / "docs/tutorial.md").read_text("utf-8")
QUOTED = re.findall(r"```py\n(.*?)```", TUTORIAL, re.S)


@pytest.mark.parametrize(
    "path", [pytest.param("docs/tutorial.md", marks=pytest.mark.slow), "detect.py"]
)
def test_the_snippets_run_as_written(path):
    text = (ROOT / path).read_text("utf-8").replace('\n"""', "\n\n")
    test = doctest.DocTestParser().get_doctest(
        text, {"Detector": detect.Detector}, path, path, 0
    )
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted and not failed


def code_lines(code):
    lines = map(str.strip, code.splitlines())
    return [line for line in lines if line and not line.startswith("#")]


@pytest.mark.parametrize("block", QUOTED, ids=range(len(QUOTED)))
def test_code_quoted_in_the_tutorial_stands_where_it_says(block):
    unnamed, *quotes = re.split(r"^# (\w+\.py: \S+)\n", block, flags=re.M)
    assert not unnamed
    for place, quote in zip(quotes[::2], quotes[1::2], strict=True):
        source = inspect.getsource(pkgutil.resolve_name(place.replace(".py: ", ":")))
        assert "\n".join(code_lines(quote)) in "\n".join(code_lines(source))


def test_the_tests_that_the_exercises_name_exist():
    named = re.findall(r"`(test_\w+)`", TUTORIAL)
    files = (ROOT / f"tests/method/test_{name}.py" for name in ("bdry", "invariants"))
    defined = re.findall(r"def (\w+)", "".join(f.read_text("utf-8") for f in files))
    assert named and set(named) <= set(defined)


def test_the_adversarial_demo_reports_both_lambdas_and_leaves_nothing(
    tmp_path, monkeypatch, capsys
):
    news = demo_adversarial.load_splits(["sample/news"])
    news.train[16:] = []
    monkeypatch.setattr(demo_adversarial, "load_splits", lambda names: news)
    monkeypatch.setattr(demo_adversarial, "SEEDS", (1,))
    monkeypatch.setattr(demo_adversarial, "EPOCHS", 1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    demo_adversarial.main()
    rows = re.findall(r"^ +(\d) +(1|mean) ", capsys.readouterr().out, re.M)
    assert rows == [("0", "1"), ("0", "mean"), ("1", "1"), ("1", "mean")]
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_the_adversarial_demo_splits_its_gain_into_peak_and_fall():
    text = demo_adversarial.explain([10, 60, 40], [10, 62, 55])
    assert re.findall(r"[+-]?\d+\.\d", text) == ["+15.0", "+2.0", "20.0", "7.0"]


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_each_form_in_the_manual_is_read(tmp_path, example):
    (tmp_path / "example").write_text(example)
    sentence = read_corpus(tmp_path / "example")[0]
    assert sentence.tokens[0] == "Ada"
    assert sentence.spans[0] == (0, int("Lovelace" in example))


@pytest.mark.slow
def test_the_commands_of_the_tuning_page_run(tmp_path, monkeypatch, capsys):
    """As written, but with one epoch and nobody to correct the labels."""
    monkeypatch.chdir(tmp_path)
    for folder, part in {"notes": "train", "held-out": "test"}.items():
        text = read_corpus(ROOT / f"support/sample/news/{part}.txt")
        (tmp_path / folder).mkdir()
        items = "".join(f"- *{s.tokens[0]}* {' '.join(s.tokens[1:])}\n" for s in text)
        (tmp_path / folder / "news.md").write_text(items, "utf-8")
    shutil.copytree(ROOT / "tests/inputs", tmp_path / "tests/inputs")
    mains = {
        "detect.py": detect.main,
        "train.py": train.main,
        "metrics.py": metrics.main,
    }
    page, printed = (ROOT / "docs/tuning.md").read_text("utf-8"), {}
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).splitlines():
        command, _, output = line.partition("#")[0].partition(">")
        _, name, *words = shlex.split(command)
        flags = [path for word in words for path in glob(word) or [word]]
        mains[name](flags + ["--epochs", "1"] * (name == "train.py"))
        printed[name] = capsys.readouterr().out
        if output:
            (tmp_path / output.strip()).write_text(printed[name], "utf-8")
    assert len(read_corpus("labels.txt")) == len(read_corpus("more.txt")) == 50
    assert re.search("against .*F1 100.00: p =", printed["metrics.py"])
    assert len(glob("runs/*/model.pt")) == 3
