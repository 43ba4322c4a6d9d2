"""The order of imports, and the names and paths that a release has promised."""

import ast
import importlib
import json
import pickle
import subprocess

import pytest
from cases import ROOT, WORDS

from support.training.run import commit

ORDER = """
support.system support.readers support.spans support.bundled data support.datasets bdry
support.inference metrics support.adaptation at_bdry support.training train
support.detection detect experiments
""".split()
RELEASED = json.loads((ROOT / "tests/format1/names.json").read_text())


def imports(part):
    path = ROOT / part.replace(".", "/")
    for file in path.rglob("*.py") if path.is_dir() else [path.with_suffix(".py")]:
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield node.module
            elif isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("part", ORDER)
def test_a_part_imports_only_itself_and_those_before_it(part):
    allowed = ["support", *ORDER[: ORDER.index(part) + 1]]
    for name in imports(part):
        top = ".".join(name.split(".")[: 1 + name.startswith("support")])
        if part == "support.readers":
            assert top == part or top not in [*ORDER, "torch"], name
        assert top in allowed or not (top in ORDER or "support" in top), name


def test_every_released_module_and_top_level_name_still_imports():
    for module, names in RELEASED.items():
        assert set(names) <= set(dir(importlib.import_module(module))), module
    from support.settings import Settings

    from support.training import settings

    assert Settings is settings.Settings


def test_a_detector_pickled_by_the_first_release_gives_the_answers_it_gave():
    detector, heat_map = pickle.loads((ROOT / "tests/format1/pickle").read_bytes())
    assert detector.detect_tokens([WORDS]) == [[(0, 0), (1, 8), (9, 9)]]
    assert detector.heat_map("Ada met X").starts == heat_map.starts


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a clone")
def test_a_run_records_the_commit():
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True)
    assert head[:12] in commit()
