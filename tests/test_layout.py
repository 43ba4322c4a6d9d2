"""The three storeys: the method, the plumbing and the commands."""

import ast
import shutil
import subprocess
import sys

import pytest
from cases import ROOT

METHOD = ["data", "bdry", "metrics", "at_bdry"]
PLUMBING = "system text readers datasets models training detection".split()
ORDER = [*METHOD, *(f"support.{name}" for name in PLUMBING), "train", "detect"]
DOORS = {"data": "read_corpus", "metrics": "main"}
ALONE = """
import random, sys
from data import Sentence, Vocabulary, common_characters, group_by_length, read_conll
from metrics import Score, count
assert "torch" not in sys.modules
import torch
from at_bdry import Adversary
from bdry import BdryBot, Config, InputLayer

source = read_conll("train.conll")
target = [Sentence([token.lower() for token in s.tokens]) for s in source]
torch.manual_seed(0)
config = Config(16, 1, 1, dropout=0.1, toll=True)
vocabulary = Vocabulary(["met", "saw"], common_characters(source * 2), 0)
model = BdryBot(config, InputLayer(config, vocabulary, torch.randn(3, 4)))
adversary, rng = Adversary(32, target, 0.1, "both"), random.Random(0)
adam = torch.optim.Adam([*model.parameters(), *adversary.parameters()], 0.01)
for step in range(60):
    [group] = group_by_length([len(s.tokens) for s in source], 8, 99, rng)
    batch = model.inputs.batch([source[i] for i in group])
    other = model.inputs.batch(adversary.draw(batch, rng))
    loss = adversary.loss(model, batch, other, 0.5) if step > 30 else model.loss(batch)
    adam.zero_grad()
    loss.backward()
    adam.step()
found = model.eval().decode(model.inputs.batch(target))
adversary.follow(source, target, found)
print(Score.of(count(source, model.decode(model.inputs.batch(source)))).f1)
print(Score.of(count(source, map(model.walk, source))).f1, "support" in sys.modules)
"""


def imports(part):
    """Each imported module's part, with the top-level definition that imports it."""
    path = ROOT / part.replace(".", "/")
    for file in path.rglob("*.py") if path.is_dir() else [path.with_suffix(".py")]:
        for top in ast.parse(file.read_text("utf-8")).body:
            for node in ast.walk(top):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    for alias in node.names:
                        name = f"{getattr(node, 'module', '')}.{alias.name}".strip(".")
                        parts = name.split(".")[: 1 + name.startswith("support.")]
                        yield ".".join(parts), getattr(top, "name", "")


@pytest.mark.parametrize("part", ORDER)
def test_imports_go_only_downwards_but_through_the_doors(part):
    allowed = {*ORDER[: ORDER.index(part) + 1], "numpy", "torch"}
    if part not in METHOD:
        allowed |= {
            "support.VERSION",
            "support.DETECT",
            "support.UserError",
            "transformers",
        }
    for name, where in imports(part):
        door = where == DOORS.get(part) and name.startswith("support.")
        assert name in allowed or name in sys.stdlib_module_names or door, name


def test_every_folder_of_the_plumbing_has_its_place_in_the_order():
    folders = {path.parent.name for path in ROOT.glob("support/*/*.py")}
    assert folders == {*PLUMBING, "package"}


@pytest.mark.slow
def test_the_four_files_alone_train_adapt_decode_and_score(tmp_path):
    for name in METHOD:
        shutil.copy(ROOT / f"{name}.py", tmp_path)
    rows = (
        "Ada B-PER,Byron I-PER,met O,Tom B-PER,,we O,saw O,New B-LOC,York I-LOC,,no O"
    )
    (tmp_path / "train.conll").write_text(rows.replace(",", "\n"))
    printed = subprocess.check_output(
        [sys.executable, "-Ec", ALONE], cwd=tmp_path, timeout=120
    )
    assert printed.split() == [b"1.0", b"1.0", b"False"]
